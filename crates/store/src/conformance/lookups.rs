use std::sync::Arc;

use jobdeck_model::lifecycle::Predecessor;
use jobdeck_model::{
    Change, Edit, JobId, JobState, Json, Priority, Stamp, Status, details, lifecycle, log_format,
};
use jobdeck_testkit::{TestStore, on_both_stores};

use super::fixture::{Fixture, at, job, stamp};
use crate::{Lane, Link};

on_both_stores!(
    jobs_are_found_by_their_links,
    an_unblocked_job_watches_nothing_and_keeps_its_whole_log,
    pending_jobs_are_found_by_their_lanes,
    a_batch_can_depend_on_a_write_of_an_entry
);

fn ids(jobs: &[JobState]) -> Vec<JobId> {
    jobs.iter().map(|job| job.id).collect()
}

async fn jobs_are_found_by_their_links(place: TestStore) {
    let f = Fixture::open(&place).await;
    let (first, second, workflow) = (f.add(job(), 0).await, f.add(job(), 0).await, JobId::random());
    let member = |position: i64| {
        let after = [&first, &second].map(details::ref_to).into();
        let mut job =
            lifecycle::add_after(job(), after, JobId::random(), &f.queue, &Default::default(), &stamp(1));
        lifecycle::join_batch(&mut job, workflow, Some((workflow, "name", position.to_string())));
        details::marks_mut(&mut job.state).position = Some(position);
        job
    };
    let (late, early) = (member(9), member(3));
    f.store.insert(&f.queue, Arc::new(vec![late.clone(), early.clone()])).await.unwrap();
    let found = async |link, named: &[JobId]| f.store.dependants(&f.queue, link, named).await.unwrap().len();
    assert_eq!(
        [
            found(Link::After, &[first.id, second.id]).await,
            found(Link::Watch, &[first.id]).await,
            found(Link::Watch, &[second.id]).await
        ],
        [2, 0, 2]
    );
    assert_eq!(
        f.store.members(&f.queue, workflow, 0, 9).await.unwrap(),
        [early.state.clone(), late.state.clone()]
    );
    assert_eq!(ids(&f.store.members(&f.queue, workflow, 3, 9).await.unwrap()), [late.id]);

    let watch_first = lifecycle::log(&late, "line".into(), &stamp(2))
        .setting([jobdeck_model::Detail::Watch(Some(first.id))]);
    f.apply_all(vec![watch_first, lifecycle::remove(&early, &stamp(2))]).await;
    assert_eq!([found(Link::Watch, &[first.id]).await, found(Link::Watch, &[second.id]).await], [1, 0]);
    assert_eq!(f.store.member_counts(&f.queue, workflow).await.unwrap(), [(Status::Blocked, 1)].into());

    let result = Json::parse("[1]").unwrap();
    f.apply(lifecycle::complete(&f.claim(&first, 3).await, result.clone(), &stamp(4))).await.unwrap();
    assert_eq!(f.store.results(&f.queue, &[first.id, second.id]).await.unwrap(), [(first.id, result)]);
}

async fn an_unblocked_job_watches_nothing_and_keeps_its_whole_log(place: TestStore) {
    let f = Fixture::open(&place).await;
    let first = f.add(job(), 0).await;
    let after = vec![details::ref_to(&first)];
    let next = lifecycle::add_after(job(), after, JobId::random(), &f.queue, &Default::default(), &stamp(1));
    f.store.insert(&f.queue, Arc::new(vec![next.clone()])).await.unwrap();
    let found = async |link| f.store.dependants(&f.queue, link, &[first.id]).await.unwrap().len();
    assert_eq!(found(Link::Watch).await, 1);

    let done =
        f.apply(lifecycle::complete(&f.claim(&first, 2).await, Json::default(), &stamp(3))).await.unwrap();
    let done = Predecessor { job: details::ref_to(&first), state: Some(Arc::new(done)) };
    let unblock = lifecycle::resolve(&next, &[done], false, &Stamp::new("another writer", at(4))).unwrap();
    let (mut log, mut state) = (next.log.clone(), next.state.clone());
    let steps: [&dyn Fn(&JobState) -> Change; 4] = [
        &|_| unblock.clone(),
        &|job| lifecycle::claim(job, &stamp(5)).unwrap(),
        &|job| lifecycle::log(job, "line".into(), &stamp(6)),
        &|job| lifecycle::complete(job, Json::default(), &stamp(7)),
    ];
    for step in steps {
        let change = step(&state);
        log.extend(change.events().iter().map(log_format::render));
        state = f.apply(change).await.unwrap();
        assert_eq!(f.get(next.id).await.log, log);
        for seen in [1, 2] {
            let tail = f.store.log_since(&f.queue, next.id, seen).await.unwrap().unwrap();
            assert_eq!(tail.entries, log[seen as usize..]);
        }
    }
    assert_eq!([found(Link::Watch).await, found(Link::After).await], [0, 1]);
}

async fn pending_jobs_are_found_by_their_lanes(place: TestStore) {
    let f = Fixture::open(&place).await;
    let long = "é".repeat(128);
    let ungrouped = f.add(job(), 0).await;
    let due_later = f.add(job().group(&long).at(at(50)), 1).await;
    let due_sooner = f.add(job().group(&long), 2).await;
    let high = f.add(job().group(&long).priority(Priority::High), 3).await;
    let moved = f.add(job(), 4).await;
    let moved =
        f.apply(lifecycle::edit(&moved, None, &Edit::new().group("b"), &stamp(5)).unwrap()).await.unwrap();
    f.claim(&f.add(job().group("b"), 0).await, 6).await;

    let (mut firsts, mut after): (Vec<JobId>, Option<Lane>) = Default::default();
    while let Some(first) = f.store.walk_lanes(&f.queue, after.as_ref(), 1).await.unwrap().pop() {
        after = Some(Lane::of(&first));
        firsts.push(first.id);
    }
    assert!(
        firsts.len() == 4
            && firsts[0] == high.id
            && [&ungrouped, &due_sooner, &moved].iter().all(|job| firsts.contains(&job.id))
    );
    let lanes = f.store.lanes(&f.queue, &[&due_later, &ungrouped].map(Lane::of), 5).await.unwrap();
    assert_eq!([ids(&lanes[0]), ids(&lanes[1])], [vec![due_sooner.id, due_later.id], vec![ungrouped.id]]);
    let in_order = f.store.first_in_order(&f.queue, &[long.as_str().into(), "none".into()]).await.unwrap();
    assert_eq!(in_order, [Some(due_later), None]);

    let mut groups = f.store.groups(&f.queue, at(10)).await.unwrap();
    groups.sort_by_key(|group| group.name.len());
    let counted = groups
        .iter()
        .map(|group| (group.counts.ready, group.counts.scheduled, group.counts.active, group.oldest_due));
    assert_eq!(Vec::from_iter(counted), [(1, 0, 1, Some(at(4))), (2, 1, 0, Some(at(2)))]);
}

async fn a_batch_can_depend_on_a_write_of_an_entry(place: TestStore) {
    let f = Fixture::open(&place).await;
    let (job, entries) = (f.add(job(), 0).await, crate::Keyspace::<u8>::new("test/").of(f.store.kv()));
    for (old, applies) in [(Some(&1), false), (None, true)] {
        let mut batch = f.batch(vec![lifecycle::claim(&job, &stamp(1)).unwrap()], None);
        Arc::get_mut(&mut batch).unwrap().only_if =
            Some(entries.replacement("entry", old, Some(&2)).unwrap());
        assert_eq!(f.store.apply(batch).await.unwrap()[0].is_some(), applies);
        assert_eq!(entries.get("entry").await.unwrap(), applies.then_some(2));
    }
}
