//! Posts to a webhook when a rule starts to hold, and when it stops.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use jobdeck::internals::keep_alive;
use jobdeck::{ErrorKind, Jobdeck, QueueName};
use jobdeck_admin::alerts::{Finding, Posting, Rule};
use jobdeck_app::paths;
use serde_json::json;

use crate::config::{AlertConfig, Config};
use crate::live::Hub;
use crate::webhook::Webhook;

const LOOK_EVERY: Duration = Duration::from_secs(2);
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

pub struct Alert {
    name: String,
    config: AlertConfig,
    rule: Rule,
    webhook: Webhook,
    /// The server's address up to the base path.
    origin: String,
}

impl Alert {
    pub fn all(config: &Config, origin: &str) -> Result<Vec<Self>> {
        let alert = |(name, alert): (&String, &AlertConfig)| {
            let webhook = Webhook::new(alert.webhook.0.clone(), config.webhook_secret())?;
            Ok(Self {
                name: name.clone(),
                config: alert.clone(),
                rule: alert.rule()?,
                webhook,
                origin: origin.to_owned(),
            })
        };
        config.alerts.iter().map(alert).collect()
    }

    /// Runs until it is dropped.
    pub async fn watch(self, client: Jobdeck, hub: Arc<Hub>) {
        keep_alive("an alert", || self.keep_looking(&client, &hub)).await;
    }

    async fn keep_looking(&self, client: &Jobdeck, hub: &Hub) {
        let mut holding_since: HashMap<QueueName, Instant> = HashMap::new();
        if let Some(queue) = &self.config.queue
            && client.existing_queue(queue).await.is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            tracing::warn!(alert = self.name, "there is no queue {queue} yet, so this alert watches nothing");
        }
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let board = hub.fresh_board().await;
            let is_watched = |name: &QueueName| self.config.queue.as_ref().is_none_or(|only| only == name);
            for card in
                board.queues.iter().filter(|card| board.outage.is_none() && is_watched(&card.summary.name))
            {
                let queue = &card.summary.name;
                let checked = async {
                    let finding = self.rule.check(client, card).await?;
                    if !finding.holds {
                        holding_since.remove(queue);
                    } else if holding_since.entry(queue.clone()).or_insert_with(Instant::now).elapsed()
                        < self.config.patience()
                    {
                        return Ok(());
                    }
                    self.tell(client, queue, finding).await
                };
                if let Err(error) = checked.await {
                    tracing::warn!(alert = self.name, %queue, "{error:#}");
                }
            }
        }
    }

    async fn tell(&self, client: &Jobdeck, queue: &QueueName, finding: Finding) -> Result<()> {
        let Some(posting) = Posting::take_turn(client, &self.name, queue, finding.holds).await? else {
            return Ok(());
        };
        let state = if finding.holds { "firing" } else { "cleared" };
        let (filter, search) = self.rule.view();
        let url = format!("{}{}", self.origin, paths::page(queue, filter, search, None));
        let text = format!("[{state}] {}: {queue} {}. {url}", self.name, finding.words);
        // Slack shows `text`, and Discord `content`.
        let body = json!({
            "alert": self.name, "state": state, "queue": queue, "rule": self.rule.name(),
            "value": finding.value, "date": client.now(), "text": text, "content": text, "url": url,
        });
        let answer = tokio::time::timeout(ANSWER_WITHIN, self.webhook.post(&body)).await;
        let status = answer
            .context("the alert's webhook did not answer in time")?
            .map_err(|error| anyhow!(error))?
            .status();
        ensure!(status.is_success(), "the alert's webhook answered {status}");
        tracing::info!("{text}");
        Ok(posting.finish().await?)
    }
}
