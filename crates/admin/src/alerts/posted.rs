//! Keeps an alert from posting the same thing twice. What was posted is in the store, so neither a restart nor a second
//! server posts it again, and one server at a time takes the turn to post.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::TimeDelta;
use jobdeck::Jobdeck;
use jobdeck_model::{JobId, Result, Time, time};
use jobdeck_store::Keyspace;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::failure::Failure;

const POSTED: Keyspace<Posted> = Keyspace::new("alert/");
const FIRST_SEEN: Keyspace<Time> = Keyspace::new("alert-since/");
/// How long a turn lasts. A post that failed, or whose server died, is made again after this time.
const POST_AGAIN_AFTER: TimeDelta = TimeDelta::seconds(15);
/// The first part of a turn is for the post. The rest is for saving that it was made.
const ANSWER_WITHIN: TimeDelta = TimeDelta::seconds(10);
/// Failures can reach the store out of order, so the latest are remembered singly and not by one time.
const REMEMBERED_FAILURES: usize = 200;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Posted {
    is_firing: bool,
    /// When the figures behind `is_firing` were read.
    as_of: Option<Time>,
    /// The latest failures that were posted.
    failures: BTreeSet<(Time, JobId)>,
    /// Every failure up to this time counts as posted too.
    failures_through: Option<Time>,
    /// Who is posting, and until when.
    turn: Option<(Uuid, Time)>,
}

impl Posted {
    fn has(&self, failure: &Failure) -> bool {
        Some(failure.date) <= self.failures_through || self.failures.contains(&(failure.date, failure.id))
    }
}

fn key(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// When any server first had this alert. It is `now` if none has. The alert tells of nothing that is older.
pub async fn first_seen(client: &Jobdeck, alert: &str, now: Time) -> Result<Time> {
    FIRST_SEEN.of(client.kv()).update(&key(alert), |seen| Ok(*seen.get_or_insert(now))).await
}

/// One thing that one alert watches, such as a queue.
pub struct Subject<'a> {
    client: &'a Jobdeck,
    key: String,
}

impl<'a> Subject<'a> {
    pub fn new(client: &'a Jobdeck, alert: &str, name: &str) -> Self {
        Self { client, key: key(&format!("{name}/{alert}")) }
    }

    /// Takes the turn to post that the alert fires or has cleared, going by figures that were read at `as_of`. Returns
    /// `None` if this state or a newer one is already posted, or another server is posting.
    pub async fn turn_to_change(&self, is_firing: bool, as_of: Time) -> Result<Option<Turn<'_>>> {
        let is_news = |posted: &Posted| posted.is_firing != is_firing && posted.as_of <= Some(as_of);
        self.take_turn(is_news, News::State { is_firing, as_of }).await
    }

    /// Drops the failures that are already posted, and takes the turn to post the rest. Returns `None` if there are
    /// none, or another server is posting.
    pub async fn turn_to_tell(&self, failures: &mut Vec<Failure>) -> Result<Option<Turn<'_>>> {
        let posted = POSTED.of(self.client.kv()).get(&self.key).await?.unwrap_or_default();
        failures.retain(|failure| !posted.has(failure));
        let is_news =
            |posted: &Posted| !failures.is_empty() && !failures.iter().any(|failure| posted.has(failure));
        let news = News::Failures(failures.iter().map(|failure| (failure.date, failure.id)).collect());
        self.take_turn(is_news, news).await
    }

    async fn take_turn(&self, is_news: impl Fn(&Posted) -> bool, news: News) -> Result<Option<Turn<'_>>> {
        let own = Uuid::new_v4();
        let take = |posted: &mut Option<Posted>| {
            let (posted, now) = (posted.get_or_insert_default(), self.client.now());
            if is_news(posted) && posted.turn.is_none_or(|(_, until)| until < now) {
                posted.turn = Some((own, now + POST_AGAIN_AFTER));
            }
            Ok(posted.turn.filter(|(poster, _)| *poster == own))
        };
        let taken = POSTED.of(self.client.kv()).update(&self.key, take).await?;
        Ok(taken.map(|(id, until)| Turn { subject: self, id, until, news }))
    }
}

enum News {
    State { is_firing: bool, as_of: Time },
    Failures(Vec<(Time, JobId)>),
}

/// This server's turn to post.
pub struct Turn<'a> {
    subject: &'a Subject<'a>,
    id: Uuid,
    until: Time,
    news: News,
}

impl Turn<'_> {
    /// How long the post may still take. Any longer, and it could arrive after another server's newer one.
    pub fn time_left(&self) -> Duration {
        time::between(self.subject.client.now(), self.until - POST_AGAIN_AFTER + ANSWER_WITHIN)
    }

    /// Saves what was posted and ends the turn. Call it only once the receiver has accepted the post.
    pub async fn finish(self) -> Result<()> {
        let save = |posted: &mut Option<Posted>| {
            let posted = posted.get_or_insert_default();
            let is_still_own = posted.turn.take_if(|(poster, _)| *poster == self.id).is_some();
            match self.news {
                // Whoever took the turn over knows a newer state.
                News::State { .. } if !is_still_own => {}
                News::State { is_firing, as_of } => {
                    (posted.is_firing, posted.as_of) = (is_firing, Some(as_of))
                }
                News::Failures(ref failures) => posted.failures.extend(failures),
            }
            while posted.failures.len() > REMEMBERED_FAILURES {
                let oldest = posted.failures.pop_first().map(|(date, _)| date);
                posted.failures_through = posted.failures_through.max(oldest);
            }
            Ok(())
        };
        POSTED.of(self.subject.client.kv()).update(&self.subject.key, save).await
    }
}
