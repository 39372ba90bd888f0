//! Walks the [table](super::table) and the streams, with every role and with a confined token.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;

use jobdeck::{ListQuery, StatusFilter};
use jobdeck_app::paths;
use jobdeck_app::protocol::{Scope, Topic};
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;

use super::table::{ABOUT_NO_QUEUE, CALLS, ROLES};
use super::tenants::Tenants;
use super::{add_user, bearer, confined};
use crate::support::*;

/// What is served, from the tables that the router is built from.
fn served(server: &Server) -> BTreeSet<String> {
    let description = server.get("/api/v1/openapi.json").json();
    let routes = description["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let functions =
        leptos::server_fn::axum::server_fn_paths().map(|(path, method)| format!("{method} {path}"));
    let pages = include_str!("../../../../app/src/shell.rs").split("path!(\"").skip(1);
    let pages =
        pages.map(|rest| rest.split('"').next().unwrap().replace(":queue", "{queue}").replace(":id", "{id}"));
    let others = ["/api/v1/openapi.json", paths::API_DOCS, "/metrics", paths::SOCKET].map(str::to_owned);
    routes.chain(functions).chain(pages.chain(others).map(|path| format!("GET {path}"))).collect()
}

#[test]
fn no_route_is_added_past_the_tables() {
    let sources = [include_str!("../../../src/http.rs"), include_str!("../../../src/http/api.rs")];
    let paths = sources.iter().flat_map(|source| source.split(".route(").skip(1));
    let paths: Vec<&str> = paths.map(|rest| rest.split(',').next().unwrap()).collect();
    let known = r#""/healthz" "/readyz" path assets::ROUTE paths::SOCKET metrics::PATH "/" &format!("{PREFIX}{path}") &format!("{PREFIX}/{{*unknown}}")"#;
    assert_eq!(paths.join(" "), known, "add the route to access/table.rs and to `served`, and then here");
}

fn listed() -> BTreeSet<String> {
    let route = |call: &str| {
        call.split('?').next().unwrap().replace("{workflow}", "{id}").replace("{operation}", "{id}")
    };
    CALLS.iter().map(|(_, call, _)| route(call)).collect()
}

/// Makes a call, and gives its status and its text. Of an event stream, that is the first message.
fn call(server: &Server, token: &str, call: &str, body: &str) -> (u16, String) {
    let (method, path) = call.split_once(' ').unwrap();
    if path.starts_with("/api/v1/events") {
        let (status, mut lines) = open_events(server, token, path);
        return (status, lines.find(|line| line.contains('{')).unwrap());
    }
    let reply =
        server.send(method, path, &[("authorization", token), ("content-type", "application/json")], body);
    (reply.status, reply.text)
}

fn open_events(server: &Server, token: &str, path: &str) -> (u16, impl Iterator<Item = String> + use<>) {
    let response =
        server.agent.get(format!("{}{path}", server.origin)).header("authorization", token).call().unwrap();
    (
        response.status().as_u16(),
        BufReader::new(response.into_body().into_reader()).lines().map(Result::unwrap),
    )
}

/// The call, about things that do not exist.
fn about_nothing(call: &str) -> String {
    let id = "3f2c1b7e-5a44-4c1d-9e0a-7b6d5c4e3f21";
    call.replace("{id}", id).replace("{workflow}", id).replace("{operation}", id).replace(['{', '}'], "")
}

on_both_stores!(every_call_and_stream_obeys_the_role_and_the_queues);

async fn every_call_and_stream_obeys_the_role_and_the_queues(store: TestStore) {
    let tenants = Tenants::new(&store);
    let (served, listed) = (served(&tenants.server), listed());
    let unlisted: Vec<&String> = served.symmetric_difference(&listed).collect();
    assert!(unlisted.is_empty(), "add these to access/table.rs, or take them out: {unlisted:?}");

    add_user(&store, "ana");
    let tokens = ROLES.map(|role| (role, bearer(&store, role)));
    let (admin, confined) = (&tokens[2].1, confined(&store, "admin", "emails,shop-*"));
    walk_roles(&tenants.server, &tokens);
    walk_streams(&tenants, admin, &confined);
    walk_confined(&tenants, admin, &confined);
}

fn walk_roles(server: &Server, tokens: &[(&str, String)]) {
    for (who, route, _) in CALLS {
        let status = |token: &str| call(server, token, &about_nothing(route), "").0;
        let is_for_programs = [" /api/", " /_ui/", " /metrics"].iter().any(|start| route.contains(start));
        let stranger = if is_for_programs && !route.ends_with(paths::API_DOCS) { 401 } else { 303 };
        assert_eq!([status(""), status("Bearer jdk_guess")], [stranger; 2], "{route}");
        for (role, token) in tokens {
            let status = status(token);
            assert!(
                status != stranger && (status == 403) != who.contains(role),
                "{route} as {role}: {status}"
            );
        }
    }
    for page in ["/", "/absent", paths::API_DOCS] {
        assert!(server.get(page).header("location").starts_with("/login"), "{page}");
    }
    assert_eq!(["/api/v1/docs", "/api/v1/docs/"].map(|path| server.get(path).status == 307), [false; 2]);
    assert_eq!(["/healthz", "/readyz", "/login"].map(|path| server.get(path).status), [200; 3]);
}

fn walk_confined(Tenants { server, own, other, .. }: &Tenants, admin: &str, confined: &str) {
    let others_things = || {
        let reads =
            ["queues/{queue}/export", "queues/{queue}/groups", "schedules/{name}", "operations/{operation}"];
        let read = |path: &str| call(server, admin, &other.fill(&format!("GET /api/v1/{path}")), "").1;
        (reads.map(read), read("audit?search={queue}"))
    };
    // A change to an own job may rightly reach a job of the other queue that waits for it, so these come first.
    let before = others_things();
    for (_, route, body) in CALLS.iter().filter(|(_, route, body)| names_something(route, body)) {
        let (route, body) = (other.fill(route), other.fill(body));
        let (status, text) = call(server, confined, &route, &body);
        let is_refusal = [404, 422].contains(&status) || text.starts_with(r#"{"Err""#);
        assert!(is_refusal && text.contains("here is no "), "{route}: {status} {text}");
        other.assert_absent(&format!("{route} {body}"), &text);
    }
    assert_eq!(others_things(), before);

    for (_, route, body) in CALLS.iter().filter(|(_, route, _)| !ABOUT_NO_QUEUE.contains(route)) {
        let (status, text) = call(server, confined, &own.fill(route), &own.fill(body));
        let is_understood = !text.starts_with(r#"{"Err""#) || text.contains("Conflict");
        assert!(is_understood && (status < 300 || status == 409), "{route}: {status} {text}");
        other.assert_absent(route, &text);
        if !names_something(route, body) {
            let whole = call(server, admin, route, body).1;
            assert!(text.contains(own.queue) && whole.contains(other.queue), "{route}: {text}\n{whole}");
        }
    }
}

fn names_something(route: &str, body: &str) -> bool {
    ["{queue}", "{id}", "{name}", "{workflow}", "{operation}"]
        .iter()
        .any(|name| route.contains(name) || body.contains(name))
}

/// Whether a topic is answered for a queue that does not exist. A new topic must be added here and to the walk.
fn always_answers(topic: &Topic) -> bool {
    match topic {
        Topic::Board(_) | Topic::Jobs { .. } | Topic::Schedules(_) | Topic::Workflow(_) => true,
        Topic::List(..) => false,
    }
}

fn walk_streams(Tenants { server, own, other, shared_workflow }: &Tenants, admin: &str, confined: &str) {
    let mut topics = vec![
        Topic::Board(Scope::of("/", "")),
        Topic::Board(Scope::Queue(other.queue.parse().unwrap())),
        Topic::Schedules(1),
        Topic::Workflow(shared_workflow.parse().unwrap()),
    ];
    for tenant in [own, other] {
        let (queue, ids): (jobdeck::QueueName, _) =
            (tenant.queue.parse().unwrap(), vec![tenant.job.parse().unwrap()]);
        topics.push(Topic::List(queue.clone(), ListQuery::new(StatusFilter::All)));
        topics.push(Topic::Jobs { queue, previews: ids.clone(), ids });
    }
    let host = server.origin.strip_prefix("http://").unwrap();
    let mut request = format!("ws://{host}{}", paths::SOCKET).into_client_request().unwrap();
    request.headers_mut().insert("authorization", confined.parse().unwrap());
    let (mut socket, _) = tungstenite::client(request, TcpStream::connect(host).unwrap()).unwrap();
    socket.send(json!(topics.iter().enumerate().collect::<Vec<_>>()).to_string().into()).unwrap();
    let mut next_news = || {
        let frame: Value = serde_json::from_str(socket.read().unwrap().to_text().unwrap()).unwrap();
        let (number, news) = (frame["news"][0].as_u64()? as usize, frame["news"][1].to_string());
        other.assert_absent(&json!(topics[number]).to_string(), &news);
        // A topic of the other tenant's may say only that what it names is not there.
        let is_about_other = json!(topics[number]).to_string().contains(other.queue) || number == 3;
        assert!(
            !is_about_other || !["\"status\"", "\"counts\""].iter().any(|key| news.contains(key)),
            "{news}"
        );
        Some((number, news))
    };
    let mut unanswered: BTreeSet<usize> =
        (0..topics.len()).filter(|at| always_answers(&topics[*at])).collect();
    eventually(|| {
        unanswered.remove(&next_news()?.0);
        unanswered.is_empty().then_some(())
    });

    // Viewers share one order of events. So whoever has heard of the second change has passed the first.
    let (mut all, mut some) =
        (open_events(server, admin, "/api/v1/events").1, open_events(server, confined, "/api/v1/events").1);
    for (tenant, priority) in [(other, "lowest"), (own, "highest")] {
        let edit = json!({"priority": priority}).to_string();
        assert_eq!(call(server, admin, &tenant.fill("PATCH /api/v1/queues/{queue}/jobs/{id}"), &edit).0, 200);
        let heard = all.find(|line| line.contains(&tenant.job) && line.contains(priority)).unwrap();
        assert!(heard.contains(other.queue));
    }
    some.by_ref()
        .inspect(|line| other.assert_absent("", line))
        .find(|line| line.contains("highest"))
        .unwrap();
    eventually(|| next_news().filter(|(_, news)| news.contains("highest")));
}

#[test]
fn a_read_only_server_refuses_every_change() {
    let store = TestStore::sqlite();
    let server = Server::spawn(jobdeck(store.folder()).args(["serve", "--read-only"]));
    for (who, route, _) in CALLS {
        let (status, text) = call(&server, "", &about_nothing(route), "");
        assert_eq!(
            status == 403 && text.to_lowercase().contains("read-only"),
            !who.contains(&"viewer"),
            "{route}"
        );
    }
    assert_eq!(server.get("/api/v1/queues").json(), json!([]));
}
