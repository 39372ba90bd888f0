//! A command and all that it starts, as a process group.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use super::watchdog::Watchdog;

const KILL_AFTER: Duration = Duration::from_secs(5);
/// A killed process stays in its group until it is reaped, which is up to whoever adopted it.
const REAPED_WITHIN: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(10);

pub struct Group {
    leader: Child,
    id: Pid,
    watchdog: Watchdog,
    has_ended: bool,
}

impl Group {
    /// All three of the command's streams must be piped.
    pub fn start(
        mut command: Command,
        watchdog: &Watchdog,
    ) -> io::Result<(Self, (ChildStdin, ChildStdout, ChildStderr))> {
        let mut leader = watchdog.spawn(command.process_group(0))?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        match (id, leader.stdin.take(), leader.stdout.take(), leader.stderr.take()) {
            (Some(id), Some(input), Some(output), Some(errors)) => Ok((
                Self { leader, id, watchdog: watchdog.clone(), has_ended: false },
                (input, output, errors),
            )),
            _ => Err(io::Error::other("it has no process id or no pipes")),
        }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    /// Sends TERM to whatever is left, then KILL, and returns the command's own status.
    pub async fn end(&mut self) -> io::Result<ExitStatus> {
        for (signal, patience) in [(Signal::TERM, KILL_AFTER), (Signal::KILL, REAPED_WITHIN)] {
            // The signal fails once nobody is left to get it.
            if kill_process_group(self.id, signal).is_err() || timeout(patience, self.emptied()).await.is_ok()
            {
                break;
            }
        }
        self.has_ended = true;
        self.wait().await
    }

    async fn emptied(&mut self) {
        // Until it is reaped, the leader counts as a member.
        let _ = self.wait().await;
        while test_kill_process_group(self.id).is_ok() {
            sleep(LOOK_EVERY).await;
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.has_ended {
            // It may have gone by itself.
            let _ = kill_process_group(self.id, Signal::KILL);
        }
        self.watchdog.release(self.id.as_raw_pid().unsigned_abs());
    }
}
