//! A part of a RethinkDB cluster goes away.

use jobdeck_testkit::{RethinkDb, TestStore, needs_rethinkdb};
use serde_json::json;

use crate::support::*;

needs_rethinkdb! {
    fn tables_without_a_replica_affect_only_themselves() {
        let (mut cluster, place) = (RethinkDb::cluster(1), TestStore::sqlite());
        let url = format!("rethinkdb://127.0.0.1:{}/shop", cluster[0].port);
        std::fs::write(place.folder().join("jobdeck.toml"), running("true") + "[queues.away]").unwrap();
        let server = Server::spawn(jobdeck(place.folder()).args(["serve", "--store", &url]));
        cluster.push(RethinkDb::joining(&cluster));
        jobdeck_testkit::run(async {
            cluster[0].reql("shop", |db| db.table_create("orders")).await;
            for table in ["orders", "away"] {
                let moved = json!({"shards": [{"primary_replica": "node1", "replicas": ["node1"]}]});
                assert_eq!(cluster[0].reql("shop", |db| db.table(table).config().update(moved)).await[0]["errors"], 0);
                cluster[0].wait_for_tables("shop").await;
            }
        });
        cluster[1].kill();

        let job = server.until(&server.add(json!({})), "completed");
        assert_eq!(server.get(&format!("/api/v1/jobs/{}", job["id"].as_str().unwrap())).status, 200);
        assert_eq!(server.get("/api/v1/queues/away/jobs").status, 503);
        let queues = server.get("/api/v1/queues").json();
        assert!(queues.as_array().unwrap().iter().any(|queue| queue["name"] == "jobs"), "{queues}");
        let later = Server::spawn(jobdeck(place.folder()).args(["serve", "--store", &url, "--config", "/dev/null"]));
        assert!(later.get("/metrics").text.contains("jobdeck_store_up 1"));
        assert_eq!(later.get("/readyz").status, 200);
        assert_eq!(later.get("/api/v1/jobs/3f2c1b7e-5a44-4c1d-9e0a-7b6d5c4e3f21").status, 503, "it may be in `away`");
    }
}
