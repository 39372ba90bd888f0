//! Webhook handlers.

use chrono::{DateTime, Utc};
use hmac::{Hmac, Mac};
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::receiver::Receiver;
use crate::support::*;

on_both_stores!(
    the_answer_decides_the_outcome,
    the_answer_can_give_up_or_snooze,
    a_timeout_or_a_cancel_hangs_up,
    an_answer_that_is_cut_short_or_far_off_is_warned_of
);

fn start(store: &TestStore) -> (Server, Receiver) {
    let hook = Receiver::start();
    let config = format!(
        "[queues.jobs]\nwebhook = {:?}\nwebhook_secret = \"open sesame\"\nretry_max = 0\ngive_up_on = [410]",
        hook.url
    );
    (Server::start(store, &config), hook)
}

async fn the_answer_decides_the_outcome(store: TestStore) {
    let (server, hook) = start(&store);
    let job = server.add(json!({"payload": {"to": "ana@example.com"}}));
    let post = hook.next();
    let signed = format!("{}.{}", post.headers["jobdeck-timestamp"], post.body);
    let signature = Hmac::<Sha256>::new_from_slice(b"open sesame").unwrap().chain_update(signed).finalize();
    assert_eq!(post.headers["jobdeck-signature"], format!("sha256={}", hex::encode(signature.into_bytes())));
    assert_eq!(post.answer("200 OK", r#"{"sent": true}"#)["payload"]["to"], "ana@example.com");
    assert_eq!(server.until(&job, "completed")["result"], json!({"sent": true}));

    let job = server.add(json!({}));
    hook.next().answer("200 OK", "1970670598291982290");
    let done = server.until(&job, "completed");
    assert_eq!(messages(&done)[2].starts_with("The webhook's answer was not kept"), !store.is_sqlite());

    let elsewhere = Receiver::start();
    for (head, body, error) in [
        (format!("307 Temporary Redirect\r\nLocation: {}", elsewhere.url), "", "redirects are not followed"),
        ("500 Oops".to_owned(), "no\n  disk", "500 Internal Server Error: no disk"),
    ] {
        let job = server.add(json!({}));
        hook.next().answer(&head, body);
        assert!(server.until(&job, "terminated")["error"].as_str().unwrap().ends_with(error));
    }
    assert!(elsewhere.try_next().is_none());

    let job = server.add(json!({"retryMax": 1}));
    hook.next().answer("429 Slow down\r\nRetry-After: 3600", "");
    let (job, date) = (server.until(&job, "failed"), |date: &Value| {
        date.as_str().unwrap().parse::<DateTime<Utc>>().unwrap()
    });
    assert_eq!((date(&job["dateEnable"]) - date(&job["log"][2]["date"])).num_seconds(), 3600);
}

async fn the_answer_can_give_up_or_snooze(store: TestStore) {
    let (server, hook) = start(&store);
    for (head, status, error) in [
        ("410 Gone", "terminated", "410 Gone: why"),
        ("200 OK\r\nJobdeck-Outcome: Give-Up", "terminated", "200 OK: why"),
        ("200 OK\r\nJobdeck-Outcome: snooze", "failed", "needs a Retry-After"),
        ("200 OK\r\nJobdeck-Outcome: later", "failed", "Jobdeck-Outcome: \"later\" is not one of"),
    ] {
        let job = server.add(json!({"retryMax": 1, "backoff": "exponential"}));
        hook.next().answer(head, "why");
        assert!(server.until(&job, status)["error"].as_str().unwrap().contains(error), "{head}");
    }

    let (_, [_, second]) = server.add_workflow(json!({"a": {}, "b": {"after": ["a"]}}));
    assert_eq!(hook.next().answer("200 OK", "7").get("inputs"), None);
    let sent = hook.next().answer("410 Gone\r\nJobdeck-Outcome: snooze\r\nRetry-After: 0", "");
    assert_eq!(sent["inputs"], json!({"a": {"status": "completed", "result": 7}}));
    hook.next().answer("200 OK", "");
    assert_eq!(server.until(&second, "completed")["passBacks"], 1);
}

#[test]
fn a_checkpoint_is_in_the_body() {
    let store = TestStore::sqlite();
    let remote = Server::start(&store, "");
    let (_, held) = (remote.add(json!({})), remote.claim("jobs"));
    remote.report(&held, "checkpoint", json!({"checkpoint": [5]}));
    remote.report(&held, "snooze", json!({"delay": 0}));
    let (_server, hook) = start(&store);
    assert_eq!(hook.next().answer("200 OK", "")["checkpoint"], json!([5]));
}

async fn a_timeout_or_a_cancel_hangs_up(store: TestStore) {
    let (server, hook) = start(&store);
    let job = server.add(json!({"timeout": "2s"}));
    hook.next().until_closed();
    assert!(server.until(&job, "terminated")["error"].as_str().unwrap().contains("timed out"));

    let job = server.add(json!({}));
    let post = hook.next();
    assert_eq!(server.post(&format!("{job}/cancel"), "").status, 200);
    post.until_closed();
}

async fn an_answer_that_is_cut_short_or_far_off_is_warned_of(store: TestStore) {
    let (server, hook) = start(&store);
    let job = server.add(json!({}));
    hook.next().answer_exactly("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n{\"se");
    let done = server.until(&job, "completed");
    assert_eq!(
        (messages(&done)[2], &done["result"]),
        ("The webhook's answer was not kept: it was cut short", &Value::Null)
    );

    let job = server.add(json!({"retryMax": 1}));
    hook.next().answer("429 Slow down\r\nRetry-After: 1798000000", "");
    let job = server.until(&job, "failed");
    let date = |field: &str| job[field].as_str().unwrap().parse::<DateTime<Utc>>().unwrap();
    assert_eq!((date("dateEnable") - date("dateFinished")).num_hours(), 24);
    assert!(messages(&job)[2].contains("the limit of a day"));
}

#[test]
fn loopback_needs_no_proxy_and_no_certificates() {
    let (store, hook, proxy) = (TestStore::sqlite(), Receiver::start(), Receiver::start());
    std::fs::write(store.folder().join("jobdeck.toml"), format!("[queues.jobs]\nwebhook = {:?}", hook.url))
        .unwrap();
    let mut command = jobdeck(store.folder());
    command
        .env_clear()
        .env("HTTP_PROXY", &proxy.url)
        .envs([("SSL_CERT_FILE", "/dev/null"), ("SSL_CERT_DIR", "absent")]);
    let server = Server::spawn(command.arg("serve"));
    let job = server.add(json!({}));
    hook.next().answer("200 OK", "");
    server.until(&job, "completed");
    assert!(proxy.try_next().is_none());
}
