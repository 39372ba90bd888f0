//! The server's time, carried forward by this host's monotonic clock. The host's own date plays no part.

use std::time::Instant;

use jobdeck_model::{Time, time};
use parking_lot::Mutex;

/// A reading that is behind by less than this was only slow to arrive.
const SLOWEST_READING_MS: i64 = 1000;

/// A reading is taken as of its arrival, so the clock may lag the server by a network trip but never leads it.
#[derive(Default)]
pub(super) struct Clock(Mutex<Option<(Instant, i64)>>);

impl Clock {
    pub(super) fn now(&self) -> Time {
        time::from_ms(self.0.lock().map_or(0, |(read, ms)| ms + time::ms(read.elapsed())))
    }

    pub(super) fn set(&self, server_ms: i64) {
        let behind = self.now().timestamp_millis() - server_ms;
        if !(0..SLOWEST_READING_MS).contains(&behind) {
            *self.0.lock() = Some((Instant::now(), server_ms));
        }
    }
}
