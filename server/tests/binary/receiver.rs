//! A web server on loopback that lets a test see and answer what Jobdeck posts.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::support::eventually;

pub struct Receiver {
    listener: TcpListener,
    pub url: String,
}

pub struct Post {
    stream: TcpStream,
    /// With names in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { url: format!("http://{}/hook", listener.local_addr().unwrap()), listener }
    }

    pub fn try_next(&self) -> Option<Post> {
        let (stream, _) = self.listener.accept().ok()?;
        stream.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let headers: HashMap<String, String> = lines
            .filter_map(|line| {
                line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
            })
            .collect();
        let body = std::io::read_to_string(reader.take(headers["content-length"].parse().unwrap())).unwrap();
        Some(Post { stream, headers, body })
    }

    pub fn next(&self) -> Post {
        eventually(|| self.try_next())
    }
}

impl Post {
    /// `head` is the status, and any more header lines. Returns what was posted.
    pub fn answer(mut self, head: &str, body: &str) -> Value {
        write!(
            self.stream,
            "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn answer_exactly(mut self, text: &str) {
        self.stream.write_all(text.as_bytes()).unwrap();
    }

    pub fn until_closed(mut self) {
        assert_eq!(self.stream.read(&mut [0]).unwrap_or(0), 0);
    }
}
