//! The demo's handlers. They take any payload, and pause between steps so that there is something to watch.

use std::time::Duration;

use jobdeck::{Attempt, BoxError, Failure, Jobdeck, Level, LogLine};
use serde_json::{Value, json};

pub(super) type Job = Attempt<Value>;
pub(super) type Returned = Result<Value, BoxError>;

pub(super) async fn step(job: &Job, done: usize, of: usize, pause_ms: u64) -> jobdeck::Result<()> {
    job.progress(100.0 * done as f64 / of as f64).await?;
    tokio::time::sleep(Duration::from_millis(fastrand::u64(pause_ms / 2..=pause_ms * 3 / 2))).await;
    Ok(())
}

pub(super) fn number(job: &Job, key: &str, default: f64) -> f64 {
    job.payload()[key].as_f64().unwrap_or(default)
}

/// Composes a message and hands it to a pretend relay, which is often busy. Nothing is sent.
pub async fn send_email(job: Job) -> Returned {
    let to = job.payload()["to"].as_str().unwrap_or("visitor@example.com");
    let subject = job.payload()["template"].as_str().unwrap_or("Hello");
    let Some((_, domain)) = to.split_once('@') else {
        return Err(format!("553 {to} is not an email address").into());
    };
    let message = format!(
        "To: {to}\r\nSubject: {subject}\r\nMessage-ID: <{}@{domain}>\r\n\r\n{:#}\r\n",
        job.id(),
        job.payload()
    );
    job.log(format!("Composed “{subject}”, {} bytes", message.len())).await?;
    step(&job, 1, 3, 600).await?;
    job.log(format!("Connecting to the pretend relay for {domain}")).await?;
    step(&job, 2, 3, 900).await?;
    if fastrand::u8(..4) == 0 {
        let talk = format!(
            "> MAIL FROM:<demo@example.com>\n< 250 OK\n> RCPT TO:<{to}>\n< 451 4.3.2 The relay is busy"
        );
        return Err(Failure::new("451 The relay is busy; try again later", talk).into());
    }
    Ok(json!({"accepted": [to], "bytes": message.len()}))
}

/// Measures how much of a view lies in the Mandelbrot set.
pub async fn draw_fractal(job: Job) -> Returned {
    const BANDS: usize = 40;
    const DEPTH: usize = 200;
    let (x, y, width) = (number(&job, "x", -0.5), number(&job, "y", 0.0), 3.0 / number(&job, "zoom", 1.0));
    let size = number(&job, "size", 240.0).clamp(BANDS as f64, 1000.0) as usize;
    let is_inside = |pixel: &usize| {
        let place = |at: usize| (at as f64 / size as f64 - 0.5) * width;
        let c = (x + place(pixel % size), y + place(pixel / size));
        let orbit = std::iter::successors(Some((0.0, 0.0)), |(a, b): &(f64, f64)| {
            Some((a * a - b * b + c.0, 2.0 * a * b + c.1))
        });
        orbit.take(DEPTH).all(|(a, b)| a * a + b * b <= 4.0)
    };
    job.log(format!("Drawing {size} × {size} pixels around {x}, {y}")).await?;
    let (pixels, mut inside) = (size * size, 0);
    for band in 1..=BANDS {
        inside += ((band - 1) * pixels / BANDS..band * pixels / BANDS).filter(is_inside).count();
        if band % 8 == 0 {
            job.log(format!("{} rows drawn, {inside} pixels inside the set", band * size / BANDS)).await?;
        }
        step(&job, band, BANDS, 230).await?;
    }
    Ok(json!({"pixels": pixels, "inside": inside}))
}

/// A sieve, one segment at a time.
pub async fn count_primes(job: Job) -> Returned {
    const SEGMENTS: usize = 20;
    const LARGEST: f64 = 50_000_000.0;
    let asked = number(&job, "below", 1_000_000.0);
    if asked > LARGEST {
        job.log(LogLine::new(Level::Warning, format!("The demo stops at {LARGEST}"))).await?;
    }
    let below = asked.clamp(2.0, LARGEST) as usize;
    let (mut count, mut largest) = (0, None);
    for segment in 1..=SEGMENTS {
        let (from, to) = (((segment - 1) * below / SEGMENTS).max(2), (segment * below / SEGMENTS).max(2));
        let mut is_prime = vec![true; to - from];
        for factor in 2..=to.isqrt() {
            (from.next_multiple_of(factor).max(factor * factor)..to)
                .step_by(factor)
                .for_each(|n| is_prime[n - from] = false);
        }
        count += is_prime.iter().filter(|prime| **prime).count();
        largest = is_prime.iter().rposition(|prime| *prime).map(|at| from + at).or(largest);
        if segment % 2 == 0 {
            job.log(format!("{count} primes below {to}")).await?;
        }
        step(&job, segment, SEGMENTS, 400).await?;
    }
    Ok(json!({"primes": count, "largest": largest}))
}

/// Pretends to copy one of a customer's records.
pub async fn sync_record(job: Job) -> Returned {
    step(&job, 1, 2, 900).await?;
    Ok(json!({"synced": job.payload()["record"]}))
}

/// Reads a queue's counts. It fails if there is no such queue.
pub async fn report(client: Jobdeck, job: Job) -> Returned {
    let name = job.payload()["queue"].as_str().unwrap_or(super::EMAILS);
    job.log(format!("Counting the jobs in {name}")).await?;
    step(&job, 1, 2, 800).await?;
    Ok(json!(client.existing_queue(name).await?.summary().await?.counts))
}

/// For a visitor's own queue: describes the payload.
pub async fn inspect(job: Job) -> Returned {
    let text = format!("{:#}", job.payload());
    let shown: Vec<&str> = text.lines().take(10).collect();
    for (done, line) in (1..).zip(&shown) {
        job.log(format!("Read {}", line.trim())).await?;
        step(&job, done, shown.len() + 1, 3000 / shown.len() as u64).await?;
    }
    Ok(json!({"lines": text.lines().count(), "bytes": job.payload().to_string().len()}))
}
