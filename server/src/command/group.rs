//! A running command, and the ending of all that it started.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;
use tokio::process::{Child, ChildStderr, ChildStdin, Command};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::descendants::Descendants;
use super::watchdog::Watchdog;

const KILL_AFTER: Duration = Duration::from_secs(5);
/// A killed process stays in its group until it is reaped, which is up to whoever adopted it.
const REAPED_WITHIN: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub type Pipes = (ChildStdin, ChildStderr);

pub struct Group {
    leader: Child,
    descendants: Descendants,
    watchdog: Watchdog,
    has_ended: bool,
}

impl Group {
    /// The command's standard input and error must be piped.
    pub fn start(command: &mut Command, watchdog: &Watchdog) -> io::Result<(Self, Pipes)> {
        let (mut leader, descendants) = watchdog.spawn(command)?;
        let pipes = (leader.stdin.take(), leader.stderr.take());
        let group = Self { leader, descendants, watchdog: watchdog.clone(), has_ended: false };
        match pipes {
            (Some(input), Some(errors)) => Ok((group, (input, errors))),
            _ => Err(io::Error::other("it has no pipes")),
        }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    /// Sends TERM to whatever is left, then KILL, and returns the command's own status.
    pub async fn end(&mut self) -> io::Result<ExitStatus> {
        let mut is_any_left = self.look().await?;
        for (signal, patience) in [(Signal::TERM, KILL_AFTER), (Signal::KILL, REAPED_WITHIN)] {
            let give_up_at = Instant::now() + patience;
            if is_any_left {
                self.descendants.signal(signal);
            }
            while is_any_left && Instant::now() < give_up_at {
                sleep(LOOK_EVERY).await;
                is_any_left = self.look().await?;
                // Any of them may have started another just before the signal.
                if is_any_left && signal == Signal::KILL {
                    self.descendants.signal(signal);
                }
            }
        }
        self.has_ended = true;
        self.wait().await
    }

    async fn look(&mut self) -> io::Result<bool> {
        // Until it is reaped, the leader counts as a member of its group.
        self.leader.try_wait()?;
        let mut descendants = self.descendants.clone();
        let (is_any_left, found) = spawn_blocking(move || (descendants.look(), descendants)).await?;
        self.descendants = found;
        Ok(is_any_left)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.has_ended {
            self.descendants.kill();
        }
        self.watchdog.release(self.descendants.leader);
    }
}
