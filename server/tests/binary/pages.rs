//! Pages as the server renders them. What they do in a browser is tested in `end2end/`.

use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::json;

use crate::support::*;

on_both_stores!(pages_arrive_with_their_data_and_the_right_status);

async fn pages_arrive_with_their_data_and_the_right_status(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]");
    let page_of = |job: String| job.strip_prefix("/api/v1").unwrap().to_owned();
    let job = page_of(server.add(json!({"name": "Welcome Ana", "payload": {"to": "ana@example.com"}})));
    let spoilt = page_of(server.add(json!({})));
    store.spoil("jobs", spoilt.rsplit('/').next().unwrap()).await;
    eventually(|| (server.counts()["unreadable"] == 1).then_some(()));

    for (path, status, text) in [
        ("/", 200, "1 job ready, and nothing is working the queue"),
        ("/queues/jobs", 200, "Welcome Ana"),
        ("/queues/jobs?status=unreadable", 200, "is not a status"),
        ("/queues/jobs?status=completed", 200, "Nothing under “Completed”"),
        (&job, 200, "ana@example.com"),
        (&spoilt, 422, "is no valid job"),
        ("/add", 200, "Payload"),
        ("/queues/absent", 404, "There is no queue named absent"),
        ("/queues/jobs/jobs/7", 422, "is not a UUID"),
        ("/absent", 404, "There is no page at this address"),
    ] {
        let page = server.get(path);
        let visible = page.text.split_once("<body").unwrap().1.split("<script").next().unwrap();
        assert!(page.status == status && visible.contains(text), "{path}: {} {visible}", page.status);
    }
}

#[test]
fn assets_are_compressed_and_cached_by_their_content() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let page = server.get("/").text;
    let style = page.split('"').find(|part| part.ends_with("/app.css")).unwrap();
    let plain = server.get(style);
    assert!(plain.header("cache-control").contains("immutable"));
    for (accepted, used) in [("gzip, br", "br"), ("gzip", "gzip")] {
        let packed = server.send("GET", style, &[("accept-encoding", accepted)], "");
        assert_eq!(packed.header("content-encoding"), used);
        assert!(packed.header("content-length").parse::<usize>().unwrap() < plain.text.len() / 2);
    }
    assert_eq!(server.get("/assets/0000000000000000/app.css").status, 404);
}
