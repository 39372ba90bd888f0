use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jobdeck_testkit::TestStore;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use ureq::http::{self, HeaderMap};

use crate::description::assert_declared;

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);
pub const JOBS: &str = "/api/v1/queues/jobs/jobs";
pub const WORKFLOWS: &str = "/api/v1/workflows";

/// It comes from a server of its own, since a test's may want a token.
static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let reply = server.agent.get(format!("{}/api/v1/openapi.json", server.origin)).call().unwrap();
    serde_json::from_reader(reply.into_body().into_reader()).unwrap()
});

/// For what has no event to wait on, such as a file or another process.
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "it never happened");
        sleep(Duration::from_millis(25));
    }
}

pub fn jobdeck(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jobdeck"));
    command.current_dir(folder).env_remove("JOBDECK_STORE").env_remove("JOBDECK_CONFIG").stdin(Stdio::null());
    command
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.err);
        self.out.trim_end().to_owned()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(self, code: i32, cause: &str) {
        assert!(self.code == code && self.err.contains(cause), "{}: {}", self.code, self.err);
    }
}

/// Runs a command on the store. Its arguments are split at spaces.
pub fn run(store: &TestStore, arguments: &str) -> Ran {
    run_with(store, arguments, "")
}

pub fn run_with(store: &TestStore, arguments: &str, input: &str) -> Ran {
    let mut command = jobdeck(store.folder());
    command.env("JOBDECK_STORE", &store.url).env("SUDO_USER", "ana").args(arguments.split(' '));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that refuses its arguments reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let (output, text) = (child.wait_with_output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

/// A configuration whose queue `jobs` runs this shell script.
pub fn running(script: &str) -> String {
    format!("[queues.jobs]\nconcurrency = 4\ncommand = [\"sh\", \"-c\", '''\n{script}\n''']\n")
}

pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually(|| self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Server {
    pub process: Process,
    pub origin: String,
    pub folder: PathBuf,
    pub printed: std::io::Lines<BufReader<std::process::ChildStdout>>,
    pub agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{} {}", self.status, self.text))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, cause: &str) {
        assert!(
            self.status == status && self.json()["detail"].as_str().unwrap().contains(cause),
            "{} {}",
            self.status,
            self.text
        );
        assert_eq!(self.header("content-type"), "application/problem+json");
    }
}

impl Server {
    pub fn start(store: &TestStore, config: &str) -> Self {
        fs::write(store.folder().join("jobdeck.toml"), config).unwrap();
        Self::spawn(jobdeck(store.folder()).env("JOBDECK_STORE", &store.url).arg("serve"))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let is_quiet = command.get_envs().all(|(name, _)| name != "RUST_LOG");
        let mut child = command
            .args(["--listen", "127.0.0.1:0"])
            .envs(is_quiet.then_some(("RUST_LOG", "error")))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut printed = BufReader::new(child.stdout.take().unwrap()).lines();
        let process = Process(child);
        let origin = printed.next().unwrap().unwrap().strip_prefix("Jobdeck is at ").unwrap().to_owned();
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .timeout_global(Some(PATIENCE));
        Self {
            process,
            origin,
            folder: command.get_current_dir().unwrap().to_owned(),
            printed,
            agent: config.build().into(),
        }
    }

    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Reply, ureq::Error> {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.origin));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (description, request) = (&*DESCRIPTION, request.body(body).unwrap());
        let (head, body) = self.agent.run(request)?.into_parts();
        assert_declared(description, (method, path), head.status.as_u16(), &head.headers);
        let text =
            String::from_utf8_lossy(&body.into_with_config().limit(u64::MAX).read_to_vec()?).into_owned();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, text })
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        self.try_send(method, path, headers, body).unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, &[], &body.to_string())
    }

    /// Adds a job to `jobs`, with a payload of `{}` unless it has one, and returns its path.
    pub fn add(&self, mut job: Value) -> String {
        job.as_object_mut().unwrap().entry("payload").or_insert(json!({}));
        let reply = self.post(JOBS, job);
        assert_eq!(reply.status, 201, "{}", reply.text);
        format!("{JOBS}/{}", reply.json()["id"].as_str().unwrap())
    }

    pub fn until(&self, job: &str, status: &str) -> Value {
        eventually(|| Some(self.get(job).json()).filter(|job| job["status"] == status))
    }

    /// Adds a workflow of these jobs, and returns its path and theirs, in the order of their keys. A job is in `jobs` and
    /// has a payload of `{}` unless it says otherwise.
    pub fn add_workflow<const N: usize>(&self, mut jobs: Value) -> (String, [String; N]) {
        for job in jobs.as_object_mut().unwrap().values_mut().filter_map(Value::as_object_mut) {
            job.entry("queue").or_insert(json!("jobs"));
            job.entry("payload").or_insert(json!({}));
        }
        let reply = self.post(WORKFLOWS, json!({"name": "Video 17", "jobs": jobs}));
        assert_eq!(reply.status, 201, "{}", reply.text);
        let added = reply.json();
        (
            format!("{WORKFLOWS}/{}", added["id"].as_str().unwrap()),
            std::array::from_fn(|at| path_of(&added["jobs"][at])),
        )
    }

    /// Takes a job of the queue as a remote worker.
    pub fn claim(&self, queue: &str) -> Value {
        self.post(&format!("/api/v1/queues/{queue}/claim"), json!({"worker": "mailer", "wait": "100s"}))
            .json()[0]
            .take()
    }

    pub fn report(&self, held: &Value, kind: &str, mut body: Value) -> Reply {
        body["attempt"] = held["attempt"].clone();
        self.post(&format!("{}/{kind}", path_of(held)), body)
    }

    #[track_caller]
    pub fn assert_explained(&self, job: &str, reason: &str, words: &str) {
        let why = self.get(&format!("{job}/explain")).json();
        assert!(why["reason"] == reason && why["message"].as_str().unwrap().contains(words), "{why}");
    }

    pub fn counts(&self) -> Value {
        self.get("/api/v1/queues/jobs").json()["counts"].take()
    }

    /// Each server-sent event's name, if it has one, and data.
    pub fn events(&self, query: &str) -> impl Iterator<Item = (Option<String>, Value)> + use<> {
        let response = self.agent.get(format!("{}/api/v1/events?{query}", self.origin)).call().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let mut name = None;
        BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok).filter_map(
            move |line| {
                name = line.strip_prefix("event: ").map(str::to_owned).or(name.take());
                let data = serde_json::from_str(line.strip_prefix("data: ")?).unwrap();
                Some((name.take(), data))
            },
        )
    }

    /// The process id that a command wrote to this file.
    pub fn pid_in(&self, file: &str) -> String {
        eventually(|| fs::read_to_string(self.folder.join(file)).ok()?.strip_suffix('\n').map(str::to_owned))
    }
}

pub fn path_of(job: &Value) -> String {
    format!("/api/v1/queues/{}/jobs/{}", job["queue"].as_str().unwrap(), job["id"].as_str().unwrap())
}

/// The id that a path ends with.
pub fn id_in(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

/// One field of each item of an array.
pub fn each(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// A process that is dead but not yet reaped does not count.
pub fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

pub fn messages(job: &Value) -> Vec<&str> {
    job["log"].as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap()).collect()
}
