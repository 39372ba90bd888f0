//! Creates a database or table exactly once. Two servers that are asked at the same moment each make one of
//! that name, and neither can then be used by name.

use std::time::Duration;

use jobdeck_model::{ErrorKind, Result};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::pool::Pool;
use super::term::{Term, op};
use super::term_type::TermType;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Time for another server's creation to be heard of, and for its maker to withdraw it.
const SETTLE: Duration = Duration::from_millis(300);
const RIVAL_WITHDRAWS_WITHIN: Duration = Duration::from_secs(10);
const USABLE_WITHIN: Duration = Duration::from_secs(30);

/// Runs a query that creates something. `None` if another process got there first.
pub(super) async fn unless_it_exists(pool: &Pool, query: Term) -> Result<Option<Value>> {
    match pool.value(query).await {
        Err(error) if error.reason().contains("already exists") => Ok(None),
        created => created.map(Some),
    }
}

pub(super) async fn database(pool: &Pool) -> Result<()> {
    let name = pool.address.database.as_str();
    let created = unless_it_exists(pool, op(TermType::DbCreate, [name.into()])).await?;
    withdraw_if_twin(pool, created, "db_config", json!({"name": name}), pool.db().info()).await
}

/// Creates a table, and returns false if it was there already.
pub(super) async fn table(pool: &Pool, name: &str) -> Result<bool> {
    let created = unless_it_exists(pool, pool.db().table_create(name, &pool.address)).await?;
    let (is_new, twins) = (created.is_some(), json!({"db": pool.address.database, "name": name}));
    withdraw_if_twin(pool, created, "table_config", twins, pool.db().table(name).index_list()).await?;
    Ok(is_new)
}

/// Deletes what this process has created if another made one of the same name. The one with the least id stays, and a
/// process deletes only its own.
async fn withdraw_if_twin(
    pool: &Pool,
    created: Option<Value>,
    list: &str,
    twins: Value,
    by_name: Term,
) -> Result<()> {
    let Some(created) = created else { return Ok(()) };
    let own = &created["config_changes"][0]["new_val"]["id"];
    // The system tables are read only if the name is ambiguous, because not every user may read them.
    let list = op(TermType::Db, ["rethinkdb".into()]).table(list);
    let give_way_at = Instant::now() + RIVAL_WITHDRAWS_WITHIN;
    sleep(SETTLE).await;
    while pool.value(by_name.clone()).await.is_err_and(|error| error.reason().contains("ambiguous")) {
        let ids = pool.rows(list.filter(twins.clone()).at("id")).await?;
        let has_elder = ids.iter().any(|id| id.as_str() < own.as_str());
        if has_elder || (ids.len() > 1 && Instant::now() > give_way_at) {
            return pool.write(list.get(own.clone()).delete()).await.map(drop);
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
    pool: &Pool,
    step: impl Fn() -> F,
) -> Result<T> {
    let give_up_at = Instant::now() + USABLE_WITHIN;
    loop {
        match step().await {
            Err(error)
                if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::NotFound)
                    && Instant::now() < give_up_at =>
            {
                pool.set_clock().await?;
                sleep(LOOK_EVERY).await;
            }
            done => return done,
        }
    }
}
