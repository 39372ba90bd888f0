use std::collections::HashMap;
use std::sync::Arc;

use jobdeck_model::{
    Change, Detail, Edit, Event, Fault, Job, JobId, JobState, Json, Status, StatusFilter, lifecycle, status,
};
use jobdeck_testkit::TestStore;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{FEWEST_CHANGES, FEWEST_WAITING, MOST_BYTES};
use crate::conformance::fixture::{Fixture, at, job, stamp};
use crate::{Lane, Span};

const JOBS: usize = 30;
const GROUPS: usize = 3;

fn journal_rows(place: &TestStore) -> i64 {
    place.sql().query_row("SELECT count(*) FROM journal", [], |row| row.get(0)).unwrap()
}

async fn insert(f: &Fixture, jobs: Vec<Job>) -> Vec<bool> {
    f.store.insert(&f.queue, Arc::new(jobs)).await.unwrap()
}

/// Jobs that are added first and are never due, so that the queue is long enough for a journal.
async fn add_backlog(f: &Fixture) {
    let never_due = || f.fresh(job().group("backlog").at(at(1 << 30)), -1);
    insert(f, std::iter::repeat_with(never_due).take(FEWEST_WAITING as usize).collect()).await;
}

fn jobs_in_groups(f: &Fixture) -> Vec<Job> {
    let new = |n: usize| job().group(format!("{}", n % GROUPS)).unique_key(format!("{n}")).retry_max(1);
    (0..JOBS).map(|n| f.fresh(new(n), n as i64)).collect()
}

/// Claims all the jobs in one batch, which goes to the journal.
async fn claimed_in_journal(place: &TestStore, f: &Fixture) -> Vec<Arc<JobState>> {
    let jobs = jobs_in_groups(f);
    add_backlog(f).await;
    insert(f, jobs.clone()).await;
    let claims = jobs.iter().map(|job| lifecycle::claim(job, &stamp(100)).unwrap()).collect();
    let claimed = f.apply_all(claims).await.into_iter().map(|applied| applied.unwrap().state).collect();
    assert_eq!(journal_rows(place), 1);
    claimed
}

fn completion(job: &JobState) -> Change {
    lifecycle::complete(job, Json::parse("1").unwrap(), &stamp(200))
}

#[tokio::test]
async fn another_process_finds_journalled_jobs_by_id_and_folds_them_to_count() {
    let place = TestStore::sqlite();
    let (f, other) = (Fixture::open(&place).await, Fixture::open(&place).await);
    let claimed = claimed_in_journal(&place, &f).await;
    let mut events = other.store.feed(&f.queue).subscribe();
    f.apply(completion(&claimed[0])).await.unwrap();
    let ended = loop {
        match events.next().await.unwrap() {
            Event::Job(jobdeck_model::JobEvent::Completed, job) => break job,
            _ => continue,
        }
    };
    assert_eq!((ended.id, ended.status), (claimed[0].id, Status::Completed));
    assert_eq!((other.get(claimed[1].id).await.status, journal_rows(&place)), (Status::Active, 2));

    let counts = other.store.counts(&f.queue, at(300)).await.unwrap();
    assert_eq!((counts.active, counts.completed, journal_rows(&place)), (JOBS as u64 - 1, 1, 0));
    assert!(f.apply(completion(&claimed[0])).await.is_none());
}

#[tokio::test]
async fn a_unique_key_is_free_once_its_jobs_end_is_in_the_journal() {
    let place = TestStore::sqlite();
    let f = Fixture::open(&place).await;
    let claimed = claimed_in_journal(&place, &f).await;
    f.apply(completion(&claimed[0])).await.unwrap();
    let again = ["0", "1"].map(|key| f.fresh(job().unique_key(key), 300));
    assert_eq!(insert(&f, again.into()).await, [true, false]);
}

#[tokio::test]
async fn a_job_that_is_deleted_by_hand_and_added_again_does_not_get_its_journalled_state() {
    let place = TestStore::sqlite();
    let f = Fixture::open(&place).await;
    let last = claimed_in_journal(&place, &f).await.pop().unwrap();
    place.sql().execute_batch("DELETE FROM jobs WHERE key = (SELECT max(key) FROM jobs)").unwrap();
    assert_eq!(f.store.states(&f.queue, &[last.id]).await.unwrap(), []);
    let again = f.add(job().id(last.id), 300).await;
    assert_eq!(f.get(last.id).await.state, again);
    let counts = f.store.counts(&f.queue, at(300)).await.unwrap();
    assert_eq!((counts.active, counts.ready), (JOBS as u64 - 1, 1));
}

#[tokio::test]
async fn a_queue_that_is_cleared_with_a_journal_counts_no_jobs() {
    let place = TestStore::sqlite();
    let f = Fixture::open(&place).await;
    claimed_in_journal(&place, &f).await;
    f.store.clear(&f.queue).await.unwrap();
    assert_eq!(
        (f.store.counts(&f.queue, at(300)).await.unwrap(), journal_rows(&place)),
        (Default::default(), 0)
    );
}

#[tokio::test]
async fn a_process_that_ends_cleanly_leaves_no_journal() {
    let place = TestStore::sqlite();
    let f = Fixture::open(&place).await;
    claimed_in_journal(&place, &f).await;
    f.store.flush().await;
    let active =
        place.sql().query_row("SELECT count(*) FROM states WHERE status = 'active'", [], |row| row.get(0));
    assert_eq!((active, journal_rows(&place)), (Ok(JOBS as i64), 0));
}

#[tokio::test]
async fn a_commit_that_is_undone_leaves_nothing_in_the_journal() {
    let place = TestStore::sqlite();
    let f = Fixture::open(&place).await;
    let claimed = claimed_in_journal(&place, &f).await;
    // A commit's notes are written last, so this fails it after its batch has been journalled.
    let last: i64 = place.sql().query_row("SELECT max(seq) FROM commits", [], |row| row.get(0)).unwrap();
    let refuse = format!("CREATE UNIQUE INDEX refuse ON commits (origin) WHERE seq >= {last}");
    place.sql().execute_batch(&refuse).unwrap();
    assert!(f.store.apply(f.batch(vec![completion(&claimed[0])], None)).await.is_err());
    place.sql().execute_batch("DROP INDEX refuse").unwrap();
    assert!(f.apply(completion(&claimed[0])).await.is_some());
}

#[tokio::test]
async fn a_full_journal_is_folded_before_it_takes_another_batch() {
    let place = TestStore::sqlite();
    let f = Fixture::open(&place).await;
    let claimed = claimed_in_journal(&place, &f).await;
    let checkpoint = format!("\"{}\"", "x".repeat(MOST_BYTES / JOBS));
    let save = |job: &Arc<JobState>| {
        lifecycle::log(job, "line".into(), &stamp(150))
            .setting([Detail::Checkpoint(Some(checkpoint.clone()))])
    };
    f.apply_all(claimed.iter().map(save).collect()).await;
    assert_eq!(journal_rows(&place), 2);
    f.apply(completion(&claimed[0])).await.unwrap();
    assert_eq!(
        (journal_rows(&place), f.get(claimed[1].id).await.checkpoint.unwrap().as_str()),
        (0, &*checkpoint)
    );
}

/// What a caller can see of the jobs, in ways that go by their ids and by each index.
async fn everything(f: &Fixture, ids: &[JobId], now: i64, only_by_id: bool) -> String {
    let (store, queue) = (&f.store, &f.queue);
    let mut seen = format!("{:?}", store.results(queue, ids).await.unwrap());
    for id in ids {
        seen += &format!("{:?}", store.job(queue, *id).await.unwrap());
    }
    if only_by_id {
        return seen;
    }
    let lanes = Vec::from_iter(
        (0..GROUPS).map(|n| Lane { priority: Default::default(), group: format!("{n}").into() }),
    );
    seen += &format!("{:?}", store.lanes(queue, &lanes, JOBS).await.unwrap());
    seen += &format!("{:?}", store.due(queue, at(now), JOBS).await.unwrap().jobs);
    seen += &format!("{:?}", store.failures(queue, false).await.unwrap().len());
    let counts = store.counts(queue, at(now)).await.unwrap();
    for status in status::ALL.into_iter().filter(|status| *status != Status::Waiting) {
        let listed = store.list(queue, &Span::whole(Some(status)), JOBS).await.unwrap();
        let listed = Vec::from_iter(listed.into_iter().map(|(_, job)| job));
        seen += &format!("{} {listed:?}", counts.of(StatusFilter::Only(status)));
    }
    seen + &counts.ready.to_string()
}

fn change(job: &JobState, dice: u8, now: i64) -> Option<Change> {
    let stamp = stamp(now);
    match (job.status, dice) {
        (_, 0) => Some(lifecycle::remove(job, &stamp)),
        (_, 1..=3) => lifecycle::retry(job, at(now), &stamp).ok(),
        (_, 4..=6) => lifecycle::cancel(job, None, &stamp).ok(),
        (Status::Active, ..40) => Some(lifecycle::complete(job, Json::parse("1").unwrap(), &stamp)),
        (Status::Active, ..70) => Some(lifecycle::fail(job, &Fault::new("no"), &stamp)),
        (Status::Active, ..130) => Some(lifecycle::log(job, "line".into(), &stamp)),
        (Status::Active, _) => Some(lifecycle::pass_back(job, None, &Edit::new(), &stamp)),
        _ => lifecycle::claim(job, &stamp),
    }
}

/// A round: which process writes, a throw of the dice for each job, and whether the indexes are read afterwards.
type Round = (bool, Vec<u8>, bool);

/// Plays the same rounds on a long queue, which two processes share, and on a short one, which has no journal.
async fn compare_with_a_short_queue(rounds: Vec<Round>) -> i64 {
    let (place, short_place) = (TestStore::sqlite(), TestStore::sqlite());
    let (long, short) =
        ([Fixture::open(&place).await, Fixture::open(&place).await], Fixture::open(&short_place).await);
    let jobs = jobs_in_groups(&short);
    let ids = Vec::from_iter(jobs.iter().map(|job| job.id));
    add_backlog(&long[0]).await;
    tokio::join!(insert(&long[0], jobs.clone()), insert(&short, jobs));
    let mut longest_journal = 0;
    for (now, (is_second, dice, reads_indexes)) in (100..).zip(rounds) {
        let states = short.store.states(&short.queue, &ids).await.unwrap();
        let changes =
            Vec::from_iter(states.iter().zip(dice).filter_map(|(job, dice)| change(job, dice, now)));
        let (writer, reader) = (&long[usize::from(is_second)], &long[now as usize % 2]);
        let applied = [writer.apply_all(changes.clone()).await, short.apply_all(changes).await];
        let [of_long, of_short]: [HashMap<JobId, _>; 2] =
            applied.map(|all| all.into_iter().flatten().map(|job| (job.state.id, job.state)).collect());
        assert_eq!(of_long, of_short);
        longest_journal = longest_journal.max(journal_rows(&place));
        assert_eq!(
            everything(reader, &ids, now, !reads_indexes).await,
            everything(&short, &ids, now, !reads_indexes).await
        );
    }
    assert_eq!(journal_rows(&short_place), 0);
    longest_journal
}

#[test]
fn a_queue_with_a_journal_looks_like_one_without() {
    let round =
        (any::<bool>(), prop::collection::vec(any::<u8>(), FEWEST_CHANGES..=JOBS), prop::bool::weighted(0.2));
    let config =
        Config { cases: 3, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let (runtime, longest) = (tokio::runtime::Runtime::new().unwrap(), std::cell::Cell::new(0));
    let played = TestRunner::new(config).run(&prop::collection::vec(round, 20..40), |rounds| {
        longest.set(longest.get().max(runtime.block_on(compare_with_a_short_queue(rounds))));
        Ok(())
    });
    played.unwrap_or_else(|shrunk| panic!("{shrunk}"));
    assert!(longest.get() >= 4, "the journal was hardly used");
}
