//! A queue's command, as the configuration describes it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

pub struct Spec {
    pub program: String,
    pub arguments: Vec<String>,
    /// Where it runs.
    pub folder: PathBuf,
    /// The variables that it gets besides the server's.
    pub variables: BTreeMap<String, String>,
    pub wants_terminal: bool,
    /// The exit codes after which there is no retry.
    pub give_up_on: Vec<u16>,
}

impl Spec {
    /// Looked up for each job, so that a program which is installed later needs no restart.
    pub fn find(&self) -> Result<PathBuf, String> {
        let (program, folder) = (&self.program, self.folder.display());
        if !self.folder.is_dir() {
            return Err(format!("Cannot start {program}: its workdir {folder} is no folder"));
        }
        let path = self.variables.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
        which::which_in(program, path, &self.folder).map_err(|_| {
            let place = if program.contains('/') { format!("from {folder}") } else { "on PATH".to_owned() };
            let is_for_a_shell = program.starts_with('~') || program.contains([' ', '$']);
            let hint = if is_for_a_shell { " (no shell splits or expands a command)" } else { "" };
            format!("Cannot start {program}: no executable file of that name was found {place}{hint}")
        })
    }
}
