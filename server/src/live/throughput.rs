//! How many attempts ended lately, counted from the feed.

use std::collections::VecDeque;
use std::time::Instant;

use jobdeck::{Event, JobEvent};
use jobdeck_app::protocol::Card;

pub(super) struct Throughput {
    since: Instant,
    /// The last one is still under way.
    counts: VecDeque<u32>,
    current: u64,
}

impl Default for Throughput {
    fn default() -> Self {
        Self { since: Instant::now(), counts: [0].into(), current: 0 }
    }
}

impl Throughput {
    fn advance(&mut self) {
        let stretch = self.since.elapsed().as_secs() / Card::STRETCH_SECONDS;
        let passed = usize::try_from(stretch - self.current).unwrap_or(usize::MAX).min(Card::STRETCHES + 1);
        self.counts.extend(std::iter::repeat_n(0, passed));
        self.counts.drain(..self.counts.len().saturating_sub(Card::STRETCHES + 1));
        self.current = stretch;
    }

    pub(super) fn count(&mut self, events: &[Event]) {
        use JobEvent::{Completed, Failed, Terminated};
        self.advance();
        let ended =
            events.iter().filter(|event| matches!(event, Event::Job(Completed | Failed | Terminated, _)));
        if let Some(count) = self.counts.back_mut() {
            *count = count.saturating_add(ended.count() as u32);
        }
    }

    /// Without the one under way, which would always look like a drop.
    pub(super) fn stretches(&mut self) -> Vec<u32> {
        self.advance();
        self.counts.range(..self.counts.len() - 1).copied().collect()
    }
}
