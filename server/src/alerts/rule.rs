//! What an alert looks for.

use std::time::Duration;

use jobdeck::console::{Period, words};
use jobdeck::{Jobdeck, Result, StatusFilter};
use jobdeck_app::protocol::Card;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    /// Of the attempts that ended within `window`, if there were `min_attempts`.
    FailureRate {
        share: f64,
        window: Duration,
        min_attempts: u64,
    },
    BacklogAge(Duration),
    NoWorker,
}

pub(super) struct Finding {
    pub holds: bool,
    /// A share, seconds, or a count of workers.
    pub value: f64,
    /// What follows the queue's name in a sentence.
    pub words: String,
}

impl Rule {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::FailureRate { .. } => "failure_rate",
            Self::BacklogAge(_) => "backlog_age",
            Self::NoWorker => "no_worker",
        }
    }

    /// The list and search that show the jobs concerned.
    pub(super) fn view(self) -> (StatusFilter, &'static str) {
        match self {
            Self::FailureRate { .. } => (StatusFilter::All, "is:failing"),
            _ => (StatusFilter::Ready, ""),
        }
    }

    pub(super) async fn check(self, deck: &Jobdeck, card: &Card) -> Result<Finding> {
        let (now, ready) = (deck.now(), words::counted(card.summary.counts.ready, "job"));
        Ok(match self {
            Self::FailureRate { share, window, min_attempts } => {
                let history =
                    deck.existing_queue(&card.summary.name).await?.history(Period::TenMinutes).await?;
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
                let age = card.oldest_ready.map(|due| now - due).unwrap_or_default();
                let oldest = card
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
                // Node's workers have no heartbeat, so only jobs that they leave waiting show that they are gone.
                let counts = card.summary.counts;
                let may_have_node = card.node_last_seen.is_some() && (counts.active > 0 || counts.ready == 0);
                let holds = card.workers == 0 && !may_have_node;
                let words =
                    format!("has {}, and {ready} ready", if holds { "no worker" } else { "a worker" });
                Finding { holds, value: card.workers as f64, words }
            }
        })
    }
}
