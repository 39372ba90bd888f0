//! The alerts for failures and for schedules. Those for a queue's figures are tested in `monitoring`.

use jobdeck_testkit::TestStore;
use serde_json::{Value, json};

use crate::receiver::Receiver;
use crate::support::*;

#[test]
fn each_failure_is_posted_once_even_if_it_is_removed_at_once_or_no_server_ran() {
    let (store, jobs, workflows) = (TestStore::sqlite(), Receiver::start(), Receiver::start());
    let queues = "[defaults]\nretry_max = 0\n[queues.gone]\nremove_finished_jobs = true\n[queues.jobs]\n";
    let config = format!(
        "{queues}[alerts.jobs]\ngave_up = true\nwebhook = {:?}\n[alerts.flows]\nworkflow_failed = true\nwebhook = {:?}\n",
        jobs.url, workflows.url
    );
    let fail = |server: &Server, queue: &str| {
        let held = server.claim(queue);
        server.report(&held, "fail", json!({"error": "No <!channel>"}));
        json!([held["id"]])
    };
    let next = |hook: &Receiver| -> Value { hook.next().answer("200 OK", "") };
    let servers = [Server::start(&store, &config), Server::start(&store, &config)];
    let server = &servers[0];

    let (workflow, _) = server.add_workflow::<2>(json!({"a": {}, "b": {}}));
    let failed = fail(server, "jobs");
    assert_eq!(next(&jobs)["jobs"], failed);
    server.post("/api/v1/queues/gone/jobs", json!({"payload": 1, "name": "Report"}));
    let (failed, post) = (fail(server, "gone"), next(&jobs));
    assert_eq!(
        (&post["jobs"], &post["rule"], &post["error"]),
        (&failed, &json!("gave_up"), &json!("No <!channel>"))
    );
    assert!(
        post["text"]
            .as_str()
            .unwrap()
            .starts_with("[firing] jobs: Report gave up in gone: No ‹!channel›. http")
    );

    // The workflow fails only once its other job has ended.
    assert!(workflows.try_next().is_none());
    server.report(&server.claim("jobs"), "complete", json!({}));
    let post = next(&workflows);
    assert_eq!(post["workflows"], json!([id_in(&workflow)]));
    assert!(post["text"].as_str().unwrap().contains("the workflow Video 17 failed at a"), "{post}");

    drop(servers);
    let without_alerts = Server::start(&store, queues);
    without_alerts.post(&format!("{workflow}/retry"), "");
    let failed = fail(&without_alerts, "jobs");
    let _server = Server::start(&store, &config);
    assert_eq!((&next(&jobs)["jobs"], &next(&workflows)["value"]), (&failed, &json!(1.0)));
}

#[test]
fn a_schedule_without_success_fires_and_a_success_clears_it() {
    let (store, hook) = (TestStore::sqlite(), Receiver::start());
    let config = |limit: &str| {
        format!(
            "{}remove_finished_jobs = true\n[schedules.leap]\nqueue = \"jobs\"\ncron = \"0 0 29 2 *\"\n\
             [alerts.overdue]\nschedule = \"Leap\"\nno_success_for = \"{limit}\"\nwebhook = {:?}\n",
            running("true"),
            hook.url
        )
    };
    let server = Server::start(&store, &config("1ms"));
    let post = hook.next().answer("200 OK", "");
    assert_eq!(
        (&post["state"], &post["schedule"], &post["lastSuccess"]),
        (&json!("firing"), &json!("leap"), &Value::Null)
    );

    // The job is removed as it completes, so only the saved success can tell the next server of it.
    server.post("/api/v1/schedules/leap/run", "");
    let stored = || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let client = runtime.block_on(jobdeck::Jobdeck::connect(&store.url)).unwrap();
        let schedules = jobdeck::internals::Schedules { client: &client };
        runtime.block_on(schedules.tracks(None, &[])).unwrap()[0].last_success
    };
    let success = eventually(stored);
    drop(server);
    let _server = Server::start(&store, &config("1d"));
    let post = hook.next().answer("200 OK", "");
    assert_eq!((&post["state"], &post["lastSuccess"]), (&json!("cleared"), &json!(success)));
}
