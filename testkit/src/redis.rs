use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

/// A Redis server from PATH, on loopback, that keeps nothing on disk.
pub struct Redis {
    pub url: String,
    port: u16,
    process: Child,
}

impl Redis {
    pub fn start() -> Self {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self::on(free)
    }

    fn on(port: u16) -> Self {
        let mut command = Command::new("redis-server");
        command
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
            .stdout(Stdio::piped());
        let mut process =
            command.spawn().expect("there is no redis-server on PATH; scripts/test installs it");
        let mut output = BufReader::new(process.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        assert!(output.any(|line| line.contains("Ready to accept connections")), "Redis did not start");
        Self { url: format!("redis://127.0.0.1:{port}"), port, process }
    }

    /// The first line of the answer.
    pub fn ask(&self, command: &str) -> String {
        self.answer(command).next().unwrap()
    }

    /// Whether any client has used this command since the server started.
    pub fn has_run(&self, command: &str) -> bool {
        self.answer("INFO commandstats").any(|line| line.starts_with(&format!("cmdstat_{command}:")))
    }

    fn answer(&self, command: &str) -> impl Iterator<Item = String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        write!(stream, "{command}\r\nQUIT\r\n").unwrap();
        BufReader::new(stream).lines().map(Result::unwrap)
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    pub fn revive(&mut self) {
        *self = Self::on(self.port);
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
