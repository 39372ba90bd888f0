//! The headers by which a receiver checks a post: Jobdeck's own, and those of
//! [Standard Webhooks](https://www.standardwebhooks.com/).

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hmac::digest::InvalidLength;
use hmac::{Hmac, Mac};
use jobdeck::JobState;
use jobdeck_model::names;
use sha2::Sha256;
use uuid::Uuid;

/// Secrets are handed out both with and without padding.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone)]
pub struct Secret {
    text: String,
    /// The key for Standard Webhooks, unless the text has none.
    standard_key: Option<Vec<u8>>,
}

impl Secret {
    pub fn new(text: String) -> Self {
        let standard_key = match text.strip_prefix("whsec_") {
            Some(encoded) => BASE64.decode(encoded.trim()).ok().filter(|key| !key.is_empty()),
            None => Some(text.clone().into_bytes()),
        };
        if standard_key.is_none() {
            tracing::warn!(
                "a webhook_secret starts with whsec_ but the rest is not base64, so its posts have no webhook-signature"
            );
        }
        Self { text, standard_key }
    }
}

/// Names the message that an attempt delivers. Receivers drop an id that they have already handled, so it stays the same
/// for a retry or a snooze, and changes when the job is meant to run anew.
pub fn message_id(job: &JobState) -> Uuid {
    let run = job.process_count.saturating_sub(job.retry_count).saturating_sub(job.pass_backs);
    names::digest(&format!("{} {} {} {run}", job.queue, job.id, job.date_created.timestamp_millis()))
}

pub fn headers(
    secret: Option<&Secret>,
    message: Uuid,
    timestamp: i64,
    body: &str,
) -> Result<Vec<(&'static str, String)>, InvalidLength> {
    let sign = |key: &[u8], start: String| {
        let signer = Hmac::<Sha256>::new_from_slice(key)?;
        Ok(signer.chain_update(start).chain_update(body).finalize().into_bytes())
    };
    let id = format!("msg_{}", message.simple());
    let mut headers = vec![
        ("Jobdeck-Timestamp", timestamp.to_string()),
        ("webhook-timestamp", timestamp.to_string()),
        ("webhook-id", id.clone()),
    ];
    if let Some(Secret { text, standard_key }) = secret {
        let signature = sign(text.as_bytes(), format!("{timestamp}."))?;
        headers.push(("Jobdeck-Signature", format!("sha256={}", hex::encode(signature))));
        if let Some(key) = standard_key {
            let signature = sign(key, format!("{id}.{timestamp}."))?;
            headers.push(("webhook-signature", format!("v1,{}", BASE64.encode(signature))));
        }
    }
    Ok(headers)
}
