use std::sync::Arc;

use jobdeck_model::{Job, JobId, JobState, Json, NewJob, Priority, Status, lifecycle};
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::json;

use super::fixture::{Fixture, at, job, stamp};
use crate::Span;

on_both_stores!(
    a_queue_that_another_process_drops_has_no_counts,
    due_jobs_come_in_claim_order,
    lists_page_through_ties_and_bounds,
    jobs_are_found_by_name
);

fn ids<'a>(jobs: impl IntoIterator<Item = &'a JobState>) -> Vec<JobId> {
    jobs.into_iter().map(|job| job.id).collect()
}

async fn due_jobs_come_in_claim_order(place: TestStore) {
    let f = Fixture::open(&place).await;
    let low = f.add(job().priority(Priority::Low), 0).await;
    let added_later = f.add(job().at(at(5)), 2).await;
    let added_earlier = f.add(job().at(at(5)), 1).await;
    let due_earlier = f.add(job().at(at(4)), 3).await;
    let high = f.add(job().priority(Priority::High), 9).await;
    for ms in [500, 300, 400] {
        f.add(job().priority(Priority::Highest).at(at(ms)), 0).await;
    }
    f.add(job().priority(Priority::Lowest).at(at(200)), 0).await;
    f.claim(&f.add(job().priority(Priority::Highest), 0).await, 1).await;

    let expected = ids([&high, &due_earlier, &added_earlier, &added_later, &low]);
    for limit in [1, 2, 5] {
        assert_eq!(ids(&f.store.due(&f.queue, at(9), limit).await.unwrap().jobs), expected[..limit]);
    }
    let all = f.store.due(&f.queue, at(9), 6).await.unwrap();
    assert_eq!((ids(&all.jobs), all.next()), (expected, Some(at(200))));
    assert_eq!(f.store.due(&f.queue, at(8), 6).await.unwrap().next(), Some(at(9)));
}

async fn lists_page_through_ties_and_bounds(place: TestStore) {
    let f = Fixture::open(&place).await;
    let mut jobs = Vec::new();
    for n in 0..9 {
        jobs.push(f.add(job().at(at(10 + n / 3)), n / 3).await);
    }
    let walk = async |mut span: Span| {
        let mut rows = Vec::new();
        loop {
            let page = f.store.list(&f.queue, &span, 2).await.unwrap();
            let Some((last, _)) = page.last() else { return rows };
            span.after = Some(last.clone());
            rows.extend(page.into_iter().map(|(_, job)| job.state));
        }
    };
    let all = walk(Span::whole(None)).await;
    assert!(all.is_sorted_by(|one, next| one.date_created >= next.date_created && one.id != next.id));
    assert!(all.len() == 9 && jobs.iter().all(|job| all.contains(job)));

    let mut together: Vec<Job> = (0..12).map(|_| f.fresh(job(), 7)).collect();
    together.sort_by_key(|job| job.id);
    f.store.insert(&f.queue, Arc::new(together.clone())).await.unwrap();
    let mut tied = f.store.list(&f.queue, &Span::whole(None), 12).await.unwrap();
    tied.sort_by_key(|(position, _)| position.tie.clone());
    assert_eq!(ids(tied.iter().map(|(_, job)| &job.state)), ids(together.iter().map(|job| &job.state)));

    let ms = |offset| at(offset).timestamp_millis();
    let middle = walk(Span { keys: ms(11)..=ms(11), ..Span::whole(Some(Status::Waiting)) }).await;
    assert!(middle.len() == 3 && jobs[3..6].iter().all(|job| middle.contains(job)));

    for (job, finished) in jobs.iter().zip([30, 50, 40]) {
        f.apply(lifecycle::complete(&f.claim(job, 20).await, Json::default(), &stamp(finished))).await;
    }
    assert_eq!(ids(&walk(Span::whole(Some(Status::Completed))).await), ids([&jobs[1], &jobs[2], &jobs[0]]));

    for (payload, start) in [(json!({"id": 7}), r#"{"id":7}"#), (json!("é".repeat(9000)), "\"ééé")] {
        let added = f.add(NewJob::new(&payload).unwrap(), 99).await;
        let (_, row) = f.list_with_previews(1).await.remove(0);
        assert!(row.preview.starts_with(start) && row.preview.len() < 300, "{}", row.preview);
        f.apply(lifecycle::remove(&added, &stamp(99))).await;
    }
}

async fn jobs_are_found_by_name(place: TestStore) {
    let f = Fixture::open(&place).await;
    let (first, second) = (f.add(job().name("a"), 1).await, f.add(job().name("a"), 2).await);
    let unnamed = f.add(job(), 3).await;
    let named = async |name: &str, limit| f.store.named(&f.queue, name, limit).await.unwrap();
    assert_eq!(named("a", usize::MAX).await, [first.id, second.id]);
    assert_eq!(named("a", 1).await.len(), 1);
    assert_eq!(named(&unnamed.id.to_string(), 5).await, [unnamed.id]);
    assert_eq!(named("A", 5).await, []);
}

async fn a_queue_that_another_process_drops_has_no_counts(place: TestStore) {
    let (f, other) = (Fixture::open(&place).await, Fixture::open(&place).await);
    f.store.counts(&f.queue, at(0)).await.unwrap();
    other.store.drop_queue(&f.queue).await.unwrap();
    let error = loop {
        match f.store.counts(&f.queue, at(0)).await {
            Ok(_) => tokio::task::yield_now().await,
            Err(error) => break error,
        }
    };
    assert_eq!(error.kind(), jobdeck_model::ErrorKind::NotFound);
}
