//! How much all event streams together may send, so that their readers cannot slow the workers.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const BYTES_PER_SECOND: f64 = 32.0 * 1024.0 * 1024.0;
const BURST: Duration = Duration::from_secs(1);

/// Holds the time at which all that was taken will have been earned.
#[derive(Default)]
pub struct Budget(Mutex<Option<Instant>>);

impl Budget {
    pub fn take(&self, bytes: usize, now: Instant) -> bool {
        let mut earned_at = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let from = earned_at.map_or(now, |at| at.max(now));
        let is_left = from <= now + BURST;
        if is_left {
            *earned_at = Some(from + Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND));
        }
        is_left
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_let_through_and_then_paid_for() {
        let (budget, began) = (Budget::default(), Instant::now());
        assert!(budget.take(3 * BYTES_PER_SECOND as usize, began));
        assert!(!budget.take(1, began + BURST));
        assert!(budget.take(1, began + 2 * BURST));
    }
}
