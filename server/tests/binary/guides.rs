//! Runs the examples in the guides. A block whose fence names a file is saved as that file, the `sh` blocks run as one
//! script beside a server, and each `text output` block must be what the `sh` block before it prints last.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use jobdeck_testkit::TestStore;

use crate::receiver::Receiver;
use crate::support::*;

const END_OF_BLOCK: &str = "-- end of block --";

/// Returns the server, which runs until it is dropped, and its store.
fn follow(guide: &str) -> (Server, TestStore) {
    let (store, mut script, mut expected) = (TestStore::sqlite(), String::new(), Vec::<&str>::new());
    for block in guide.split("```").skip(1).step_by(2) {
        let (fence, text) = block.split_once('\n').unwrap();
        match fence.split(' ').collect::<Vec<&str>>()[..] {
            ["sh"] => {
                script += &format!("{text}echo {END_OF_BLOCK}\n");
                expected.push("");
            }
            ["text", "output"] => *expected.last_mut().unwrap() = text,
            [_, file] => fs::write(store.folder().join(file), text).unwrap(),
            _ => {}
        }
    }
    let server = Server::spawn(jobdeck(store.folder()).env("JOBDECK_STORE", &store.url).arg("serve"));
    let programs = Path::new(env!("CARGO_BIN_EXE_jobdeck")).parent().unwrap();
    let ran = Command::new("sh")
        .args(["-ec", &script.replace("http://127.0.0.1:3000", &server.origin)])
        .current_dir(store.folder())
        .env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()))
        .envs([("JOBDECK_STORE", &*store.url), ("no_proxy", "*")])
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    assert!(ran.status.success(), "{printed}{}", String::from_utf8_lossy(&ran.stderr));
    assert!(expected.iter().any(|text| !text.is_empty()));
    for (printed, expected) in printed.split(END_OF_BLOCK).zip(expected) {
        assert!(printed.ends_with(expected), "{printed}\ndoes not end with\n{expected}");
    }
    (server, store)
}

#[test]
fn tutorial() {
    follow(include_str!("../../../docs/tutorial.md"));
}

#[test]
fn jobs() {
    follow(include_str!("../../../docs/jobs.md"));
}

#[test]
fn commands() {
    follow(include_str!("../../../docs/commands.md"));
}

#[test]
fn schedules() {
    let (of_a_job, of_a_workflow) =
        include_str!("../../../docs/schedules.md").split_once("## Starting a workflow").unwrap();
    follow(of_a_job);
    let (server, _store) = follow(of_a_workflow);
    let started = server.get(WORKFLOWS).json()["workflows"][0].take();
    assert!(started["name"] == "nightly-export" && started["counts"]["blocked"] == 1, "{started}");
}

#[test]
fn workflows() {
    follow(include_str!("../../../docs/workflows.md"));
}

#[test]
fn groups() {
    follow(include_str!("../../../docs/groups.md"));
}

#[test]
fn debounce() {
    follow(include_str!("../../../docs/debounce.md"));
}

#[test]
fn webhooks() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let guide = include_str!("../../../docs/webhooks.md").replace("8000", &port.to_string());
    let program = guide.split("```").find_map(|block| block.strip_prefix("python receiver.py")).unwrap();
    let _receiver = Process(Command::new("python3").args(["-c", program]).spawn().unwrap());
    eventually(|| TcpStream::connect(("127.0.0.1", port)).ok());
    follow(&guide);
}

#[test]
fn crontab() {
    let hook = Receiver::start();
    let _running =
        follow(&include_str!("../../../docs/crontab.md").replace("http://127.0.0.1:8000/alerts", &hook.url));
    let post = hook.next().answer("200 OK", "");
    assert!(post["queue"] == "sync" && post["error"].as_str().unwrap().contains("inbox"), "{post}");
}
