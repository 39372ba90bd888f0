use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Kills the server and removes its folder when standard input closes, as it does however the tests end.
const SUPERVISOR: &str = r#"
folder=$1; shift
rethinkdb --directory "$folder/data" "$@" >"$folder/output" 2>&1 &
read -r _
kill -9 $! 2>/dev/null; wait
rm -rf "$folder"
"#;

/// A RethinkDB server from PATH, on loopback, with a folder of its own.
pub struct RethinkDb {
    folder: std::path::PathBuf,
    supervisor: Child,
    pub port: u16,
}

impl RethinkDb {
    pub fn start() -> Self {
        let version = Command::new("rethinkdb").arg("--version").output();
        assert!(version.is_ok(), "RethinkDB is required, and there is no rethinkdb on PATH");
        let folder = tempfile::Builder::new().prefix("jobdeck-rethinkdb-").tempdir().unwrap().keep();
        let supervisor = Command::new("sh")
            .args(["-c", SUPERVISOR, "sh"])
            .arg(&folder)
            .args(["--bind", "127.0.0.1", "--no-http-admin", "--no-update-check", "--cache-size", "512"])
            .args(["--driver-port", "0", "--cluster-port", "0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut server = Self { folder, supervisor, port: 0 };
        server.port = server.announced("client driver connections on port ");
        server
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
        let _ = self.supervisor.wait();
    }
}
