//! Users, tokens, roles and sessions.

mod confined;
mod proxy;
mod table;
mod tenants;
mod walk;

use jobdeck_admin::accounts::{Accounts, Role};
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::json;

use crate::support::*;

const PASSWORD: &str = "correct-horse";

on_both_stores!(
    one_of_several_adds_gets_a_tokens_name,
    sessions_end_when_revoked_or_old,
    what_someone_did_is_signed_with_their_name,
    signing_in_again_ends_the_session_that_it_replaces,
    a_valid_token_needs_no_known_host,
);

fn add_user(store: &TestStore, arguments: &str) {
    run_with(store, &format!("user add {arguments}"), &format!("{PASSWORD}\r\n")).ok();
}

fn bearer(store: &TestStore, role: &str) -> String {
    format!("Bearer {}", run(store, &format!("token add {role}-bot --role {role}")).ok())
}

fn confined(store: &TestStore, role: &str, queues: &str) -> String {
    format!(
        "Bearer {}",
        run(store, &format!("token add confined-{role} --role {role} --queues {queues}")).ok()
    )
}

fn try_password(server: &Server, name: &str, password: &str) -> Reply {
    let form = [("content-type", "application/x-www-form-urlencoded")];
    server.send("POST", "/login?next=//example.com", &form, &format!("name={name}&password={password}"))
}

/// The session's cookie.
fn sign_in(server: &Server, name: &str) -> String {
    let reply = try_password(server, name, PASSWORD);
    assert_eq!((reply.status, reply.header("location")), (303, "/"));
    assert!(reply.header("set-cookie").contains("HttpOnly"));
    reply.header("set-cookie").split(';').next().unwrap().to_owned()
}

async fn one_of_several_adds_gets_a_tokens_name(store: TestStore) {
    let client = jobdeck::Jobdeck::connect(&store.url).await.unwrap();
    let accounts = Accounts(client);
    for _ in 0..2 {
        let adds =
            ["ci", "CI", "Ci", "cI"].map(|name| accounts.add_token(name, Role::Viewer, Default::default()));
        let added = futures::future::join_all(adds).await.into_iter().filter_map(Result::ok);
        assert_eq!(added.map(|(token, _)| token).collect::<Vec<_>>(), accounts.tokens().await.unwrap());
        assert_eq!(accounts.tokens().await.unwrap().len(), 1);
        accounts.remove_token("ci").await.unwrap();
    }
}

async fn sessions_end_when_revoked_or_old(store: TestStore) {
    add_user(&store, "Ana");
    let server = Server::start(&store, "");
    let status =
        |header: &str, value: &str| server.send("GET", "/api/v1/queues", &[(header, value)], "").status;
    for end in ["user sign-out ana", "user password ana", "/logout"] {
        let cookie = sign_in(&server, "+ANA");
        assert_eq!(status("cookie", &cookie), 200);
        match end {
            "/logout" => assert_eq!(server.send("POST", end, &[("cookie", &cookie)], "").status, 303),
            _ => drop(run_with(&store, end, PASSWORD).ok()),
        }
        assert_eq!(status("cookie", &cookie), 401, "{end}");
    }
    let token = bearer(&store, "viewer");
    assert_eq!(status("authorization", &token), 200);
    run(&store, "token remove viewer-bot").ok();
    assert_eq!(status("authorization", &token), 401);

    let hasty = Server::start(&store, "session_lifetime = \"1s\"");
    let cookie = sign_in(&hasty, "ana");
    eventually(|| (status("cookie", &cookie) == 401).then_some(()));
}

#[test]
fn guesses_are_limited_and_secrets_are_stored_hashed() {
    let store = TestStore::sqlite();
    add_user(&store, "ana");
    let (token, server) = (bearer(&store, "admin"), Server::start(&store, ""));
    let cookie = sign_in(&server, "ana");
    let ledger: String = store
        .sql()
        .query_row("SELECT group_concat(key || body) FROM key_values", [], |row| row.get(0))
        .unwrap();
    let secrets = [PASSWORD, token.rsplit('_').next().unwrap(), cookie.rsplit('=').next().unwrap()];
    assert!(ledger.contains("$argon2id$") && secrets.iter().all(|secret| !ledger.contains(secret)));

    assert_eq!([(); 5].map(|()| try_password(&server, "ana", "guess").status), [401; 5]);
    let refused = try_password(&server, "ana", PASSWORD);
    assert!(refused.status == 429 && refused.headers.contains_key("retry-after"));
    run_with(&store, "user add bo", "short").assert_refused(2, "8");
    run(&store, "user remove ana").assert_refused(4, "last user");
}

#[test]
fn a_stream_ends_when_its_caller_is_no_longer_let_in() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let events = server.events("");
    add_user(&store, "ana");
    assert!(events.map(|(_, data)| data).all(|data| data["id"].is_null()));
    assert_eq!(server.get("/api/v1/events").status, 401);
}

async fn what_someone_did_is_signed_with_their_name(store: TestStore) {
    let server = Server::start(&store, "");
    let job = server.add(json!({}));
    add_user(&store, "bo --role operator");
    let cookie = sign_in(&server, "bo");
    let send =
        |method: &str, path: &str, body: &str| server.send(method, path, &[("cookie", &cookie)], body).json();

    send("POST", &format!("{job}/cancel"), r#"{"reason": "A duplicate"}"#);
    assert_eq!(send("GET", &job, "")["log"][1]["by"], "bo");
    assert_eq!(send("POST", "/api/v1/queues/jobs/pause", r#"{"reason": "Deploying"}"#)["pause"]["by"], "bo");
    let trail = send("GET", "/api/v1/audit", "");
    let signed = [0, 1].map(|at| json!([trail["entries"][at]["by"], trail["entries"][at]["reason"]]));
    assert_eq!(signed, [json!(["bo", "Deploying"]), json!(["bo", "A duplicate"])]);
}

async fn signing_in_again_ends_the_session_that_it_replaces(store: TestStore) {
    add_user(&store, "ana");
    let server = Server::start(&store, "");
    let first = sign_in(&server, "ana");
    let form = [("content-type", "application/x-www-form-urlencoded"), ("cookie", &first)];
    for (password, first_session) in [("wrong", 200), (PASSWORD, 401)] {
        server.send("POST", "/login", &form, &format!("name=ana&password={password}"));
        assert_eq!(server.send("GET", "/api/v1/queues", &form[1..], "").status, first_session);
    }
}

async fn a_valid_token_needs_no_known_host(store: TestStore) {
    let (token, server) = (bearer(&store, "viewer"), Server::start(&store, ""));
    let scrape = |more: &[(&str, &str)]| {
        server.send("GET", "/metrics", &[&[("host", "jobs.internal")], more].concat(), "").status
    };
    assert_eq!(scrape(&[("authorization", &token)]), 200);
    assert_eq!([scrape(&[]), scrape(&[("authorization", "Bearer jdk_guess")])], [403; 2]);
    assert_eq!(scrape(&[("authorization", &token), ("origin", "http://elsewhere.example")]), 403);
}

#[test]
fn two_servers_on_one_host_keep_their_own_sessions() {
    let stores = [TestStore::sqlite(), TestStore::sqlite()];
    let servers = stores.each_ref().map(|store| {
        add_user(store, "ana");
        Server::start(store, "")
    });
    // As a browser keeps them: by name, whatever the port.
    let cookies = servers.each_ref().map(|server| sign_in(server, "ana"));
    let jar: std::collections::HashMap<_, _> =
        cookies.iter().map(|cookie| (cookie.split('=').next(), &**cookie)).collect();
    let sent = jar.into_values().collect::<Vec<_>>().join("; ");
    for server in &servers {
        assert_eq!(server.send("GET", "/api/v1/queues", &[("cookie", &sent)], "").status, 200);
    }
    let without_port = format!("jobdeck_session={}", cookies[0].split_once('=').unwrap().1);
    assert_eq!(servers[0].send("GET", "/api/v1/queues", &[("cookie", &without_port)], "").status, 200);
}
