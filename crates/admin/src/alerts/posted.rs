//! Keeps a change of an alert from being posted twice. What was last posted is in the store, so neither a restart nor a
//! second server posts it again, and one server at a time takes the turn to post.

use chrono::{DateTime, TimeDelta, Utc};
use jobdeck::Jobdeck;
use jobdeck_model::{QueueName, Result};
use jobdeck_store::{Keyspace, Values};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

const POSTED: Keyspace<Posted> = Keyspace::new("alert/");
/// How long a turn lasts. A post that failed, or whose server died, is made again after this time.
const POST_AGAIN_AFTER: TimeDelta = TimeDelta::seconds(15);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Posted {
    is_firing: bool,
    /// Who is posting a change, and until when.
    turn: Option<(Uuid, DateTime<Utc>)>,
}

/// This server's turn to post that an alert fires or has cleared.
pub struct Posting<'a> {
    posted: Values<'a, Posted>,
    name: String,
    is_firing: bool,
}

impl<'a> Posting<'a> {
    /// Takes the turn to post. Returns `None` if this state is already posted, or another server is posting it.
    pub async fn take_turn(
        client: &'a Jobdeck,
        alert: &str,
        queue: &QueueName,
        is_firing: bool,
    ) -> Result<Option<Self>> {
        let (posted, own) = (POSTED.of(client.kv()), Uuid::new_v4());
        let name = hex::encode(Sha256::digest(format!("{queue}/{alert}")));
        let take = |posted: &mut Option<Posted>| {
            let posted = posted.get_or_insert_default();
            if posted.is_firing != is_firing && posted.turn.is_none_or(|(_, until)| until < client.now()) {
                posted.turn = Some((own, client.now() + POST_AGAIN_AFTER));
            }
            Ok(posted.turn.is_some_and(|(poster, _)| poster == own))
        };
        Ok(posted.update(&name, take).await?.then_some(Self { posted, name, is_firing }))
    }

    /// Saves the posted state and ends the turn. Call it only once the receiver has accepted the post.
    pub async fn finish(self) -> Result<()> {
        self.posted.put(&self.name, &Posted { is_firing: self.is_firing, turn: None }).await
    }
}
