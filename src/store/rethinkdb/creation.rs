//! Creates a database or table exactly once. Two servers that are asked at the same moment each make one of
//! that name, and neither can then be used by name.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::link::Link;
use super::term::{Term, op};
use super::term_type::TermType;
use crate::{ErrorKind, Result};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Time for another server's creation to be heard of, and for its maker to withdraw it.
const SETTLE: Duration = Duration::from_millis(300);
const RIVAL_WITHDRAWS_WITHIN: Duration = Duration::from_secs(10);
const USABLE_WITHIN: Duration = Duration::from_secs(30);

/// False if another process got there first.
pub(super) async fn unless_it_exists(link: &Link, query: Term) -> Result<Option<Value>> {
    match link.value(query).await {
        Err(error) if error.reason().contains("already exists") => Ok(None),
        created => created.map(Some),
    }
}

pub(super) async fn database(link: &Link) -> Result<()> {
    let name = link.address.database.as_str();
    let created = unless_it_exists(link, op(TermType::DbCreate, [name.into()])).await?;
    withdraw_if_twin(link, created, "db_config", json!({"name": name}), link.db().info()).await
}

/// False if it was there already.
pub(super) async fn table(link: &Link, name: &str) -> Result<bool> {
    let created = unless_it_exists(link, link.db().table_create(name, &link.address)).await?;
    let (is_new, twins) = (created.is_some(), json!({"db": link.address.database, "name": name}));
    withdraw_if_twin(link, created, "table_config", twins, link.db().table(name).index_list()).await?;
    Ok(is_new)
}

/// Of twins, the one with the least id stays. A process deletes only the one that it made itself.
async fn withdraw_if_twin(
    link: &Link,
    created: Option<Value>,
    list: &str,
    twins: Value,
    by_name: Term,
) -> Result<()> {
    let Some(created) = created else { return Ok(()) };
    let own = &created["config_changes"][0]["new_val"]["id"];
    // Only now are the system tables needed, which not every user may read.
    let list = op(TermType::Db, ["rethinkdb".into()]).table(list);
    let give_way_at = Instant::now() + RIVAL_WITHDRAWS_WITHIN;
    sleep(SETTLE).await;
    while link.value(by_name.clone()).await.is_err_and(|error| error.reason().contains("ambiguous")) {
        let ids = link.rows(list.filter(twins.clone()).at("id")).await?;
        let has_elder = ids.iter().any(|id| id.as_str() < own.as_str());
        if has_elder || (ids.len() > 1 && Instant::now() > give_way_at) {
            return link.write(list.get(own.clone()).delete()).await.map(drop);
        }
        if Instant::now() > give_way_at {
            break;
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}

/// Repeats a step of setting up while it is upset by another process's, or by a table that is not yet ready.
pub(super) async fn patiently<T, F: Future<Output = Result<T>>>(
    link: &Link,
    step: impl Fn() -> F,
) -> Result<T> {
    let give_up_at = Instant::now() + USABLE_WITHIN;
    loop {
        match step().await {
            Err(error)
                if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::NotFound)
                    && Instant::now() < give_up_at =>
            {
                link.set_clock().await?;
                sleep(LOOK_EVERY).await;
            }
            done => return done,
        }
    }
}
