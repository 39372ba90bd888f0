//! Signed POSTs, and the handler that makes one for each attempt.

mod signing;

use std::error::Error as StdError;
use std::time::Duration;

use chrono::Utc;
use jobdeck::{
    Attempt, BoxError, Failure, Inputs, JobState, Json, Level, LogLine, Snooze, Traceparent, input, limits,
};
use reqwest::{Client, Response, StatusCode, header};
use serde::Serialize;
use url::Url;
use uuid::Uuid;

use self::signing::Secret;
use crate::outbound;

/// Some services send a Unix time in `Retry-After`, which as a wait would be decades.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
/// An error quotes this many characters of a failure's body.
const ERROR_CHARS: usize = 200;
const SNOOZE: &str = "snooze";

#[derive(Clone)]
pub struct Webhook {
    client: Client,
    url: Url,
    secret: Option<Secret>,
    give_up_on: Vec<u16>,
}

#[derive(Serialize)]
struct Delivery<'a> {
    #[serde(flatten)]
    job: &'a JobState,
    payload: &'a Json,
    #[serde(skip_serializing_if = "Inputs::is_empty")]
    inputs: Inputs,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkpoint: Option<Json>,
}

impl Webhook {
    pub fn new(url: Url, secret: Option<String>) -> reqwest::Result<Self> {
        Ok(Self {
            client: outbound::client_for(&url)?,
            url,
            secret: secret.map(Secret::new),
            give_up_on: Vec::new(),
        })
    }

    /// After an answer with one of these statuses there is no retry.
    pub fn giving_up_on(self, give_up_on: Vec<u16>) -> Self {
        Self { give_up_on, ..self }
    }

    /// Posts a new message, outside any trace.
    pub async fn post(&self, body: &impl Serialize) -> Result<Response, BoxError> {
        self.send(Uuid::new_v4(), None, body).await
    }

    async fn send(
        &self,
        message: Uuid,
        context: Option<Traceparent>,
        body: &impl Serialize,
    ) -> Result<Response, BoxError> {
        let body = serde_json::to_string(body)?;
        let mut headers = signing::headers(self.secret.as_ref(), message, Utc::now().timestamp(), &body)?;
        headers.extend(context.map(|context| ("traceparent", context.to_string())));
        let request = self.client.post(self.url.clone()).header(header::CONTENT_TYPE, "application/json");
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        request.body(body).send().await.map_err(|error| self.no_answer(error))
    }

    /// Names the host alone: the rest of a webhook's address is often a secret.
    fn no_answer(&self, error: reqwest::Error) -> BoxError {
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn StdError), |&error| error.source()).last();
        let (origin, cause) =
            (self.url.origin().ascii_serialization(), root.map(ToString::to_string).unwrap_or_default());
        format!("The webhook at {origin} did not answer: {cause}").into()
    }

    /// A cancel or the job's timeout drops this, which closes the connection.
    pub async fn run(self, job: Attempt<Json>) -> Result<Json, BoxError> {
        let (inputs, checkpoint) = (job.inputs().await?, job.checkpoint());
        let delivery = Delivery { job: job.state(), payload: job.payload(), inputs, checkpoint };
        let response = self.send(signing::message_id(job.state()), job.traceparent(), &delivery).await?;
        let (status, wait, outcome) = (response.status(), retry_after(&response), asked_outcome(&response));
        // The head decides the outcome, whatever becomes of the body.
        let body = read_body(response).await;
        let text = body.as_deref().unwrap_or_default().trim();
        if outcome.is_some() || !status.is_success() {
            if wait.is_some_and(|wait| wait > LONGEST_RETRY_AFTER) {
                let warning = "Retry-After asks for more than the limit of a day, so the retry waits one day";
                job.log(LogLine::new(Level::Warning, warning)).await?;
            }
            let (failure, wait) = (failure(status, text), wait.map(|wait| wait.min(LONGEST_RETRY_AFTER)));
            return Err(match (outcome.transpose()?, wait) {
                (Some(SNOOZE), Some(wait)) => Snooze::new(wait).into(),
                (Some(SNOOZE), None) => {
                    "Jobdeck-Outcome: snooze needs a Retry-After of seconds or a date".into()
                }
                (Some(_), _) => failure.without_retry().into(),
                _ if self.give_up_on.contains(&status.as_u16()) => failure.without_retry().into(),
                _ => wait.into_iter().fold(failure, Failure::retry_after).into(),
            });
        }
        let result = Json::parse(text).or_else(|_| Json::new(&Some(text).filter(|text| !text.is_empty())));
        let result = match body {
            Ok(_) => result
                .and_then(|result| job.check_result(&result).map(|()| result))
                .map_err(|error| error.to_string()),
            Err(_) => Err("it was cut short".to_owned()),
        };
        match result {
            Ok(result) => Ok(result),
            // The work is done, and a failure would have it done again.
            Err(error) => {
                job.log(LogLine::new(Level::Warning, format!("The webhook's answer was not kept: {error}")))
                    .await?;
                Ok(Json::default())
            }
        }
    }
}

fn failure(status: StatusCode, body: &str) -> Failure {
    let said: String =
        body.split_whitespace().flat_map(|word| [" ", word]).flat_map(str::chars).take(ERROR_CHARS).collect();
    let more = match status.is_redirection() {
        true => ", and redirects are not followed".to_owned(),
        false if said.is_empty() => said,
        false => format!(":{said}"),
    };
    Failure::new(format!("The webhook answered {status}{more}"), body)
}

/// Reads `Jobdeck-Outcome`, which holds whatever the status.
fn asked_outcome(response: &Response) -> Option<jobdeck::Result<&'static str>> {
    let text = String::from_utf8_lossy(response.headers().get("Jobdeck-Outcome")?.as_bytes());
    Some(input::choice(&text, &["give-up", SNOOZE]).map_err(|error| error.within("Jobdeck-Outcome")))
}

/// Stops once it is too large to keep.
async fn read_body(mut response: Response) -> reqwest::Result<String> {
    let mut body: Vec<u8> = Vec::new();
    while body.len() <= limits::JSON_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

/// Reads `Retry-After`, which holds seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || Some((input::date(text).ok()? - Utc::now()).to_std().unwrap_or_default());
    text.parse().ok().map(Duration::from_secs).or_else(until)
}
