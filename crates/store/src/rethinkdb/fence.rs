//! The fence: a write hook that refuses wrong claims by Node workers.
//!
//! Node selects due jobs and then claims them, checking only that each is not active. In between, a job may have been
//! finished, cancelled or given a later date, and Node would run it all the same. The hook runs inside that write, and
//! holds the invariant that Node starts no job that is finished, not yet due, or in a paused queue.
//!
//! A hook cannot read the queue settings, so there are two: one for while the queue runs, and one for a pause.

use jobdeck_model::{Error, ErrorKind, QueueName, Result, Status, status};

use super::document::OWN;
use super::pool::Pool;
use super::term::{Term, all, branch, null, write_hook};

/// The key in a queue's settings that asks for the fence.
pub(super) const SETTING: &str = "fence";
/// The start of a string inside the hook, by which Jobdeck tells its own hook from someone else's.
const MARK: &str = "jobdeck fence 1, ";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fence {
    Off,
    Running,
    Paused,
}

impl Fence {
    pub(super) fn new(is_on: bool, is_paused: bool) -> Self {
        match (is_on, is_paused) {
            (false, _) => Self::Off,
            (true, false) => Self::Running,
            (true, true) => Self::Paused,
        }
    }

    fn label(self) -> String {
        format!("{MARK}{self:?}")
    }

    /// Keeping the old row makes Node's update change nothing, so Node does not run the job.
    fn hook(self) -> Term {
        write_hook(|old, new| {
            let token = |row: &Term| {
                row.field(OWN).bind(|own| branch(own.is_a("OBJECT"), own.field("write"), null()))
            };
            let is_claim_by_node = all([
                self.label().into(),
                old.equals(null()).not(),
                new.field("status").equals("active"),
                old.field("status").equals("active").not(),
                token(&old).equals(token(&new)),
            ]);
            // Node selects due jobs first, and by the update one may have run and been given a later date.
            let is_early = new.field("dateStarted").ms().lt(old.field("dateEnable").ms());
            let is_refused = old
                .field("status")
                .is_one_of(&status::FINISHED.map(Status::as_str))
                .or(is_early)
                .or(self == Self::Paused);
            branch(all([is_claim_by_node, is_refused]), &old, &new)
        })
    }
}

/// The text of the table's write hook. It fails if that is someone else's, and `wanted` would replace it.
pub(super) async fn present_hook(pool: &Pool, queue: &QueueName, wanted: Fence) -> Result<Option<String>> {
    let present = pool.value(pool.jobs(queue).get_write_hook()).await?;
    let text = present["query"].as_str();
    if wanted != Fence::Off && text.is_some_and(|text| !text.contains(MARK)) {
        let cause =
            format!("the table {queue} has a write hook of someone else's, which Jobdeck will not replace");
        return Err(Error::new(ErrorKind::Conflict, cause).within("fence_node_workers"));
    }
    Ok(text.map(str::to_owned))
}

pub(super) async fn set(pool: &Pool, queue: &QueueName, fence: Fence) -> Result<()> {
    let hook = match (present_hook(pool, queue, fence).await?, fence) {
        (Some(text), Fence::Off) if text.contains(MARK) => null(),
        (_, Fence::Off) => return Ok(()),
        (Some(text), _) if text.contains(&fence.label()) => return Ok(()),
        _ => fence.hook(),
    };
    pool.value(pool.jobs(queue).set_write_hook(hook)).await.map(drop)
}
