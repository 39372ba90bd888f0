//! A command must not outlive its worker, even a killed one, or the retry would run beside it.
//!
//! The watchdog is a second process that is told of each command through a pipe. When the pipe closes, as it does
//! however the worker ends, it kills those that are left, with their descendants.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::Pid;
use tokio::process::{Child, Command};
use uuid::Uuid;

use super::descendants::{Descendants, MARK_VARIABLE};

/// The watchdog's process. Each line is a command that has started, or `-` and the id of one that has gone.
pub fn run() -> anyhow::Result<()> {
    let mut commands: HashMap<i32, Descendants> = HashMap::new();
    for line in io::stdin().lines().map_while(Result::ok) {
        if let Some(gone) = line.strip_prefix('-').and_then(|id| id.parse().ok()) {
            commands.remove(&gone);
        } else if let Some(command) = Descendants::parse(&line) {
            commands.insert(command.leader.as_raw_pid(), command);
        }
    }
    commands.values_mut().for_each(Descendants::kill);
    Ok(())
}

/// The worker's end. It starts the watchdog when it is first needed, and again if that was killed.
#[derive(Clone, Default)]
pub struct Watchdog(Arc<Mutex<Watched>>);

#[derive(Default)]
struct Watched {
    process: Option<(Child, io::PipeWriter)>,
    commands: HashMap<Pid, Descendants>,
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
        self.commands.values().try_for_each(|command| pipe.write_all(format!("{command}\n").as_bytes()))?;
        Ok((process, pipe))
    }
}

impl Watchdog {
    /// Starts a command in a process group of its own, and has it watched.
    pub fn spawn(&self, command: &mut Command) -> io::Result<(Child, Descendants)> {
        let (mut watched, mark) = (self.0.lock(), Uuid::new_v4().to_string());
        let pipe = watched.pipe()?;
        let child = command.process_group(0).env(MARK_VARIABLE, &mark).kill_on_drop(true).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let descendants =
            Descendants::of(leader.ok_or_else(|| io::Error::other("it has no process id"))?, mark);
        pipe.write_all(format!("{descendants}\n").as_bytes())?;
        watched.commands.insert(descendants.leader, descendants.clone());
        Ok((child, descendants))
    }

    pub fn release(&self, leader: Pid) {
        let mut watched = self.0.lock();
        watched.commands.remove(&leader);
        if let Some((_, pipe)) = &mut watched.process {
            // If it has died, the next one is told of the remaining commands only.
            let _ = pipe.write_all(format!("-{}\n", leader.as_raw_pid()).as_bytes());
        }
    }
}
