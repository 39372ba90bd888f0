//! Looks at every blocked job of a queue in turn, to make up for whatever the resolver was never told of.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Result, Status};
use jobdeck_store::Span;
use tokio::time::Instant;

use super::resolver::Resolver;
use crate::context::QueueContext;
use crate::reader::Reader;

/// Passes are this many times as far apart as they are long, though never further than the heartbeat limit.
const REST_PER_WORK: u32 = 20;

#[derive(Default)]
pub(crate) struct Sweep {
    /// What is left of the pass that is under way.
    rest: Option<Span>,
    began: Option<Instant>,
    worked: Duration,
    has_found_any: bool,
}

impl Sweep {
    /// Whether the last pass found the queue to have no blocked job.
    pub(crate) fn is_idle(&self) -> bool {
        self.rest.is_none() && !self.has_found_any
    }

    /// Goes on for about `time`, unless the next pass is not yet due.
    pub(crate) async fn go_on(&mut self, queue: &QueueContext, time: Duration) -> Result<()> {
        if self.rest.is_none() {
            let period = (self.worked * REST_PER_WORK).min(queue.connection().options.heartbeat_limit);
            if self.has_found_any && self.began.is_some_and(|began| began.elapsed() < period) {
                return Ok(());
            }
            *self = Self {
                rest: Some(Span::whole(Some(Status::Blocked))),
                began: Some(Instant::now()),
                ..Self::default()
            };
        }
        let began = Instant::now();
        while let Some(span) = self.rest.as_mut().filter(|_| began.elapsed() < time) {
            let Some(page) = (Reader { queue }).next_page(span).await? else {
                self.rest = None;
                break;
            };
            self.has_found_any = true;
            let mut resolver = Resolver::new(queue);
            page.into_iter().for_each(|job| resolver.check(Arc::new(job.state)));
            resolver.run().await?;
        }
        self.worked += began.elapsed();
        Ok(())
    }
}
