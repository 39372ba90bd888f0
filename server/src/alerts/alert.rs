//! One alert, and its posts.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use jobdeck::{Jobdeck, QueueName};
use jobdeck_admin::alerts::{Subject, Turn, first_seen};
use jobdeck_model::{Time, time};
use serde_json::{Value, json};

use crate::config::{AlertConfig, Config, Trigger};
use crate::webhook::Webhook;

pub(super) const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Alert {
    pub(super) name: String,
    pub(super) config: AlertConfig,
    pub(super) trigger: Trigger,
    secret: Option<String>,
    webhook: Webhook,
    /// The server's address up to the base path.
    origin: String,
    read_at: Instant,
}

/// What a post says.
pub(super) struct Message {
    pub(super) is_firing: bool,
    pub(super) queue: QueueName,
    pub(super) value: f64,
    /// A sentence without its full stop.
    pub(super) words: String,
    /// The page that shows it.
    pub(super) path: String,
    /// The fields that only this rule's posts have.
    pub(super) more: Vec<(&'static str, Value)>,
}

/// Since when the rule has held for each subject.
pub(super) type Holding = HashMap<String, Instant>;

impl Alert {
    pub fn all(config: &Config, origin: &str) -> Result<Vec<Self>> {
        let alert = |(name, alert): (&String, &AlertConfig)| {
            Ok(Self {
                name: name.clone(),
                config: alert.clone(),
                trigger: alert.trigger()?,
                secret: config.webhook_secret(),
                webhook: Webhook::new(alert.webhook.0.clone(), config.webhook_secret())?,
                origin: origin.to_owned(),
                read_at: Instant::now(),
            })
        };
        config.alerts.iter().map(alert).collect()
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (&self.name, &self.config, &self.secret) == (&other.name, &other.config, &other.secret)
    }

    pub(super) fn watches(&self, queue: &QueueName) -> bool {
        self.config.queue.as_ref().is_none_or(|only| only == queue)
    }

    /// When any server first had this alert.
    pub(super) async fn since(&self, client: &Jobdeck) -> jobdeck::Result<Time> {
        first_seen(client, &self.name, time::before(client.now(), self.read_at.elapsed())).await
    }

    /// Notes that the rule holds for `subject`, and says whether it has for as long as `for` asks.
    pub(super) fn has_held_long_enough(&self, holding: &mut Holding, subject: &str) -> bool {
        holding.entry(subject.to_owned()).or_insert_with(Instant::now).elapsed() >= self.config.patience()
    }

    /// Posts the state of `subject`, as it was read at `as_of`, if that is a change.
    pub(super) async fn post_state(
        &self,
        client: &Jobdeck,
        holding: &mut Holding,
        (subject, as_of): (&str, Time),
        message: Message,
    ) -> Result<()> {
        if !message.is_firing {
            holding.remove(subject);
        } else if !self.has_held_long_enough(holding, subject) {
            return Ok(());
        }
        let subject = Subject::new(client, &self.name, subject);
        match subject.turn_to_change(message.is_firing, as_of).await? {
            Some(turn) => self.post(client, turn, message).await,
            None => Ok(()),
        }
    }

    pub(super) async fn post(&self, client: &Jobdeck, turn: Turn<'_>, message: Message) -> Result<()> {
        let state = if message.is_firing { "firing" } else { "cleared" };
        let url = format!("{}{}", self.origin, message.path);
        let text = format!("[{state}] {}: {}. {url}", self.name, message.words);
        // Slack shows `text`, and Discord `content`.
        let mut body = json!({
            "alert": self.name, "state": state, "queue": message.queue, "rule": self.trigger.name(),
            "value": message.value, "date": client.now(), "text": text, "content": text, "url": url,
        });
        message.more.into_iter().for_each(|(key, value)| body[key] = value);
        ensure!(!turn.time_left().is_zero(), "the store was too slow for the post to be made in time");
        let answer = tokio::time::timeout(turn.time_left(), self.webhook.post(&body)).await;
        let status = answer
            .context("the alert's webhook did not answer in time")?
            .map_err(|error| anyhow!(error))?
            .status();
        ensure!(status.is_success(), "the alert's webhook answered {status}");
        tracing::info!("{text}");
        Ok(turn.finish().await?)
    }

    /// The alert looks again shortly, so an error is only logged.
    pub(super) fn log_any_error(&self, looked: Result<()>) {
        if let Err(error) = looked {
            tracing::warn!(alert = self.name, "{error:#}");
        }
    }
}
