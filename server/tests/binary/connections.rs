//! Clients that stall, or send much.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use jobdeck_testkit::TestStore;
use serde_json::json;

use crate::support::*;

const MIB: usize = 1024 * 1024;

fn send(server: &Server, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.origin.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

fn head_of_post(length: usize) -> String {
    format!("POST {JOBS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n")
}

fn status_line(mut stream: &TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line).into_owned()
}

#[test]
fn connections_that_stall_are_closed_and_those_that_wait_for_the_server_are_not() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "connection_timeout = \"2s\"");
    let large = server.add(json!({"payload": "x".repeat(7 * MIB), "delay": "1d"}));
    let mut events = server.events("queue=jobs");
    std::thread::scope(|scope| {
        let long_poll =
            scope.spawn(|| server.post("/api/v1/queues/jobs/claim", json!({"worker": "w", "wait": "100s"})));
        let get = |path: &str| format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n");
        let mut not_reading = send(&server, &get(&large).repeat(4));
        let stalled = ["", "GET / HTTP/1.1\r\nHo", &(head_of_post(100) + "{"), &get("/healthz")];
        for mut stream in stalled.map(|text| send(&server, text)) {
            stream.read_to_end(&mut Vec::new()).unwrap();
        }
        // Writing fails once the server has hung up.
        eventually(|| not_reading.write_all(b"\r\n").err());

        server.add(json!({"payload": "at last"}));
        assert_eq!(long_poll.join().unwrap().json()[0]["payload"], "at last");
    });
    assert!(events.any(|(_, job)| job["event"] == "active"));
}

#[test]
fn a_client_that_sends_its_whole_body_first_sees_the_refusal() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let request = head_of_post(40 * MIB) + &" ".repeat(40 * MIB);
    assert_eq!(status_line(&send(&server, &request)), "HTTP/1.1 413");
    run_with(&store, "user add ana", "correct-horse\n").ok();
    assert_eq!(status_line(&send(&server, &request)), "HTTP/1.1 401");
}

#[test]
fn large_requests_take_turns_and_small_ones_pass() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    // More than the sockets' buffers hold, so once this is written the server has begun to read it.
    let first = send(&server, &(head_of_post(30 * MIB) + &" ".repeat(29 * MIB)));
    std::thread::scope(|scope| {
        let second = scope.spawn(|| server.post(JOBS, " ".repeat(20 * MIB) + r#"{"payload": 2}"#));
        server.add(json!({}));
        // Time in which the second could do the wrong thing.
        std::thread::sleep(Duration::from_secs(1));
        assert_eq!((second.is_finished(), &server.counts()["total"]), (false, &json!(1)));
        drop(first);
        assert_eq!(second.join().unwrap().status, 201);
    });
}
