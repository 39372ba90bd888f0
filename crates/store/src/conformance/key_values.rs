use futures::future::try_join_all;
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::Keyspace;

on_both_stores!(
    each_write_of_a_batch_stands_alone,
    values_are_ordered_and_no_update_is_lost,
    settings_keep_keys_that_this_release_does_not_know
);

async fn values_are_ordered_and_no_update_is_lost(place: TestStore) {
    let f = Fixture::open(&place).await;
    let beside = Keyspace::<u64>::new("o/").of(f.store.kv());
    beside.put("a", &u64::MAX).await.unwrap();
    // RethinkDB keeps the second in a table of its own.
    for prefix in ["n/", "worker/"] {
        let values = Keyspace::<Value>::new(prefix).of(f.store.kv());
        let count = |value: &mut Option<Value>| {
            let so_far = value.as_ref().map_or(0, |value| value["n"].as_u64().unwrap());
            Ok(value.replace(json!({"n": so_far + 1})))
        };
        try_join_all((0..10).map(|_| values.update("b", count))).await.unwrap();
        for name in ["c", "a"] {
            values.put(name, &json!({"n": 0})).await.unwrap();
        }
        assert_eq!(values.list("a", 1).await.unwrap(), [("b".to_owned(), json!({"n": 10}))]);
        values.remove_before("b").await.unwrap();
        assert_eq!(values.all().await.unwrap(), [json!({"n": 10}), json!({"n": 0})]);
        values.remove_after("b").await.unwrap();
        assert_eq!(values.replace("b", None, Some(&json!({"n": 1}))).await, Ok(false));
        assert_eq!(values.all().await.unwrap(), [json!({"n": 10})]);
        assert_eq!((values.remove("b").await, values.remove("b").await), (Ok(()), Ok(())));
        assert_eq!(values.get("b").await, Ok(None));
    }
    assert_eq!(beside.all().await.unwrap(), [u64::MAX]);
}

async fn settings_keep_keys_that_this_release_does_not_know(place: TestStore) {
    let f = Fixture::open(&place).await;
    let raw = Keyspace::<Value>::new("queue/").of(f.store.kv());
    raw.put("jobs", &json!({"later": [1], "concurrency": 2})).await.unwrap();
    f.store.update_settings(&f.queue, |settings| settings.claimed = true).await.unwrap();
    let stored = raw.get("jobs").await.unwrap().unwrap();
    assert_eq!(
        [&stored["later"], &stored["concurrency"], &stored["claimed"]],
        [&json!([1]), &json!(2), &json!(true)]
    );
}

async fn each_write_of_a_batch_stands_alone(place: TestStore) {
    let f = Fixture::open(&place).await;
    let values = Keyspace::<u8>::new("n/").of(f.store.kv());
    values.put_all(["a", "b", "c", "d"].map(|name| (name.to_owned(), 1))).await.unwrap();
    let changes = [
        ("a", None, Some(2), false),
        ("b", Some(1), Some(2), true),
        ("c", Some(9), None, false),
        ("d", Some(1), None, true),
        ("e", None, Some(2), true),
        ("f", Some(1), Some(2), false),
        ("g", None, None, true),
    ];
    let replaced =
        values.replace_all(changes.map(|(name, old, new, _)| (name.to_owned(), old, new)).into()).await;
    assert_eq!(replaced.unwrap(), changes.map(|change| change.3));
    let now = values.get_all(&changes.map(|change| change.0)).await.unwrap();
    assert_eq!(now, [Some(1), Some(2), Some(1), None, Some(2), None, None]);
}
