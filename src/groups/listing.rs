//! Groups as operators see them.

use std::cmp::Reverse;

use jobdeck_model::text::quoted;
use jobdeck_model::{Error, Group, GroupPage, Result, group};

use crate::context::QueueContext;
use crate::cursor::bad_cursor;

const GROUPS_PER_PAGE: usize = 50;
/// Every process reads the paused groups with the queue's settings.
const MOST_PAUSED: usize = 1000;

async fn all(queue: &QueueContext) -> Result<Vec<Group>> {
    let settings = queue.read_settings().await?;
    let (mut groups, mut paused): (Vec<Group>, _) = (Vec::new(), settings.groups.paused.clone());
    if settings.groups.is_used {
        let _turn = queue.connection().scans.acquire().await;
        groups = queue.store().groups(queue.name(), queue.store().now()).await?;
    }
    groups.iter_mut().for_each(|group| group.paused = paused.remove(&group.name));
    groups.extend(paused.into_iter().map(|name| without_jobs(name, true)));
    Ok(groups)
}

fn without_jobs(name: String, is_paused: bool) -> Group {
    let mut group = group::named(name);
    group.paused = is_paused;
    group
}

pub(crate) async fn list(queue: &QueueContext, search: &str, cursor: Option<&str>) -> Result<GroupPage> {
    let skipped: usize =
        cursor.map_or(Ok(0), |cursor| cursor.trim().parse().map_err(|_| bad_cursor(cursor)))?;
    let (search, mut groups) = (search.trim().to_lowercase(), all(queue).await?);
    groups.retain(|group| group.name.to_lowercase().contains(&search));
    groups.sort_unstable_by(|one, other| {
        let [one, other] = [one, other].map(|group| (Reverse(group::backlog(group)), &group.name));
        one.cmp(&other)
    });
    let (mut page, end) = (GroupPage::default(), skipped.saturating_add(GROUPS_PER_PAGE));
    (page.total, page.next) = (groups.len() as u64, (end < groups.len()).then(|| end.to_string()));
    page.groups = groups.into_iter().take(end).skip(skipped).collect();
    Ok(page)
}

pub(crate) async fn set_paused(queue: &QueueContext, name: &str, is_paused: bool) -> Result<Group> {
    let name = group::name(name)?.ok_or_else(|| Error::invalid("is blank").within("group"))?;
    if is_paused
        && queue.read_settings().await?.groups.paused.iter().filter(|other| *other != name).count()
            >= MOST_PAUSED
    {
        return Err(Error::invalid(format!("at most {MOST_PAUSED} groups of a queue can be paused")));
    }
    let change = |paused: &mut std::collections::BTreeSet<String>| {
        if is_paused { paused.insert(name.to_owned()) } else { paused.remove(name) }
    };
    queue.update_settings(|settings| settings.groups.change(|rules| _ = change(&mut rules.paused))).await?;
    queue
        .audit(format!("{} the group {}", if is_paused { "Paused" } else { "Resumed" }, quoted(name)), None)
        .await;
    let found = all(queue).await?.into_iter().find(|group| group.name == name);
    Ok(found.unwrap_or_else(|| without_jobs(name.to_owned(), is_paused)))
}
