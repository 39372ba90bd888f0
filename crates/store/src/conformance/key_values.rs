use futures::future::try_join_all;
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::Keyspace;

on_both_stores!(values_are_ordered_and_no_update_is_lost, settings_keep_keys_that_this_release_does_not_know);

async fn values_are_ordered_and_no_update_is_lost(place: TestStore) {
    let f = Fixture::open(&place).await;
    let beside = Keyspace::<u64>::new("o/").of(f.store.kv());
    beside.put("a", &u64::MAX).await.unwrap();
    // The second is one of those that the released formats keep apart.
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
