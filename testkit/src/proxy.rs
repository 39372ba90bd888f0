use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

/// Where a connection breaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lose {
    /// The server never gets it.
    Request,
    /// The server acts on it, and the client never hears.
    Answer,
}

#[derive(Default)]
struct Shared {
    streams: Mutex<Vec<TcpStream>>,
    trap: Mutex<Option<(&'static str, Lose)>>,
    is_down: AtomicBool,
}

/// A network between a test's clients and its server on loopback, which can fail.
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let weak = Arc::downgrade(&proxy.shared);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(shared) = weak.upgrade() else { return };
                if !shared.is_down.load(Ordering::SeqCst)
                    && let Ok(server) = TcpStream::connect(("127.0.0.1", server_port))
                {
                    join(&shared, client, server);
                }
            }
        });
        proxy
    }

    /// Breaks every connection, and refuses new ones until `mend`.
    pub fn cut(&self) {
        self.shared.cut();
    }

    pub fn mend(&self) {
        self.shared.is_down.store(false, Ordering::SeqCst);
    }

    pub fn is_cut(&self) -> bool {
        self.shared.is_down.load(Ordering::SeqCst)
    }

    /// Cuts at the next request that holds this text.
    pub fn cut_at(&self, text: &'static str, lose: Lose) {
        *self.shared.trap.lock().unwrap() = Some((text, lose));
    }
}

impl Shared {
    fn cut(&self) {
        self.is_down.store(true, Ordering::SeqCst);
        self.streams.lock().unwrap().drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }
}

fn join(shared: &Arc<Shared>, client: TcpStream, server: TcpStream) {
    let copy = |stream: &TcpStream| stream.try_clone().unwrap();
    shared.streams.lock().unwrap().extend([copy(&client), copy(&server)]);
    let loses_answer = Arc::new(AtomicBool::new(false));
    let (on_request, on_answer) = ((shared.clone(), loses_answer.clone()), (shared.clone(), loses_answer));
    pump(copy(&client), copy(&server), move |bytes| {
        let (shared, loses_answer) = &on_request;
        let sprung =
            shared.trap.lock().unwrap().take_if(|(text, _)| String::from_utf8_lossy(bytes).contains(*text));
        match sprung {
            Some((_, Lose::Request)) => shared.cut(),
            Some((_, Lose::Answer)) => loses_answer.store(true, Ordering::SeqCst),
            None => {}
        }
    });
    pump(server, client, move |_| {
        let (shared, loses_answer) = &on_answer;
        if loses_answer.load(Ordering::SeqCst) {
            shared.cut();
        }
    });
}

fn pump(mut from: TcpStream, mut to: TcpStream, inspect: impl Fn(&[u8]) + Send + 'static) {
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            inspect(&buffer[..length]);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
