//! Runs the configured alerts, each of which watches something and posts to a webhook.

mod alert;
mod failures;
mod queues;
mod schedules;

use std::sync::Arc;

use jobdeck::internals::keep_alive;
use jobdeck::{ErrorKind, Jobdeck};
use tokio_util::task::AbortOnDropHandle;

pub use self::alert::Alert;
use self::failures::Scope;
use crate::config::Trigger;
use crate::live::Hub;

/// The alerts that are running. Dropping it stops them.
pub struct Alerts {
    client: Jobdeck,
    hub: Arc<Hub>,
    running: Vec<(Arc<Alert>, AbortOnDropHandle<()>)>,
}

impl Alerts {
    pub fn new(client: Jobdeck, hub: Arc<Hub>) -> Self {
        Self { client, hub, running: Vec::new() }
    }

    /// Runs these alerts and no others. One that has not changed goes on, so that its `for` does not start again.
    pub fn set(&mut self, mut alerts: Vec<Alert>) {
        self.running.retain(|(running, _)| alerts.iter().any(|alert| alert.is_same_as(running)));
        alerts.retain(|alert| !self.running.iter().any(|(running, _)| alert.is_same_as(running)));
        for alert in alerts.into_iter().map(Arc::new) {
            let (own, client, hub) = (alert.clone(), self.client.clone(), self.hub.clone());
            let task =
                tokio::spawn(async move { keep_alive("an alert", || watch(&own, &client, &hub)).await });
            self.running.push((alert, AbortOnDropHandle::new(task)));
        }
    }
}

async fn watch(alert: &Alert, client: &Jobdeck, hub: &Hub) {
    if let Some(queue) = &alert.config.queue
        && client.existing_queue(queue).await.is_err_and(|error| error.kind() == ErrorKind::NotFound)
    {
        tracing::warn!(alert = alert.name, "there is no queue {queue} yet, so this alert watches nothing");
    }
    match alert.trigger {
        Trigger::Queue(rule) => queues::watch(alert, rule, client, hub).await,
        Trigger::GaveUp => failures::watch(alert, Scope::Jobs, client, hub).await,
        Trigger::WorkflowFailed => failures::watch(alert, Scope::Workflows, client, hub).await,
        Trigger::NoSuccessFor(limit) => schedules::watch(alert, limit, client, hub).await,
    }
}
