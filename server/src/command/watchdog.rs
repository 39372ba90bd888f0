//! A command must not outlive its worker, even a killed one, or the retry would run beside it.
//!
//! The watchdog is a second process that is told of each process group through a pipe. When the pipe closes,
//! as it does however the worker ends, it kills those that are left.

use std::collections::HashSet;
use std::io::{self, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// The watchdog's process. Each line is a group's id, negative once the group has gone.
pub fn run() -> anyhow::Result<()> {
    let mut groups: HashSet<i32> = HashSet::new();
    for id in io::stdin().lines().map_while(Result::ok).filter_map(|line| line.parse::<i32>().ok()) {
        if id > 0 {
            groups.insert(id);
        } else {
            groups.remove(&id.saturating_neg());
        }
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        // It may have ended by itself.
        let _ = kill_process_group(group, Signal::KILL);
    }
    Ok(())
}

/// The worker's end. It starts the watchdog when it is first needed, and again if that was killed.
#[derive(Clone, Default)]
pub struct Watchdog(Arc<Mutex<Watched>>);

#[derive(Default)]
struct Watched {
    process: Option<(Child, io::PipeWriter)>,
    groups: HashSet<u32>,
}

impl Watched {
    fn pipe(&mut self) -> io::Result<&mut io::PipeWriter> {
        let alive = self.process.take().and_then(|(mut process, pipe)| {
            matches!(process.try_wait(), Ok(None)).then_some((process, pipe))
        });
        let process = alive.map_or_else(|| self.start(), Ok)?;
        Ok(&mut self.process.insert(process).1)
    }

    fn start(&self) -> io::Result<(Child, io::PipeWriter)> {
        let (its_end, mut pipe) = io::pipe()?;
        // On Linux this still works after an upgrade has replaced the file.
        let program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        // In a group of its own, out of the way of Ctrl-C.
        let mut command = Command::new(program);
        command.arg0("jobdeck").arg("watchdog").process_group(0).stdin(its_end).stdout(Stdio::null());
        let process = command.spawn()?;
        self.groups.iter().try_for_each(|id| pipe.write_all(format!("{id}\n").as_bytes()))?;
        Ok((process, pipe))
    }
}

impl Watchdog {
    fn lock(&self) -> MutexGuard<'_, Watched> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a command that leads a group, and has the group watched.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut watched = self.lock();
        let pipe = watched.pipe()?;
        let child = command.kill_on_drop(true).spawn()?;
        if let Some(id) = child.id() {
            pipe.write_all(format!("{id}\n").as_bytes())?;
            watched.groups.insert(id);
        }
        Ok(child)
    }

    pub fn release(&self, id: u32) {
        let mut watched = self.lock();
        watched.groups.remove(&id);
        if let Some((_, pipe)) = &mut watched.process {
            // If it has died, the next one is told of the remaining groups only.
            let _ = pipe.write_all(format!("-{id}\n").as_bytes());
        }
    }
}
