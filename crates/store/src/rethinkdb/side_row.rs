//! Side rows, which take the log lines of a running job whose payload is large. RethinkDB rewrites a whole row for any
//! change, so each line would otherwise write the payload again.
//!
//! A claim leaves a *mark* in a large row, which is a token that is never used again. Ordinary updates refuse a marked
//! row, and [`side_write`](super::side_write) takes over. The first line makes the side row: a copy of the job without its
//! payload, which names the mark. Lines are appended to that copy. Any other change *seals* the side row, *folds* its log
//! into the job's row in the write that makes the change and replaces or clears the mark, and then deletes the side row.
//!
//! The invariant is that a side row is *live* exactly while the job's row has its mark, and that the job's log is then the
//! side row's, followed by whatever Node has logged since. A side row that is not live is garbage. The races:
//!
//! - A line against a fold. A sealed side row takes no line, and a fold needs a sealed one, made empty if there was none.
//! - A read against a fold. The side row is always read first, so lines that have left it are found in the job's row.
//! - A slow writer that makes a side row for a mark that is gone. Each side row has a random `key`, and a write names the
//!   key that it saw before it saw the mark. So no line goes into garbage, and no live side row is replaced.
//! - A kill between two writes. A sealed side row is still read, and the next change folds it.
//! - A write that is sent twice. A marked job keeps the tokens of its latest changes, through folds too.
//! - Node, which knows nothing of this and changes the job's row. Its entries come after the side row's, so no line
//!   follows the end of its attempt, and the side row is folded as soon as Jobdeck notices.

use jobdeck_model::{JobId, JobState, QueueName, Result};
use serde_json::{Value, json};

use super::document::{MARK, OWN, SIDE_ID_PREFIX, STATE_KEYS};
use super::pool::Pool;
use super::projection::{self, byte_count, is_marked, state_of};
use super::term::{Term, all, array, branch, func, null, object, op};
use super::term_type::TermType;

/// A row of this size, not counting its log, is marked. A smaller one is not worth a side row's extra queries.
pub(super) const LARGE_BYTES: usize = 256 * 1024;
/// The first string that sorts after every side row's id.
const PAST_IDS: &str = "jobdeck_log;";
/// In a side row's own object: `mark`, `key`, `sealed`, the job's fields as `state`, and the `length` and `last` entry
/// of the log as it was copied.
pub(super) const COPY: &str = "copy";
/// In the own object of a marked job: the tokens of its latest changes.
const WRITES: &str = "writes";
const WRITES_KEPT: i64 = 32;

/// Whether the row is a side row, as the server checks it.
pub(super) fn has_side_id(row: &Term) -> Term {
    all([row.at("id").le(SIDE_ID_PREFIX).not(), row.at("id").lt(PAST_IDS)])
}

/// The jobs that have a side row, whether live or not.
pub(super) async fn owners(pool: &Pool, queue: &QueueName) -> Result<Vec<JobId>> {
    let ids = pool.rows(pool.jobs(queue).walk("id", SIDE_ID_PREFIX.into(), PAST_IDS.into()).at("id")).await?;
    Ok(ids.iter().filter_map(|id| id.as_str()?.strip_prefix(SIDE_ID_PREFIX)?.parse().ok()).collect())
}

/// A head's mark, or null.
pub(super) fn mark(head: &Value) -> &Value {
    &head[OWN][MARK]
}

/// Whether the head shows that the change with this token has been made.
pub(super) fn has_made(head: &Value, token: &str) -> bool {
    head[OWN][WRITES].as_array().is_some_and(|tokens| tokens.iter().any(|made| made == token))
}

fn row_mark(row: &Term) -> Term {
    projection::own(row).at(MARK).or_default(null())
}

/// A key of the side row's [`COPY`], or null if there is no side row.
fn about(side: &Term, key: &str) -> Term {
    side.at(OWN).at(COPY).at(key).or_default(null())
}

fn is_live(row: &Term, side: &Term) -> Term {
    all([is_marked(row), row_mark(row).equals(about(side, "mark")), projection::log(row).is_a("ARRAY")])
}

fn with_own(row: &Term, key: &str, value: Term) -> Term {
    row.merge(object([(OWN, object([(key, value)]))]))
}

/// `changed`, with a mark if it is what a claim has made of a large `row`.
pub(super) fn marked_if_large(row: &Term, changed: &Term) -> Term {
    changed.bind(|new| {
        let is_active = |row: &Term| row.usual_field("status").equals("active");
        let is_large = byte_count(&row.without("log")).lt(LARGE_BYTES).not();
        let marked = with_own(&new, MARK, new.at(OWN).at("write"));
        branch(all([is_large, is_active(row).not(), is_active(&new)]), marked, &new)
    })
}

fn recent_writes(row: &Term) -> Term {
    row.at(OWN).at(WRITES).or_default(json!([]))
}

fn remembering_its_write(row: &Term) -> Term {
    with_own(row, WRITES, recent_writes(row).append(row.at(OWN).at("write")).skip(-WRITES_KEPT))
}

/// A side row in the form of a job's row, which the general update can change.
fn as_job(side: &Term) -> Term {
    side.merge(about(side, "state"))
}

/// The job's row, with the log of its side row if that is live.
fn merged(row: &Term, side: &Term) -> Term {
    let (log, length) = (projection::log(row), about(side, "length"));
    // Node mostly appends, but it can also cut a log or write back an old one.
    let has_only_grown = log.slice(0, &length).at(-1).or_default(null()).equals(about(side, "last"));
    let by_node = branch(has_only_grown, log.skip(length), log.difference(side.at("log")));
    let with_lines = by_node.bind(|by_node| {
        row.merge(object([
            ("log", side.at("log").add(&by_node)),
            ("queueId", branch(by_node.is_empty(), about(side, "state"), row).usual_field("queueId")),
            (OWN, side.at(OWN).pluck(json!(["logDropped", "write", WRITES]))),
        ]))
    });
    branch(is_live(row, side), with_lines, row)
}

/// A job as it stands, side row included.
pub(super) struct View {
    pub(super) head: Value,
    pub(super) state: JobState,
    /// The side row's [`COPY`], or null if there is no side row.
    pub(super) copy: Value,
    /// Whether the side row is live, and nothing has changed the job's row since it was made.
    pub(super) is_in_step: bool,
}

impl View {
    pub(super) fn has_live_side_row(&self) -> bool {
        !self.copy.is_null() && self.copy["mark"] == *mark(&self.head)
    }
}

/// The queries on one job's side row.
#[derive(Clone, Copy)]
pub(super) struct SideRow<'a> {
    pub(super) pool: &'a Pool,
    pub(super) queue: &'a QueueName,
    pub(super) job: JobId,
}

impl SideRow<'_> {
    fn id(&self) -> String {
        format!("{SIDE_ID_PREFIX}{}", self.job)
    }

    fn committed(&self) -> Term {
        self.pool.db().committed_table(self.queue.as_str())
    }

    /// Reads the side row, which may be null, and then evaluates `body`.
    pub(super) fn read(&self, body: impl FnOnce(Term) -> Term) -> Term {
        self.committed().get(self.id()).bind(body)
    }

    /// A sequence of what `body` makes of the job's row, if there is one, and its side row.
    fn map_both(&self, body: impl FnOnce(&Term, &Term) -> Term) -> Term {
        self.read(|side| {
            self.committed().get_all(json!([self.job]).into()).map(func(|row| body(&row, &side)))
        })
    }

    /// A sequence of the job's row, if there is one, with its whole log.
    pub(super) fn merged_rows(&self) -> Term {
        self.map_both(merged)
    }

    /// A sequence of the side row, if there is one, in the form of a job's row.
    pub(super) fn copied_rows(&self) -> Term {
        self.committed().get_all(json!([self.id()]).into()).map(func(|side| as_job(&side)))
    }

    /// `None` if the job is gone or unreadable.
    pub(super) async fn view(&self) -> Result<Option<View>> {
        let read = self.map_both(|row, side| {
            array([merged(row, side).bind(|row| projection::lean_head(&row)), copied_head(side)])
        });
        let Some(mut heads) = self.pool.rows(read).await?.pop() else { return Ok(None) };
        let Ok(state) = state_of(&mut heads[0], self.queue) else { return Ok(None) };
        let is_same = state_of(&mut heads[1], self.queue).is_ok_and(|copied| copied == state);
        let view =
            View { head: heads[0].take(), state, copy: heads[1][OWN][COPY].clone(), is_in_step: false };
        Ok(Some(View { is_in_step: is_same && view.has_live_side_row(), ..view }))
    }

    /// Like [`view`](Self::view), from the side row alone, for a caller who knows that the one with this key was in step.
    /// `None` if that one is sealed or gone.
    pub(super) async fn view_of_copy(&self, key: &Value) -> Result<Option<View>> {
        let mut head = self.pool.value(self.read(|side| copied_head(&side))).await?;
        let Ok(state) = state_of(&mut head, self.queue) else { return Ok(None) };
        let copy = head[OWN][COPY].clone();
        if copy["key"] != *key || copy["sealed"] != false {
            return Ok(None);
        }
        head[OWN][MARK] = copy["mark"].clone();
        Ok(Some(View { head, state, copy, is_in_step: true }))
    }

    /// Runs the write that `body` makes of the job's row and its side row, either of which may be null.
    async fn write(&self, body: impl FnOnce(&Term, &Term) -> Term) -> Result<()> {
        let query =
            self.read(|side| self.committed().get(self.job.to_string()).bind(|row| body(&row, &side)));
        self.pool.write(query).await.map(drop)
    }

    /// Replaces the side row, unless it is no longer the one that was `seen`.
    fn replace(&self, seen: &Term, new: impl FnOnce(&Term) -> Term) -> Term {
        let stored = self.pool.jobs(self.queue).get(self.id());
        about(seen, "key").bind(|key| {
            stored.replace_quietly(|side| branch(about(&side, "key").equals(key), new(&side), &side))
        })
    }

    /// Gives a marked job a live side row if it has none, and seals it if `seals`. It may lose a race and do nothing.
    pub(super) async fn prepare(&self, seals: bool) -> Result<()> {
        self.write(|row, side| {
            let log = projection::log(row);
            let copy = object([
                ("mark", row_mark(row)),
                // The server draws the key, so that a query which is sent twice never makes the same one twice.
                ("key", op(TermType::Uuid, [])),
                ("sealed", seals.into()),
                ("state", row.pluck(json!(STATE_KEYS))),
                ("length", log.count()),
                ("last", log.at(-1).or_default(null())),
            ]);
            let own =
                row.at(OWN).without(json!(["kept", "result", MARK, COPY])).merge(object([(COPY, copy)]));
            let made = object([("id", self.id().into()), ("log", log), (OWN, own)]);
            let make = made.bind(|made| self.replace(side, |_| made));
            let seal = self.replace(side, |side| with_own(side, COPY, json!({"sealed": true}).into()));
            let keep = if seals { seal } else { json!({}).into() };
            branch(is_live(row, side), keep, branch(is_marked(row), make, json!({})))
        })
        .await
    }

    pub(super) async fn delete_if_garbage(&self) -> Result<()> {
        self.write(|row, side| {
            branch(side.equals(null()).or(is_live(row, side)), json!({}), self.replace(side, |_| null()))
        })
        .await
    }

    /// Makes the change with this token to the side row that `view` saw, unless that is sealed or gone. Returns the head
    /// of the copy afterwards, or null.
    pub(super) async fn append(
        &self,
        view: &View,
        token: &str,
        change: impl FnOnce(&Term) -> Term,
    ) -> Result<Value> {
        let write = self.pool.jobs(self.queue).get(self.id()).replace(|side| {
            let is_open = all([
                about(&side, "key").equals(view.copy["key"].clone()),
                about(&side, "sealed").not(),
                recent_writes(&side).contains(token).not(),
            ]);
            let changed = as_job(&side).bind(|job| change(&job)).bind(|job| {
                let kept =
                    remembering_its_write(&job).pluck(json!(["log", OWN])).merge(json!({"id": self.id()}));
                let signed = with_own(&kept, COPY, object([("state", job.pluck("queueId"))]));
                branch(job.at(OWN).field("write").equals(token), signed, &side)
            });
            branch(is_open, changed, &side)
        });
        let query = write.bind(|result| {
            let side = result.at("changes").at(0).at("new_val").or_default(null());
            result.pluck("first_error").merge(object([("head", side.bind(|side| copied_head(&side)))]))
        });
        let mut head = self.pool.write(query).await?["head"].take();
        projection::open(&mut head);
        Ok(head)
    }
}

fn copied_head(side: &Term) -> Term {
    branch(side.equals(null()), null(), as_job(side).bind(|job| projection::head(&job)))
}

/// The folding of a sealed side row into its job's row.
pub(super) struct Fold<'a> {
    pub(super) side_row: SideRow<'a>,
    pub(super) mark: &'a Value,
    /// Whether the row gets a new mark, so that later lines go to a side row again.
    pub(super) renews_mark: bool,
}

impl Fold<'_> {
    /// The row after the fold and then `change`. It stays as it is unless it has the mark and `side` is sealed for it.
    pub(super) fn changed(&self, row: &Term, side: &Term, change: impl FnOnce(&Term) -> Term) -> Term {
        let unmarked = merged(row, side).without(json!({OWN: {MARK: true}}));
        let changed = unmarked.bind(|row| change(&row)).bind(|new| {
            let finished = if self.renews_mark {
                with_own(&remembering_its_write(&new), MARK, uuid::Uuid::new_v4().simple().to_string().into())
            } else {
                new.without(json!({OWN: {WRITES: true}}))
            };
            branch(new.equals(null()), null(), finished)
        });
        let is_ready =
            all([row_mark(row).equals(self.mark.clone()), is_live(row, side), about(side, "sealed")]);
        branch(is_ready, changed, row)
    }
}
