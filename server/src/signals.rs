//! The signals that end a service, and the one that reloads it.

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// TERM and Ctrl-C.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    /// Cancelled by the first of them.
    pub draining: CancellationToken,
}

impl Signals {
    pub fn listen() -> Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            draining: CancellationToken::new(),
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
        self.draining.cancel();
    }
}

/// HUP, which asks for a reload. Once it is listened for, it no longer ends the process, so that comes first of all.
pub struct Hangups(Signal);

impl Hangups {
    pub fn listen() -> Result<Self> {
        Ok(Self(signal(SignalKind::hangup())?))
    }

    /// Any number that come during a reload count as one more.
    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}
