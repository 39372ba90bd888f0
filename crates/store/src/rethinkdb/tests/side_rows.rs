//! The log of a running job whose payload is large.

use std::any::Any;

use jobdeck_model::{
    Change, Event, Fault, JobEvent, JobId, JobState, Json, NewJob, Report, Status, lifecycle,
};
use jobdeck_testkit::{Lose, Proxy, TestStore, on_rethinkdb};
use serde_json::{Value, json};

use crate::ClaimTerms;
use crate::conformance::fixture::{Fixture, at, stamp};
use crate::rethinkdb::side_row::{self, LARGE_BYTES, SideRow};
use crate::rethinkdb::term::Term;
use crate::rethinkdb::{NodeLibrary, RethinkDb, decode, side_write};

on_rethinkdb!(
    lines_leave_the_row_alone,
    races_and_kills_lose_no_line,
    a_follower_needs_only_the_side_row_until_the_job_changes,
    node_may_come_at_any_time
);

fn side_row(f: &Fixture, job: JobId) -> SideRow<'_> {
    let pool = &(&*f.store as &dyn Any).downcast_ref::<RethinkDb>().unwrap().pool;
    SideRow { pool, queue: &f.queue, job }
}

async fn owners(f: &Fixture) -> Vec<JobId> {
    side_row::owners(side_row(f, JobId::random()).pool, &f.queue).await.unwrap()
}

/// Claims the job as a worker does, who gets its payload.
async fn claim(f: &Fixture, job: &JobState, ms: i64) -> JobState {
    let batch = f.batch(vec![lifecycle::claim(job, &stamp(ms)).unwrap()], Some(ClaimTerms::default()));
    let claimed = f.store.apply(batch).await.unwrap().remove(0).unwrap();
    assert_eq!(claimed.payload.unwrap().to::<String>().unwrap().len(), LARGE_BYTES);
    (*claimed.state).clone()
}

async fn start(f: &Fixture) -> JobState {
    claim(f, &f.add(NewJob::new(&"x".repeat(LARGE_BYTES)).unwrap(), 0).await, 1).await
}

fn line(job: &JobState, text: &str) -> Change {
    lifecycle::log(job, text.into(), &stamp(2))
}

fn progress(job: &JobState) -> Change {
    lifecycle::report(job, Report { progress: Some(5.0), ..Report::default() }, &stamp(2))
}

/// The messages after the claim's.
async fn lines(f: &Fixture, job: &JobState) -> Vec<String> {
    f.get(job.id).await.log.into_iter().skip(2).map(|entry| entry.message.unwrap()).collect()
}

async fn row(place: &TestStore, job: &JobState) -> Value {
    place.row("jobs", &job.id.to_string()).await
}

async fn lines_leave_the_row_alone(place: TestStore) {
    let f = Fixture { log_limit: 6, ..Fixture::open(&place).await };
    let active = start(&f).await;
    let claimed = row(&place, &active).await;
    let mut events = f.store.feed(&f.queue).subscribe();
    f.store.follow(&f.queue).await;
    for revision in 3..=9 {
        let state = f.apply(line(&active, &revision.to_string())).await.unwrap();
        assert_eq!((state.revision, &state), (revision, &f.get(active.id).await.state));
        assert!(matches!(events.next().await, Some(Event::Job(JobEvent::Log, job)) if *job == state));
    }
    assert!(row(&place, &active).await == claimed);
    assert_eq!(lines(&f, &active).await, ["6", "7", "8", "9"]);
    let tail = f.store.log_since(&f.queue, active.id, 8).await.unwrap().unwrap();
    assert_eq!((tail.entries.len(), tail.entries[0].message.as_deref()), (1, Some("9")));
    assert_eq!(f.store.states(&f.queue, &[active.id]).await.unwrap(), std::slice::from_ref(&tail.state));
    let listed: Vec<JobState> = f.list_with_previews(9).await.into_iter().map(|(_, job)| job.state).collect();
    assert_eq!(listed, [tail.state]);
    assert_eq!(f.store.counts(&f.queue, at(2)).await.unwrap().total, 1);
    assert_eq!(f.store.unreadable(&f.queue, "", 9).await.unwrap(), []);
    let exported = place.row("jobs", &format!("jobdeck_log:{}", active.id)).await;
    assert_eq!(decode::exported_job(&exported, &f.queue).unwrap(), None);

    // A version counts the lines in the side row.
    for (revision, holds) in [(2, false), (9, true)] {
        let mut cancel = lifecycle::cancel(&active, Some("stop"), &stamp(3)).unwrap();
        cancel.guard.revision = Some(revision);
        assert_eq!(f.apply(cancel).await.is_some(), holds);
    }
    assert!(matches!(events.next().await, Some(Event::Job(JobEvent::Cancelled, job)) if job.revision == 10));
    assert_eq!(f.apply(line(&active, "late")).await, None);
    assert_eq!(lines(&f, &active).await, ["7", "8", "9", "stop"]);
    assert_eq!(owners(&f).await, []);

    let (removed, cleared) = (start(&f).await, start(&f).await);
    f.apply_all(vec![line(&removed, "a"), line(&cleared, "a")]).await;
    assert_eq!(f.apply(lifecycle::remove(&removed, &stamp(3))).await.unwrap().id, removed.id);
    assert_eq!(owners(&f).await, [cleared.id]);
    assert_eq!(f.store.clear(&f.queue).await.unwrap(), 2);
    assert_eq!(owners(&f).await, []);
}

async fn a_follower_needs_only_the_side_row_until_the_job_changes(place: TestStore) {
    let (f, other) = (Fixture::open(&place).await, Fixture::open(&place).await);
    let (cancelled, deleted, by_node) = (start(&f).await, start(&f).await, start(&f).await);
    let mut events = f.store.feed(&f.queue).subscribe();
    f.store.follow(&f.queue).await;
    let open = (&*f.store as &dyn Any).downcast_ref::<RethinkDb>().unwrap().open_side_rows(&f.queue);
    let jobs = [&cancelled, &deleted, &by_node];
    for text in ["a", "b"] {
        let states = f.apply_all(jobs.map(|job| line(job, text)).into()).await;
        for (job, state) in jobs.iter().zip(states) {
            assert!(matches!(events.next().await, Some(Event::Job(JobEvent::Log, _))));
            assert_eq!(*state.unwrap().state, f.get(job.id).await.state);
        }
    }
    for job in jobs {
        let view = open.view(side_row(&f, job.id)).await.unwrap().unwrap();
        assert_eq!(view.state, f.get(job.id).await.state);
    }

    // Another process's change counts at once, even if the feed has yet to show it.
    let key = side_row(&f, cancelled.id).view().await.unwrap().unwrap().copy["key"].clone();
    let ended = other.apply(lifecycle::cancel(&cancelled, None, &stamp(3)).unwrap()).await.unwrap();
    assert!(matches!(events.next().await, Some(Event::Job(JobEvent::Cancelled, _))));
    open.note(cancelled.id, key);
    assert_eq!(f.store.states(&f.queue, &[cancelled.id]).await.unwrap(), [ended]);
    assert_eq!(f.apply(line(&cancelled, "late")).await, None);

    // Another program's change counts once the feed has shown it.
    let pool = side_row(&f, deleted.id).pool;
    pool.write(pool.jobs(&f.queue).get(deleted.id.to_string()).delete()).await.unwrap();
    assert!(matches!(events.next().await, Some(Event::Removed(_))));
    let mut changed = row(&place, &by_node).await;
    changed["status"] = "cancelled".into();
    place.put_rows("jobs", vec![changed]).await;
    assert!(matches!(events.next().await, Some(Event::Job(JobEvent::Cancelled, _))));
    assert!(!open.has(deleted.id) && !open.has(by_node.id));
    assert_eq!([f.apply(line(&deleted, "late")).await, f.apply(line(&by_node, "late")).await], [None, None]);
    assert_eq!(lines(&f, &by_node).await, ["a", "b"]);
}

async fn races_and_kills_lose_no_line(place: TestStore) {
    let f = Fixture::open(&place).await;
    let active = start(&f).await;
    let side = side_row(&f, active.id);

    // A batch is sent again after an operator's entry, and again after a fold.
    let batch = f.batch(vec![line(&active, "a"), line(&active, "b")], None);
    for between in [line(&active, "operator"), progress(&active), progress(&active)] {
        assert!(f.store.apply(batch.clone()).await.unwrap().iter().all(Option::is_some));
        f.apply(between).await.unwrap();
    }
    assert_eq!(lines(&f, &active).await, ["a", "b", "operator"]);

    // The answer to an append is lost. Only that query has the term CONTAINS, whose number is 93.
    let proxy = Proxy::to(place.port());
    let url = place.url.replace(&format!(":{}/", place.port()), &format!(":{}/", proxy.port));
    let far = crate::open::open(&url.parse().unwrap()).await.unwrap();
    proxy.cut_at("[93,", Lose::Answer);
    let meanwhile = async {
        while !proxy.is_cut() {
            tokio::task::yield_now().await;
        }
        f.apply(line(&active, "d")).await.unwrap();
        proxy.mend();
    };
    let (resent, ()) = tokio::join!(far.apply(f.batch(vec![line(&active, "c")], None)), meanwhile);
    assert!(resent.unwrap()[0].is_some());

    // A writer is killed after sealing. Another is killed after folding, which leaves its side row behind.
    side.prepare(true).await.unwrap();
    let (sealed, seen) = (place.row("jobs", &format!("jobdeck_log:{}", active.id)).await, side.view().await);
    assert_eq!(lines(&f, &active).await[3..], ["c", "d"]);
    f.apply(line(&active, "e")).await.unwrap();
    place.put_rows("jobs", vec![sealed.clone()]).await;
    assert_eq!(lines(&f, &active).await[3..], ["c", "d", "e"]);
    f.apply(line(&active, "f")).await.unwrap();
    assert_eq!(lines(&f, &active).await[3..], ["c", "d", "e", "f"]);

    // A slow writer's line does not go into a later side row.
    let signed = |job: &Term| job.merge(json!({"jobdeck": {"write": "slow"}}));
    assert!(!side_row::has_made(
        &side.append(&seen.unwrap().unwrap(), "slow", signed).await.unwrap(),
        "slow"
    ));

    f.apply(lifecycle::complete(&active, Json::default(), &stamp(3))).await.unwrap();
    place.put_rows("jobs", vec![sealed]).await;
    side_write::tidy_all(side.pool, &f.queue).await.unwrap();
    assert_eq!((owners(&f).await, f.get(active.id).await.revision), (vec![], 10));

    // Two writers log while progress folds their lines, and then a cancel or a rescue ends the attempt.
    for is_cancel in [true, false] {
        let active = start(&f).await;
        let keep_logging = async |name: &str| {
            let mut acknowledged = Vec::new();
            while f.apply(line(&active, &format!("{name}{}", acknowledged.len()))).await.is_some() {
                acknowledged.push(format!("{name}{}", acknowledged.len()));
            }
            acknowledged
        };
        let end = async {
            for revision in [5, 10] {
                while f.get(active.id).await.revision < revision {}
                f.apply(progress(&active)).await.unwrap();
            }
            let cancel = lifecycle::cancel(&active, None, &stamp(3)).unwrap();
            let rescue = lifecycle::fail(&active, &Fault::new("gone"), &stamp(3));
            f.apply(if is_cancel { cancel } else { rescue }).await.unwrap()
        };
        let (first, second, ended) = tokio::join!(keep_logging("x"), keep_logging("y"), end);
        let mut logged = lines(&f, &active).await;
        assert_eq!(f.get(active.id).await.state, ended);
        logged.pop();
        assert_eq!(logged.into_iter().partition(|line| line.starts_with('x')), (first, second));
    }
}

async fn node_may_come_at_any_time(place: TestStore) {
    let f = Fixture::open(&place).await;
    let as_node = async |job: &JobState, status: &str, entries_kept: usize| {
        let mut row = row(&place, job).await;
        let log = row["log"].as_array_mut().unwrap();
        log.truncate(entries_kept);
        log.push(json!({"message": "by Node"}));
        (row["status"], row["queueId"]) = (status.into(), "node".into());
        place.put_rows("jobs", vec![row]).await;
    };
    // Node logs, writes back an old log, or fails the attempt.
    for (status, entries_kept) in [("active", 2), ("active", 1), ("failed", 2)] {
        let active = start(&f).await;
        f.apply(line(&active, "a")).await.unwrap();
        as_node(&active, status, entries_kept).await;
        assert_eq!(lines(&f, &active).await, ["a", "by Node"]);
        assert_eq!(f.apply(line(&active, "b")).await.is_some(), status == "active");
        if status == "failed" {
            let due = f.store.due(&f.queue, active.date_enable, 1).await.unwrap().jobs.remove(0);
            claim(&f, &due, 9_000_000).await;
        }
        assert_eq!(row(&place, &active).await["log"][2]["message"], "a");
        assert_eq!(f.get(active.id).await.revision, 5);
    }

    // A process that follows the queue folds the lines in, and its revisions do not fall.
    let (active, later) = (start(&f).await, start(&f).await);
    let mut events = f.store.feed(&f.queue).subscribe();
    f.store.follow(&f.queue).await;
    let mut next = async || match events.next().await {
        Some(Event::Job(_, job)) => (job.status, job.revision),
        other => panic!("{other:?}"),
    };
    for revision in [3, 4] {
        f.apply(line(&active, "a")).await.unwrap();
        assert_eq!(next().await, (Status::Active, revision));
    }
    as_node(&active, "cancelled", 2).await;
    assert_eq!([next().await, next().await], [(Status::Cancelled, 4), (Status::Cancelled, 5)]);
    assert_eq!(row(&place, &active).await["log"][4]["message"], "by Node");

    // On a shared table, lines go to the job's row.
    f.apply(line(&later, "a")).await.unwrap();
    NodeLibrary::of(&*f.store, &f.queue).unwrap().set_indexes(true).await.unwrap();
    f.apply(line(&later, "b")).await.unwrap();
    let stored = row(&place, &later).await;
    assert_eq!((&stored["log"][3]["message"], side_row::mark(&stored)), (&json!("b"), &Value::Null));
}
