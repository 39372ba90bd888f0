//! What an alert looks for.

use std::time::Duration;

use jobdeck::Jobdeck;
use jobdeck_model::{Period, QueueOverview, Result, StatusFilter, words};

use crate::history;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    /// Fires if at least `min_attempts` attempts ended within `window`, and at least `share` of them failed.
    FailureRate {
        share: f64,
        window: Duration,
        min_attempts: u64,
    },
    BacklogAge(Duration),
    NoWorker,
}

pub struct Finding {
    pub holds: bool,
    /// The measured value: a share, a number of seconds or a count of workers, depending on the rule.
    pub value: f64,
    /// The finding in words, written to follow the queue's name in a sentence.
    pub words: String,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::FailureRate { .. } => "failure_rate",
            Self::BacklogAge(_) => "backlog_age",
            Self::NoWorker => "no_worker",
        }
    }

    /// The list and search that show the jobs concerned.
    pub fn view(self) -> (StatusFilter, &'static str) {
        match self {
            Self::FailureRate { .. } => (StatusFilter::All, "is:failing"),
            _ => (StatusFilter::Ready, ""),
        }
    }

    pub async fn check(self, client: &Jobdeck, queue: &QueueOverview) -> Result<Finding> {
        let (now, ready) = (client.now(), words::counted(queue.summary.counts.ready, "job"));
        Ok(match self {
            Self::FailureRate { share, window, min_attempts } => {
                let history =
                    history::read(&client.existing_queue(&queue.summary.name).await?, Period::TenMinutes)
                        .await?;
                let recent = history.points.iter().filter(|point| point.date + window >= now);
                let (failed, all) = recent.fold((0, 0), |(failed, all), point| {
                    (failed + point.failed, all + point.failed + point.completed)
                });
                let value = failed as f64 / all.max(1) as f64;
                let words = format!(
                    "failed {} of {} in the last {}",
                    words::number(failed),
                    words::counted(all, "attempt"),
                    words::exact_duration(window)
                );
                Finding { holds: all >= min_attempts && value >= share, value, words }
            }
            Self::BacklogAge(limit) => {
                let age = queue.oldest_ready.map(|due| now - due).unwrap_or_default();
                let oldest = queue
                    .oldest_ready
                    .map(|_| format!(", the oldest for {}", words::span(age.num_milliseconds())));
                let words = format!("has {ready} ready{}", oldest.unwrap_or_default());
                Finding {
                    holds: age.to_std().is_ok_and(|age| age > limit),
                    value: age.as_seconds_f64(),
                    words,
                }
            }
            Self::NoWorker => {
                let holds = queue.workers == 0 && !queue.node.may_have_worker(&queue.summary.counts);
                let words =
                    format!("has {}, and {ready} ready", if holds { "no worker" } else { "a worker" });
                Finding { holds, value: queue.workers as f64, words }
            }
        })
    }
}
