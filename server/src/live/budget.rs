//! How much all event streams together may send, so that their readers cannot slow the workers.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

const KIB_PER_SECOND: NonZeroU32 = NonZeroU32::new(32 * 1024).unwrap();

pub struct Budget(DefaultDirectRateLimiter);

impl Default for Budget {
    fn default() -> Self {
        Self(RateLimiter::direct(Quota::per_second(KIB_PER_SECOND)))
    }
}

impl Budget {
    /// A frame of more than a second's worth costs a second's, or it could never be sent.
    pub fn take(&self, bytes: usize) -> bool {
        let kib = NonZeroU32::new(bytes.div_ceil(1024).min(KIB_PER_SECOND.get() as usize) as u32);
        kib.is_none_or(|kib| self.0.check_n(kib).is_ok_and(|allowed| allowed.is_ok()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_let_through_and_then_paid_for() {
        let budget = Budget::default();
        assert!(budget.take(usize::MAX));
        assert!((0..100).any(|_| !budget.take(usize::MAX)));
        while !budget.take(1) {
            std::thread::yield_now();
        }
    }
}
