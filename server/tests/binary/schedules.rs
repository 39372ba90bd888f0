//! Cron schedules. Their times are tested beside the calendar.

use chrono::{DateTime, Utc};
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use crate::support::*;

const TICK: &str = "/api/v1/schedules/tick";

on_both_stores!(
    each_run_is_added_once_whichever_server_is_killed,
    a_schedule_is_saved_run_paused_and_removed,
    a_stale_tag_changes_no_job_and_no_schedule,
    reading_a_schedule_does_not_bring_its_queue_back,
);

fn runs(server: &Server) -> Vec<Value> {
    serde_json::from_value(server.get(TICK).json()["runs"].take()).unwrap()
}

async fn each_run_is_added_once_whichever_server_is_killed(store: TestStore) {
    let config = "[schedules.tick]\nqueue = \"jobs\"\ncron = \"* * * * * *\"";
    let mut servers = vec![Server::start(&store, config)];
    let mut seen = std::collections::BTreeMap::new();
    let mut note = |server: &Server| {
        for run in runs(server) {
            assert_eq!(run["kind"], "added");
            seen.insert(run["date"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap(), run["job"].clone());
        }
        seen.len()
    };
    for victim in [0, 1, 0] {
        // A schedule shows only its latest runs, so they are read all along.
        let second = std::thread::scope(|scope| {
            let starting =
                scope.spawn(|| Server::spawn(jobdeck(store.folder()).args(["serve", "--store", &store.url])));
            eventually(|| (note(&servers[0]) > 0 && starting.is_finished()).then_some(()));
            starting.join().unwrap()
        });
        servers.push(second);
        for kills in [true, false] {
            let before = note(&servers[0]);
            eventually(|| (note(&servers[0]) >= before + 2).then_some(()));
            drop(kills.then(|| servers.remove(victim)));
        }
    }
    servers[0].post(&format!("{TICK}/pause"), "");
    let jobs = eventually(|| {
        let jobs = servers[0].get(&format!("{JOBS}?limit=500")).json()["jobs"].as_array().unwrap().clone();
        (jobs.len() == note(&servers[0])).then_some(jobs)
    });
    let dates: Vec<_> = seen.keys().collect();
    assert!(dates.windows(2).all(|pair| (*pair[1] - *pair[0]).num_seconds() == 1), "{dates:?}");
    assert!(jobs.iter().all(|job| seen.values().any(|id| *id == job["id"])));
    servers[0]
        .send("PUT", TICK, &[], r#"{"queue": "jobs", "cron": "@daily"}"#)
        .assert_problem(409, "jobdeck.toml");
}

async fn a_schedule_is_saved_run_paused_and_removed(store: TestStore) {
    let server = Server::start(&store, "");
    let save = |body: Value| server.send("PUT", TICK, &[], &body.to_string());
    save(json!({"queue": "jobs", "cron": "61 * * * *"})).assert_problem(422, "cron");
    save(json!({"queue": "jobs", "cron": "0 9 * * *", "timeZone": "Mars"})).assert_problem(422, "Mars");
    let saved =
        save(json!({"queue": "jobs", "cron": " 0 9  1 jan * ", "timeZone": "asia/tokyo", "payload": [1]}))
            .json();
    assert!(saved["next"][0].as_str().unwrap().ends_with("-01-01T00:00:00Z"), "{saved}");
    assert!(saved["description"].as_str().unwrap().contains("January"));
    let manual = server.post(&format!("{TICK}/run"), "").json();
    assert_eq!((&manual["payload"], &runs(&server)[0]["status"]), (&json!([1]), &json!("waiting")));

    save(json!({"queue": "jobs", "cron": "* * * * * *", "overlap": "skip"}));
    eventually(|| (runs(&server)[0]["kind"] == "overlapped").then_some(()));
    assert_eq!(server.counts()["total"], 1);
    assert_eq!(server.post(&format!("{TICK}/pause"), "").json()["paused"], true);
    assert_eq!(server.send("DELETE", TICK, &[], "").status, 200);
    server.get(TICK).assert_problem(404, "tick");
}

#[test]
fn a_run_is_left_out_for_a_retry_or_replaces_it() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let workflow = json!({"jobs": {"a": {"payload": 1}, "b": {"payload": 2, "after": ["a"]}}});
    for (queue, workflow, kind) in [("jobs", Value::Null, "job"), ("flows", workflow, "workflow")] {
        let save = |overlap: &str| {
            let body =
                json!({"queue": queue, "cron": "* * * * * *", "overlap": overlap, "workflow": workflow});
            assert_eq!(server.send("PUT", TICK, &[], &body.to_string()).status, 200);
        };
        let latest = |test: &dyn Fn(&Value) -> bool| eventually(|| runs(&server).into_iter().find(test));
        save("replace-retrying");
        let held = server.claim(queue);
        let id = if kind == "job" { &held["id"] } else { &held["workflow"]["id"] };
        // One that is running is never replaced.
        assert_eq!(latest(&|run| run["kind"] == "overlapped")["retrying"], Value::Null);

        save("skip");
        // A run that began under the old rule is over once the next has been left out.
        let since = Utc::now();
        latest(&|run| run["date"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap() > since);
        server.report(&held, "fail", json!({"retryAfter": "1d"}));
        assert_eq!(latest(&|run| run["retrying"] == *id)["kind"], "overlapped");

        save("replace-retrying");
        let cancelled = server.until(&path_of(&held), "cancelled");
        assert!(cancelled["log"].to_string().contains("next run replaced it"), "{cancelled}");
        assert!(latest(&|run| run["retrying"] == *id && run["kind"] == "added")[kind].is_string());
        server.send("DELETE", TICK, &[], "");
    }
}

async fn reading_a_schedule_does_not_bring_its_queue_back(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]\nredact = [\"pin\"]");
    let schedule = json!({"queue": "jobs", "cron": "0 0 29 2 *", "payload": {"pin": 1}});
    assert_eq!(server.send("PUT", TICK, &[], &schedule.to_string()).status, 200);
    server.post(&format!("{TICK}/run"), "");
    drop(server);
    let client = jobdeck::Jobdeck::connect(&store.url).await.unwrap();
    client.queue("jobs").await.unwrap().delete().await.unwrap();

    let server = Server::start(&store, "");
    assert_eq!(server.get("/api/v1/schedules").json()[0]["schedule"]["payload"]["pin"], "[redacted]");
    assert_eq!(client.queue_names().await.unwrap(), []);
}

async fn a_stale_tag_changes_no_job_and_no_schedule(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]\nredact = [\"pin\"]");
    let body = |cron: &str| json!({"queue": "jobs", "cron": cron, "payload": {"pin": 1}}).to_string();
    let job = server.add(json!({"delay": "1d"}));
    let stale = [server.get(&job), server.send("PUT", TICK, &[], &body("0 0 29 2 *"))];
    let current = [
        server.send("PATCH", &job, &[], r#"{"name": "New"}"#),
        server.send("PUT", TICK, &[], &body("0 1 29 2 *")),
    ];
    let to_job = [
        ("POST", "/delay", r#"{"delay": "2d"}"#),
        ("POST", "/cancel", ""),
        ("POST", "/retry", ""),
        ("DELETE", "", ""),
    ];
    let to_schedule = [
        ("PUT", "", &*body("@daily")),
        ("POST", "/pause", ""),
        ("POST", "/resume", ""),
        ("POST", "/run", ""),
        ("DELETE", "", ""),
    ];
    for (index, (path, requests)) in [(&*job, &to_job[..]), (TICK, &to_schedule)].into_iter().enumerate() {
        let send = |method, action, body, read: &Reply| {
            server.send(method, &format!("{path}{action}"), &[("If-Match", read.header("etag"))], body)
        };
        for (method, action, body) in requests {
            send(method, action, body, &stale[index]).assert_problem(412, "has changed since it was read");
        }
        assert_eq!(send("DELETE", &"", "", &current[index]).status, 200);
    }
    let tag = [("If-Match", current[1].header("etag"))];
    server.send("PUT", TICK, &tag, &body("@daily")).assert_problem(412, "has been deleted");
    assert_eq!(server.counts()["total"], 0);
}

#[test]
fn a_schedule_that_a_new_release_lacks_is_deleted_and_another_applications_stays() {
    let store = TestStore::sqlite();
    let start = |folder: &str, names: &[&str]| {
        let folder = store.folder().join(folder);
        let schedule = |name: &&str| format!("[schedules.{name}]\nqueue = \"jobs\"\ncron = \"@yearly\"\n");
        std::fs::write(folder.join("jobdeck.toml"), names.iter().map(schedule).collect::<String>()).unwrap();
        let listed = Server::spawn(jobdeck(&folder).args(["serve", "--store", &store.url]))
            .get("/api/v1/schedules")
            .json();
        listed.as_array().unwrap().iter().map(|it| it["schedule"]["name"].clone()).collect::<Vec<_>>()
    };
    let deploy = |release: &str| {
        std::fs::create_dir_all(store.folder().join("shop").join(release)).unwrap();
        let _ = std::fs::remove_file(store.folder().join("shop/current"));
        std::os::unix::fs::symlink(release, store.folder().join("shop/current")).unwrap();
    };
    for (folder, name) in [("apps/blog", "feed"), ("apps/wiki", "index")] {
        std::fs::create_dir_all(store.folder().join(folder)).unwrap();
        start(folder, &[name]);
    }
    deploy("releases/1");
    assert_eq!(start("shop/current", &["kept", "old"]), ["feed", "index", "kept", "old"]);
    deploy("releases/2");
    assert_eq!(start("shop/current", &["kept", "new"]), ["feed", "index", "kept", "new"]);
    assert_eq!(start("shop/releases/1", &["kept"]), ["feed", "index", "kept", "new"]);
}
