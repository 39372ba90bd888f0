//! Options that a whole connection has for its queues, as a configuration file gives them.
//!
//! A preset is applied whenever its queue is opened or created. So it also reaches a queue that is first named by an
//! add, or that comes back after it was dropped.

use std::collections::BTreeMap;

use jobdeck_model::queue_settings::Origin;
use jobdeck_model::{QueueName, QueueOptions};

/// The options for every queue of a store.
#[derive(Debug, Default)]
pub struct Presets {
    /// For the queues that have options of their own.
    pub named: BTreeMap<QueueName, QueueOptions>,
    /// For all the rest.
    pub others: QueueOptions,
}

impl Presets {
    pub(crate) fn of(&self, queue: &QueueName) -> (&QueueOptions, Origin) {
        self.named.get(queue).map_or((&self.others, Origin::Defaults), |options| (options, Origin::Own))
    }
}
