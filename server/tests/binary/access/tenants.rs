//! A store with two tenants whose jobs are linked, for callers who may see only one of them.

use jobdeck_testkit::TestStore;
use serde_json::{Value, json};

use crate::support::*;

/// A queue with one of everything. All its names contain the queue's.
pub struct Tenant {
    pub queue: &'static str,
    pub job: String,
    pub workflow: String,
    pub operation: String,
}

fn id_of(reply: Reply) -> String {
    reply.json()["id"].as_str().unwrap_or_else(|| panic!("{}", reply.text)).to_owned()
}

fn add(server: &Server, queue: &str, mut job: Value) -> String {
    (job["payload"], job["name"]) = (json!(queue), json!(format!("{queue}-job")));
    id_of(server.post(&format!("/api/v1/queues/{queue}/jobs"), job))
}

fn save_schedule(server: &Server, name: &str, mut schedule: Value) {
    schedule["cron"] = json!("0 0 29 2 *");
    assert_eq!(
        server.send("PUT", &format!("/api/v1/schedules/{name}"), &[], &schedule.to_string()).status,
        200
    );
}

impl Tenant {
    /// Its job waits for `after`. An attempt of its own adds a job to `neighbour`, and another one gives up.
    fn new(server: &Server, queue: &'static str, neighbour: &str, after: Value) -> Self {
        let child = json!({"add": [{"queue": neighbour, "payload": 1, "priority": "lowest"}]});
        for (report, body) in [("complete", child), ("give-up", json!({"error": format!("{queue}-error")}))] {
            add(server, queue, json!({}));
            assert_eq!(server.report(&server.claim(queue), report, body).status, 200);
        }
        let job = add(server, queue, json!({"after": after, "delay": "1d"}));
        let step = json!({"queue": queue, "payload": 1, "delay": "1d"});
        let workflow = id_of(server.post(WORKFLOWS, json!({"name": queue, "jobs": {"only": step}})));
        let operation = json!({"action": "cancel", "ids": [add(server, queue, json!({"delay": "1d"}))]});
        let operation = id_of(server.post(&format!("/api/v1/queues/{queue}/operations"), operation));
        eventually(|| {
            (server.get(&format!("/api/v1/operations/{operation}")).json()["state"] == "finished")
                .then_some(())
        });
        for name in ["nightly", "nightly-spare"] {
            save_schedule(server, &format!("{queue}-{name}"), json!({"queue": queue}));
        }
        Self { queue, job, workflow, operation }
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("{queue}", self.queue)
            .replace("{id}", &self.job)
            .replace("{name}", &format!("{}-nightly", self.queue))
            .replace("{workflow}", &self.workflow)
            .replace("{operation}", &self.operation)
    }

    /// Fails if the reply has a name or an id of this tenant's that the request did not have.
    #[track_caller]
    pub fn assert_absent(&self, request: &str, reply: &str) {
        let names = ["job", "error", "nightly"].map(|kind| format!("{}-{kind}", self.queue));
        let secrets = [self.queue, &self.job, &self.workflow, &self.operation].into_iter();
        for secret in secrets.chain(names.iter().map(String::as_str)) {
            assert!(
                request.contains(secret) || !reply.contains(secret),
                "{request} gave {secret} in {reply}"
            );
        }
    }
}

pub struct Tenants {
    pub server: Server,
    pub own: Tenant,
    pub other: Tenant,
    /// A workflow that has jobs in both queues.
    pub shared_workflow: String,
}

impl Tenants {
    /// The server has no user yet, so a call with no token may do anything.
    pub fn new(store: &TestStore) -> Self {
        // However slow the machine is, the worker that makes the jobs stays in the lists.
        let server = Server::start(store, "heartbeat_limit = \"1h\"");
        let other = Tenant::new(&server, "vault", "shop-eu", json!([]));
        let own = Tenant::new(&server, "shop-eu", "vault", json!([{"queue": "vault", "id": other.job}]));
        add(&server, "vault", json!({"after": [{"queue": "shop-eu", "id": own.job}]}));

        let jobs = json!({
            "first": {"queue": "vault", "payload": 1, "delay": "1d"},
            "second": {"queue": "shop-eu", "payload": 1, "after": ["first"]},
        });
        let shared = server.post(WORKFLOWS, json!({"jobs": jobs})).json();
        server.post(&format!("{}/cancel", path_of(&shared["jobs"][0])), "");
        server.until(&path_of(&shared["jobs"][1]), "cancelled");
        save_schedule(&server, "vault-shared", json!({"queue": "shop-eu", "workflow": {"jobs": jobs}}));
        Self { server, own, other, shared_workflow: shared["id"].as_str().unwrap().to_owned() }
    }
}
