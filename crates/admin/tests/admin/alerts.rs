//! What an alert has posted.

use chrono::TimeDelta;
use jobdeck::Jobdeck;
use jobdeck_admin::alerts::Subject;
use jobdeck_store::kv::Expected;
use jobdeck_testkit::TestStore;
use serde_json::{Value, json};

#[tokio::test]
async fn a_slow_post_does_not_undo_a_newer_state() {
    let store = TestStore::sqlite();
    let client = Jobdeck::connect(&store.url).await.unwrap();
    let (subject, began) = (Subject::new(&client, "idle", "jobs"), client.now());
    let turn = async |is_firing: bool, second: i64| {
        subject.turn_to_change(is_firing, began + TimeDelta::seconds(second)).await.unwrap()
    };
    let slow = turn(true, 0).await.unwrap();

    // Its turn runs out, and another server posts that the alert fires, and then that it has cleared.
    let entry = client.kv().entries("alert/", "alert/~", 1).await.unwrap().remove(0);
    let mut posted: Value = serde_json::from_str(&entry.body).unwrap();
    posted["turn"][1] = json!(began - TimeDelta::seconds(1));
    client.kv().put(&entry.key, Some(posted.to_string()), Expected::Anything).await.unwrap();
    turn(true, 1).await.unwrap().finish().await.unwrap();
    turn(false, 3).await.unwrap().finish().await.unwrap();

    slow.finish().await.unwrap();
    assert!(turn(false, 4).await.is_none(), "it stays cleared");
    assert!(turn(true, 2).await.is_none(), "older figures are no news");
    assert!(turn(true, 5).await.is_some());
}
