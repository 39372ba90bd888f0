//! One connection to a server, in RethinkDB's wire protocol (version 1.0).
//!
//! The `reql` crate is not used for this, because it fails a whole answer for one string that is not UTF-8, and Node
//! can store such a string. Every job that shared a claim, a list or a feed with it would be held up.
//!
//! A session runs one query at a time. If a query is dropped before its end, its answer is still on the way, so the
//! session must be dropped with it. Changefeeds share a connection through the [`multiplexer`](super::multiplexer).

use std::io;

use jobdeck_model::Result;
use scram::ScramClient;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::answer;
use super::term::Term;

// The numbers in this file are from RethinkDB's `ql2.proto`.
const PROTOCOL_1_0: u32 = 0x34c2_bdc3;
const START: u8 = 1;
const CONTINUE: u8 = 2;
const STOP: u8 = 3;
const SUCCESS_ATOM: u64 = 1;
const SUCCESS_SEQUENCE: u64 = 2;
const SUCCESS_PARTIAL: u64 = 3;
const OP_FAILED: u64 = 4_100_000;
const OP_INDETERMINATE: u64 = 4_200_000;

const LONGEST_HANDSHAKE_MESSAGE: u64 = 4096;

#[derive(Debug)]
pub(super) enum Failure {
    /// The session is of no more use.
    Connection(io::Error),
    /// The query was not carried out, as when its table is missing or has no primary replica.
    NotDone(String),
    /// A write that may or may not have happened.
    Indeterminate(String),
    /// The server would refuse it again.
    Refused(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Connection(error)
    }
}

fn not_rethinkdb() -> Failure {
    io::Error::other("the answer was not RethinkDB's; is this its driver port?").into()
}

/// Some of a query's items. An array comes as one item.
pub(super) struct Items {
    pub(super) items: Vec<Value>,
    pub(super) has_more: bool,
}

pub(super) struct Session {
    stream: BufReader<TcpStream>,
    /// Names the query that is under way.
    token: u64,
}

impl Session {
    pub(super) async fn open(host: &str, port: u16, user: &str, password: &str) -> Result<Self, Failure> {
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        let mut session = Self { stream: BufReader::new(stream), token: 0 };
        session.handshake(&PROTOCOL_1_0.to_le_bytes()).await?;

        let refused = |error: scram::Error| Failure::Refused(error.to_string());
        let (scram, first) = ScramClient::new(user, password, None).client_first();
        let first =
            json!({"protocol_version": 0, "authentication_method": "SCRAM-SHA-256", "authentication": first});
        let challenge = session.handshake(format!("{first}\0").as_bytes()).await?;
        let (scram, last) = scram.handle_server_first(&challenge).map_err(refused)?.client_final();
        let proof = session.handshake(format!("{}\0", json!({"authentication": last})).as_bytes()).await?;
        scram.handle_server_final(&proof).map_err(refused)?;
        Ok(session)
    }

    /// Sends one step of the handshake, and returns the `authentication` in the server's reply.
    async fn handshake(&mut self, message: &[u8]) -> Result<String, Failure> {
        self.stream.write_all(message).await?;
        let mut reply: Vec<u8> = Vec::new();
        if (&mut self.stream).take(LONGEST_HANDSHAKE_MESSAGE).read_until(0, &mut reply).await? == 0 {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let reply: Value = (reply.strip_suffix(&[0]).and_then(|json| serde_json::from_slice(json).ok()))
            .ok_or_else(not_rethinkdb)?;
        match reply["error"].as_str() {
            Some(cause) => Err(Failure::Refused(cause.to_owned())),
            None => Ok(reply["authentication"].as_str().unwrap_or_default().to_owned()),
        }
    }

    /// Runs a query to its end.
    pub(super) async fn run(&mut self, query: &Term) -> Result<Vec<Value>, Failure> {
        self.token += 1;
        let Items { mut items, mut has_more } = self.exchange(Request::Start(query.clone())).await?;
        while has_more {
            let next = self.exchange(Request::Continue).await?;
            items.extend(next.items);
            has_more = next.has_more;
        }
        Ok(items)
    }

    async fn exchange(&mut self, request: Request) -> Result<Items, Failure> {
        request.send(self.token, &mut self.stream).await?;
        let (token, response) = receive(&mut self.stream).await?;
        if token == self.token { Items::read(&response) } else { Err(not_rethinkdb()) }
    }

    /// The connection's two directions, for a caller that runs several queries at once.
    pub(super) fn split(self) -> (impl AsyncRead + Unpin, impl AsyncWrite + Unpin) {
        tokio::io::split(self.stream)
    }
}

pub(super) enum Request {
    /// Asks for a query's first items, with hard durability, so that writes are synced before they are acknowledged
    /// even in a table whose own durability is soft.
    Start(Term),
    Continue,
    Stop,
}

impl Request {
    pub(super) async fn send(
        &self,
        token: u64,
        stream: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), Failure> {
        let message = match self {
            Self::Start(query) => format!(r#"[{START},{query},{{"durability":"hard"}}]"#),
            Self::Continue => format!("[{CONTINUE}]"),
            Self::Stop => format!("[{STOP}]"),
        };
        let length = u32::try_from(message.len()).map_err(|error| Failure::Refused(error.to_string()))?;
        let frame = [&token.to_le_bytes()[..], &length.to_le_bytes(), message.as_bytes()].concat();
        Ok(stream.write_all(&frame).await?)
    }
}

/// The next response, and the token of the request that it answers.
pub(super) async fn receive(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<(u64, Vec<u8>)> {
    let token = stream.read_u64_le().await?;
    let mut response = vec![0_u8; stream.read_u32_le().await? as usize];
    stream.read_exact(&mut response).await?;
    Ok((token, response))
}

impl Items {
    pub(super) fn read(response: &[u8]) -> Result<Self, Failure> {
        let mut response = answer::parse(&String::from_utf8_lossy(response)).ok_or_else(not_rethinkdb)?;
        let Some(Value::Array(items)) = response.get_mut("r").map(Value::take) else {
            return Err(not_rethinkdb());
        };
        let cause = || items.first().and_then(Value::as_str).unwrap_or_default().to_owned();
        match (response["t"].as_u64(), response["e"].as_u64()) {
            (Some(SUCCESS_ATOM | SUCCESS_SEQUENCE), _) => Ok(Self { items, has_more: false }),
            (Some(SUCCESS_PARTIAL), _) => Ok(Self { items, has_more: true }),
            (_, Some(OP_FAILED)) => Err(Failure::NotDone(cause())),
            (_, Some(OP_INDETERMINATE)) => Err(Failure::Indeterminate(cause())),
            _ => Err(Failure::Refused(cause())),
        }
    }
}
