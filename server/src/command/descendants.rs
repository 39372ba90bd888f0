//! Finds every process that a command has started.
//!
//! Most stay in the command's process group, but `timeout`, `setsid` and shells with job control make groups of their
//! own. On Linux those are found in `/proc`: by a variable that they inherit, or else by their parent. Other systems
//! have no `/proc`, so there only the group is reached.

use std::collections::HashSet;
use std::{fmt, fs};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

/// Its value is different for each attempt.
pub const MARK_VARIABLE: &str = "JOBDECK_ATTEMPT_ID";

const KILL_ROUNDS: usize = 3;

/// What `/proc/PID/stat` says of a process.
#[derive(Debug, Clone, Copy)]
struct Process {
    id: i32,
    parent: i32,
    group: i32,
    /// In clock ticks since boot. With the id, it names the process even after the id has been used again.
    started: u64,
    is_zombie: bool,
}

impl Process {
    fn read(id: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The program's name comes before this, and may hold any character.
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let fields: Vec<&str> = fields.split_whitespace().collect();
        Some(Self {
            id,
            is_zombie: *fields.first()? == "Z",
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?))
    }

    fn has_variable(&self, assignment: &str) -> bool {
        let variables = fs::read(format!("/proc/{}/environ", self.id)).unwrap_or_default();
        variables.split(|byte| *byte == 0).any(|variable| variable == assignment.as_bytes())
    }
}

/// A command, which leads a process group, and all that it has started.
#[derive(Debug, Clone)]
pub struct Descendants {
    pub leader: Pid,
    /// No descendant is older than this.
    started: u64,
    mark: String,
    /// Those outside the group, by id and start. They are remembered, since a parent may end before its child.
    strays: HashSet<(i32, u64)>,
}

impl Descendants {
    /// The leader must not have been waited for yet. `mark` is its [`MARK_VARIABLE`].
    pub fn of(leader: Pid, mark: String) -> Self {
        let started = Process::read(leader.as_raw_pid()).map_or(0, |process| process.started);
        Self { leader, started, mark, strays: HashSet::new() }
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        Some(Self {
            leader: Pid::from_raw(words.next()?.parse().ok()?)?,
            started: words.next()?.parse().ok()?,
            mark: words.next()?.to_owned(),
            strays: HashSet::new(),
        })
    }

    /// Whether any is left. It reads a file for each process on the machine.
    pub fn look(&mut self) -> bool {
        let (group, assignment) = (self.leader.as_raw_pid(), format!("{MARK_VARIABLE}={}", self.mark));
        let (mut own, mut others): (Vec<Process>, Vec<Process>) = Process::all()
            .filter(|process| process.started >= self.started && !process.is_zombie)
            .partition(|process| {
                process.group == group
                    || self.strays.contains(&(process.id, process.started))
                    || process.has_variable(&assignment)
            });
        let mut next = 0;
        while let Some(parent) = own.get(next).map(|process| process.id) {
            own.extend(others.extract_if(.., |process| process.parent == parent));
            next += 1;
        }
        let strays = own.iter().filter(|process| process.group != group);
        self.strays = strays.map(|process| (process.id, process.started)).collect();
        !self.strays.is_empty() || test_kill_process_group(self.leader).is_ok()
    }

    /// Signals the processes that the last [`look`](Self::look) found. Any of them may have ended since.
    pub fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.leader, signal);
        for stray in self.strays.iter().filter_map(|(id, _)| Pid::from_raw(*id)) {
            let _ = kill_process(stray, signal);
        }
    }

    /// It looks again for those that were started just before the signal, but does not wait for any to be gone.
    pub fn kill(&mut self) {
        for _ in 0..KILL_ROUNDS {
            if self.look() {
                self.signal(Signal::KILL);
            }
            if self.strays.is_empty() {
                return;
            }
        }
    }
}

impl fmt::Display for Descendants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.leader.as_raw_pid(), self.started, self.mark)
    }
}
