//! What release 0.1.0 stored and offered, which every later one must keep. Its fixtures are from made-up jobs.

use std::fs;
use std::path::{Path, PathBuf};

use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(a_released_store_opens_whole, every_released_configuration_key_is_taken);

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/release-0.1.0").join(name)
}

fn read(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap()
}

/// Later releases may add fields to objects.
#[track_caller]
fn assert_has(now: &Value, released: &Value, place: &str) {
    match (now, released) {
        (Value::Object(now), Value::Object(fields)) => fields.iter().for_each(|(key, released)| {
            assert_has(
                now.get(key).unwrap_or_else(|| panic!("{place}.{key} is gone")),
                released,
                &format!("{place}.{key}"),
            )
        }),
        (Value::Array(now), Value::Array(items)) if now.len() == items.len() => {
            now.iter().zip(items).for_each(|(now, released)| assert_has(now, released, &format!("{place}[]")))
        }
        _ => assert_eq!(now, released, "{place}"),
    }
}

async fn a_released_store_opens_whole(store: TestStore) {
    let expected = if store.is_sqlite() {
        fs::write(store.folder().join("jobs.db"), fs::read(fixture("sqlite.db")).unwrap()).unwrap();
        read("sqlite-expected.json")
    } else {
        store.restore(&read("rethinkdb.json")).await;
        read("rethinkdb-expected.json")
    };
    for (accounts, name) in [("user list", "ana"), ("token list", "check")] {
        assert_has(
            &run(&store, &format!("{accounts} --json")).json(),
            &json!([{"name": name, "role": "admin"}]),
            accounts,
        );
    }
    let token = format!("Bearer {}", run(&store, "token add tests --role admin").ok());
    // Not a server, which would trim an audit trail that is a year old.
    let client = jobdeck::Jobdeck::connect(&store.url).await.unwrap();
    let mut trail = jobdeck_admin::audit_trail::page(&client, "", None, 500).await.unwrap();
    assert_eq!(trail.entries.remove(0).action, "Added the token tests as admin");
    assert_has(&json!(trail), &expected["/audit"], "/audit");

    let server = Server::start(&store, "");
    let send = |method, path: &str, body| {
        server.send(method, &format!("/api/v1{path}"), &[("authorization", &token)], body)
    };
    for (path, released) in expected.as_object().unwrap().iter().filter(|(path, _)| *path != "/audit") {
        assert_has(&send("GET", path, "").json(), released, path);
    }
    let holder = send("POST", "/queues/mail/jobs", r#"{"payload": 1, "uniqueKey": "digest"}"#);
    assert_eq!((holder.status, &holder.json()["dateEnable"]), (200, &json!("2099-01-01T00:00:00Z")));
}

/// Like [`assert_has`], for a description: its wording may change, and its lists may grow.
fn is_still_described(now: &Value, released: &Value) -> bool {
    match (now, released) {
        (Value::Object(now), Value::Object(fields)) => fields.iter().all(|(key, released)| {
            let is_wording =
                ["description", "summary", "version"].contains(&key.as_str()) && released.is_string();
            is_wording || now.get(key).is_some_and(|now| is_still_described(now, released))
        }),
        (Value::Array(now), Value::Array(items)) => {
            items.iter().all(|released| now.iter().any(|now| is_still_described(now, released)))
        }
        _ => now == released,
    }
}

#[test]
fn every_released_route_and_field_is_described_and_served() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let (now, released) = (server.get("/api/v1/openapi.json").json(), read("openapi.json"));
    for (name, schema) in released["components"]["schemas"].as_object().unwrap() {
        assert!(is_still_described(&now["components"]["schemas"][name], schema), "{name}");
    }
    for (path, methods) in released["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            assert!(is_still_described(&now["paths"][path][method], operation), "{method} {path}");
            if path.ends_with("/events") {
                continue;
            }
            let path = path.replace("{id}", "3f2c1b7e-5a44-4c1d-9e0a-7b6d5c4e3f21").replace(['{', '}'], "");
            let reply = server.send(&method.to_uppercase(), &path, &[], "");
            assert!(reply.status != 405 && !reply.text.contains("there is no route"), "{method} {path}");
        }
    }
}

#[test]
fn every_released_command_and_option_is_offered() {
    let store = TestStore::sqlite();
    for (command, options) in read("commands.json").as_object().unwrap() {
        let help = run(&store, &format!("{command} --help")).ok();
        let words: Vec<&str> = help.split(|c: char| c.is_whitespace() || ",[]=".contains(c)).collect();
        for option in options.as_array().unwrap() {
            assert!(words.contains(&option.as_str().unwrap()), "{command} {option}");
        }
    }
}

async fn every_released_configuration_key_is_taken(store: TestStore) {
    let server = Server::start(&store, &fs::read_to_string(fixture("jobdeck.toml")).unwrap());
    let settings = json!({
        "priority": "high", "timeout": 60_000, "retryMax": 5, "retryDelay": 120_000, "backoff": "exponential",
        "repeat": 2, "repeatDelay": 180_000, "payload": {"pin": "[redacted]"},
    });
    assert_has(
        &server.until(&server.add(json!({"payload": {"pin": 1}, "delay": "1d"})), "waiting"),
        &settings,
        "job",
    );
    assert_eq!(server.get("/api/v1/queues/jobs").json()["rateLimit"], json!({"jobs": 10, "per": 1000}));
    let schedule = json!({
        "queue": "jobs", "cron": "30 2 29 2 *", "timeZone": "Europe/London", "payload": {"format": "pdf"},
        "priority": "low", "missed": "skip", "overlap": "skip",
    });
    assert_has(&server.get("/api/v1/schedules/leap").json()["schedule"], &schedule, "schedule");
}
