//! The server functions for a queue's groups.

#[cfg(feature = "ssr")]
use jobdeck::internals::{group_limited_until, group_rules};
use jobdeck_model::{QueueName, Result};

#[cfg(feature = "ssr")]
use super::Jobdeck;
use crate::protocol::GroupsReport;
#[cfg(feature = "ssr")]
use crate::protocol::Hold;

server_fns!(
    /// A blank `cursor` is none.
    #[call("read-groups", needs = Read)]
    async fn load_groups(
        client: Jobdeck,
        queue: QueueName,
        search: String,
        cursor: String,
    ) -> Result<GroupsReport> {
        let queue = client.existing_queue(queue).await?;
        let page = queue.groups(&search, Some(&*cursor).filter(|cursor| !cursor.is_empty())).await?;
        let (rules, mut groups) = (group_rules(queue.context()).await?, Vec::new());
        for group in page.groups {
            let may_be_limited = rules.rate_limit.is_some() && group.oldest_due.is_some();
            let hold = if group.paused {
                Some(Hold::Paused)
            } else if rules.slots().is_some_and(|slots| group.counts.active >= slots.into()) {
                Some(Hold::Full)
            } else if may_be_limited {
                group_limited_until(queue.context(), &group.name).await?.map(|_| Hold::Limited)
            } else {
                None
            };
            groups.push((group, hold));
        }
        let node_last_seen = jobdeck_admin::node_notices::last_seen(queue.context()).await?;
        Ok(GroupsReport {
            groups,
            total: page.total,
            next: page.next,
            slots: rules.slots(),
            rules: in_words(&rules),
            warning: node_last_seen.map(|_| jobdeck_model::node_notices::KNOWS_NO_GROUPS.to_owned()),
        })
    }

    #[call("control-group", needs = Operate)]
    async fn set_group_paused(
        client: Jobdeck,
        queue: QueueName,
        group: String,
        is_paused: bool,
    ) -> Result<()> {
        let queue = client.existing_queue(queue).await?;
        if is_paused { queue.pause_group(&group).await } else { queue.resume_group(&group).await }.map(drop)
    }
);

#[cfg(feature = "ssr")]
fn in_words(rules: &jobdeck_model::GroupRules) -> String {
    let limits = [
        rules.is_ordered.then(|| "Each runs one job at a time, in order.".to_owned()),
        (rules.concurrency.filter(|_| !rules.is_ordered))
            .map(|jobs| format!("Each runs up to {jobs} at once.")),
        rules.rate_limit.map(|limit| format!("Each starts at most {limit}.")),
        rules.max_active.map(|jobs| format!("The whole queue runs up to {jobs} at once.")),
    ];
    limits.into_iter().flatten().fold("They take turns.".to_owned(), |all, limit| format!("{all} {limit}"))
}
