//! Adds three jobs, runs them, and prints what happens.
//!
//!     cargo run --example emails [STORE_URL]

use std::time::Duration;

use jobdeck::{Attempt, BoxError, Event, Jobdeck, NewJob, Priority};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Email {
    to: String,
}

async fn send(job: Attempt<Email>) -> Result<String, BoxError> {
    job.log("connecting").await?;
    if job.payload().to.starts_with("busy") && job.state().retry_count == 0 {
        return Err("451 try again later".into());
    }
    job.progress(50.0).await?;
    Ok(format!("sent to {}", job.payload().to))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let temporary = format!("sqlite://{}", folder.path().join("jobs.db").display());
    let client = Jobdeck::connect(&std::env::args().nth(1).unwrap_or(temporary)).await?;
    let emails = client.queue("ExampleEmails").await?;
    let mut events = emails.events().await;

    let email = |to: &str| NewJob::new(&Email { to: to.to_owned() }).map(|job| job.name(to));
    let jobs = [
        email("later@example.com")?.delay(Duration::from_secs(1)),
        email("busy@example.com")?,
        email("urgent@example.com")?.priority(Priority::High),
    ];
    let mut unfinished = emails.add_all(jobs).await?.len();
    let _worker = emails.worker().concurrency(2).start(send).await?;

    while unfinished > 0
        && let Some(event) = events.next().await
    {
        if let Event::Job(what, job) = event {
            println!("{:<20} {what:?} {}", job.name, job.error.as_deref().unwrap_or_default());
            unfinished -= usize::from(job.status.is_finished());
        }
    }
    client.shutdown().await;
    Ok(())
}
