//! Finding a job in any queue, and waiting for one.

use jobdeck_testkit::{TestStore, on_both_stores};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(a_wait_gets_the_end_of_a_job_that_is_not_kept);

async fn a_wait_gets_the_end_of_a_job_that_is_not_kept(store: TestStore) {
    let script = "n=$(cat); echo ::result $n; [ $n != 0 ] || echo ::give-up Nothing to do";
    let server = Server::start(&store, &(running(script) + "remove_finished_jobs = true"));
    let added = server.post(&format!("{JOBS}?wait=100s"), json!({"payload": 7}));
    assert_eq!((added.status, &added.json()["result"]), (201, &json!(7)));
    assert_eq!(run(&store, "add jobs 8 --wait").ok(), "8");
    run(&store, "add jobs 0 --wait").assert_refused(1, "Nothing to do");
    eventually(|| (server.counts()["total"] == 0).then_some(()));
}

#[test]
fn a_wait_is_limited_and_ends_when_the_server_stops() {
    let store = TestStore::sqlite();
    let mut server = Server::start(&store, "");
    server.post(&format!("{JOBS}?wait=6m"), json!({"payload": 1})).assert_problem(422, "5 minutes");
    server.post(&format!("{JOBS}?wait=1s"), json!([{"payload": 1}])).assert_problem(422, "not an array");
    assert_eq!(server.get("/api/v1/queues").json(), json!([]));
    let job = server.add(json!({}));
    assert_eq!(server.get(&format!("{job}?wait=1&ignored=1")).json()["status"], "waiting");

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| server.post(&format!("{JOBS}?wait=5m"), json!({"payload": 1})));
        eventually(|| (server.counts()["total"] == 2).then_some(()));
        server.process.signal(Signal::TERM);
        assert_eq!(waiting.join().unwrap().json()["status"], "waiting");
    });
    assert!(server.process.wait().success());
}

#[test]
fn a_search_goes_through_every_queue() {
    let store = TestStore::sqlite();
    let first =
        run(&store, "add a --name 1 --tag beta --tag old --group acme --idempotency-key order-7").ok();
    run(&store, "add a --name 2 --tag Beta --group acme-2 --unique-key digest").ok();
    run(&store, &format!("add b --name 3 --tag beta --after a/{first} --run-if finished")).ok();
    let server = Server::start(&store, "");
    let (workflow, [_]) = server.add_workflow(json!({"fetch": {"name": "4"}}));
    let found = |query: &str| {
        let (mut names, mut cursor) = (Vec::<String>::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = server.get(&format!("/api/v1/jobs?{query}&limit=1&cursor={from}")).json();
            names.extend(
                each(&page["jobs"], "name")
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter_map(Value::as_str)
                    .map(str::to_owned),
            );
            cursor = page["next"].as_str().map(str::to_owned);
        }
        names.concat()
    };
    let by_id = format!("search=workflow:{}", &id_in(&workflow)[..8]);
    for (query, names) in [
        ("status=all", "2134"),
        ("search=tag:beta", "213"),
        ("search=tag:bet", ""),
        ("search=group:acme", "1"),
        ("search=key:order-7", "1"),
        ("search=key:digest", "2"),
        ("search=key:fetch", "4"),
        ("search=workflow:video", "4"),
        (&by_id, "4"),
        ("search=status:blocked", "3"),
        ("status=blocked", "3"),
    ] {
        assert_eq!(found(query), names, "{query}");
    }
    server.get("/api/v1/jobs?cursor=7").assert_problem(422, "cursor");
    assert_eq!(
        each(&run(&store, "list --search tag:beta --json").json()["jobs"], "queue"),
        json!(["a", "a", "b"])
    );
}
