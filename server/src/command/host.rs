//! What the commands of one process have in common.

use jobdeck::Jobdeck;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;

use super::watchdog::Watchdog;

/// The limit goes no higher, since commands inherit it, and some close every possible file when they start.
const OPEN_FILES: u64 = 65_536;
/// The most that macOS allows.
const FEWER_OPEN_FILES: u64 = 10_240;

#[derive(Clone)]
pub struct Host {
    pub(super) store: String,
    pub(super) draining: CancellationToken,
    pub(super) watchdog: Watchdog,
}

impl Host {
    pub fn new(client: &Jobdeck, draining: CancellationToken) -> std::io::Result<Self> {
        let store = client.connection().location.for_other_programs()?;
        Ok(Self { store, draining, watchdog: Watchdog::default() })
    }
}

/// Each command takes four open files and each connection one, and the usual soft limit is only 1,024.
pub fn raise_open_files_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    for wanted in [OPEN_FILES, FEWER_OPEN_FILES].map(|files| files.min(maximum.unwrap_or(files))) {
        if wanted <= current || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok()
        {
            return;
        }
    }
}
