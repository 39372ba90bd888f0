use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use ql2::term::TermType;
use reql::cmd::connect::Options;
use reql::r;
use serde_json::Value;

/// Kills the server when standard input closes, as it does however the tests end, and then removes its folder.
/// After a line of input, the folder stays.
const SUPERVISOR: &str = r#"
folder=$1; shift
rethinkdb --directory "$folder/data" "$@" >"$folder/output" 2>&1 &
read -r keep
kill -9 $! 2>/dev/null; wait
[ -n "$keep" ] || rm -rf "$folder"
"#;

/// A RethinkDB server from PATH, on loopback, with a folder of its own.
pub struct RethinkDb {
    pub name: String,
    pub port: u16,
    cluster_port: u16,
    folder: PathBuf,
    supervisor: Option<Child>,
}

impl RethinkDb {
    pub fn start() -> Self {
        Self::cluster(1).remove(0)
    }

    pub fn cluster(size: usize) -> Vec<Self> {
        let version = Command::new("rethinkdb").arg("--version").output();
        assert!(version.is_ok(), "RethinkDB is required, and there is no rethinkdb on PATH");
        let mut servers: Vec<Self> = Vec::new();
        for _ in 0..size {
            servers.push(Self::joining(&servers));
        }
        servers
    }

    /// One more server for this cluster.
    pub fn joining(cluster: &[Self]) -> Self {
        let folder = tempfile::Builder::new().prefix("jobdeck-rethinkdb-").tempdir().unwrap().keep();
        let name = format!("node{}", cluster.len());
        let mut server = Self { name, port: 0, cluster_port: 0, folder, supervisor: None };
        server.revive(&cluster.iter().map(Self::cluster_port).collect::<Vec<u16>>());
        server
    }

    pub fn cluster_port(&self) -> u16 {
        self.cluster_port
    }

    /// With KILL. Its data stays.
    pub fn kill(&mut self) {
        let mut supervisor = self.supervisor.take().unwrap();
        supervisor.stdin.take().unwrap().write_all(b"keep\n").unwrap();
        supervisor.wait().unwrap();
    }

    /// Starts it on the ports that it had, and joins the servers with these cluster ports.
    pub fn revive(&mut self, peers: &[u16]) {
        fs::write(self.folder.join("output"), "").unwrap();
        let joins =
            peers.iter().filter(|peer| **peer != self.cluster_port).map(|peer| format!("127.0.0.1:{peer}"));
        let mut command = Command::new("sh");
        command
            .args(["-c", SUPERVISOR, "sh"])
            .arg(&self.folder)
            .args([
                "--bind",
                "127.0.0.1",
                "--no-http-admin",
                "--cache-size",
                "512",
                "--server-name",
                &self.name,
            ])
            .args(["--driver-port", &self.port.to_string(), "--cluster-port", &self.cluster_port.to_string()])
            .args(joins.flat_map(|peer| ["--join".to_owned(), peer]));
        self.supervisor =
            Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        self.port = self.announced("client driver connections on port ");
        self.cluster_port = self.announced("intracluster connections on port ");
    }

    /// Runs a query on a database, behind Jobdeck's back.
    pub async fn reql(
        &self,
        database: &str,
        query: impl FnOnce(reql::Command) -> reql::Command,
    ) -> Vec<Value> {
        self.try_reql(query(r.db(database))).await.unwrap()
    }

    /// Waits until every table of the database has all its replicas.
    pub async fn wait_for_tables(&self, database: &str) {
        self.reql(database, |db| reql::Command::new(TermType::Wait).with_arg(db)).await;
    }

    pub(crate) async fn try_reql(&self, query: reql::Command) -> reql::Result<Vec<Value>> {
        query.run(&r.connect(Options::new().host("127.0.0.1").port(self.port)).await?).try_collect().await
    }

    fn announced(&self, words: &str) -> u16 {
        let asked = Instant::now();
        loop {
            let output = fs::read_to_string(self.folder.join("output")).unwrap_or_default();
            if output.contains("Server ready") {
                return output.split_once(words).unwrap().1.lines().next().unwrap().trim().parse().unwrap();
            }
            assert!(asked.elapsed() < Duration::from_secs(120), "RethinkDB did not start:\n{output}");
            sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for RethinkDb {
    fn drop(&mut self) {
        // Waiting closes its standard input.
        let _ = self.supervisor.take().map(|mut supervisor| supervisor.wait());
        let _ = fs::remove_dir_all(&self.folder);
    }
}
