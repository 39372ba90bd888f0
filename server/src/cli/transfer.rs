//! `jobdeck export` and `jobdeck import`.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use indicatif::ProgressBar;
use jobdeck::{Jobdeck, Queue, QueueName};
use jobdeck_admin::transfer::{self, Imported};
use jobdeck_model::words::{counted, number};
use serde::Serialize;

use super::output::{plain, progress_bar};
use super::records::{Record, Records};
use super::task::Filter;
use super::{Output, bad_input};

const JOBS_PER_WRITE: usize = 500;
const BYTES_PER_WRITE: usize = 2 * 1024 * 1024;
/// A file that starts with this many bad records, and no good one, is not an export.
const MOST_REFUSED_FIRST: u64 = 20;

pub async fn export(queue: &Queue, filter: &Filter, is_unredacted: bool) -> Result<()> {
    let (status, search) = filter.parts();
    let (mut lines, mut out) = (transfer::export(queue, status, search)?, BufWriter::new(std::io::stdout()));
    if is_unredacted {
        queue.context().audit("Exported jobs without redaction", None).await;
    }
    while let Some(line) = lines.try_next().await? {
        out.write_all(line.as_bytes())?;
    }
    Ok(out.flush()?)
}

#[derive(Default, Serialize)]
struct Counts {
    added: u64,
    /// Their ids were in the queue already.
    known: u64,
    refused: u64,
    /// The queue's imported jobs that stay blocked until a job that they wait for is imported too.
    #[serde(rename = "lackingPredecessor", skip_serializing_if = "Option::is_none")]
    lacking_predecessor: Option<NonZeroU64>,
}

struct Import<'a> {
    client: &'a Jobdeck,
    name: &'a QueueName,
    /// Opened by the first write, so that a file which is no export leaves no queue behind.
    queue: Option<Queue>,
    bar: ProgressBar,
    counts: Counts,
    /// Read and not yet written, with their lines.
    jobs: Vec<(u64, Imported)>,
    bytes: usize,
}

impl Import<'_> {
    fn refuse(&mut self, line: u64, cause: impl std::fmt::Display) {
        self.counts.refused += 1;
        self.bar.suspend(|| eprintln!("jobdeck: line {line}: {}", plain(&cause.to_string())));
    }

    async fn take(&mut self, Record { line, text }: Record) -> Result<()> {
        self.bytes += text.as_ref().map_or(0, String::len);
        match text.map(|text| transfer::read_record(self.client, self.name, &text)) {
            Ok(Ok(job)) => self.jobs.extend(job.map(|job| (line, job))),
            Ok(Err(error)) => self.refuse(line, error),
            Err(cause) => self.refuse(line, cause),
        }
        let has_good_one = !self.jobs.is_empty() || self.counts.added + self.counts.known > 0;
        if !has_good_one && self.counts.refused >= MOST_REFUSED_FIRST {
            return Err(bad_input(format!(
                "none of the first {MOST_REFUSED_FIRST} records can be imported, so the rest was not read"
            )));
        }
        if self.jobs.len() >= JOBS_PER_WRITE || self.bytes >= BYTES_PER_WRITE {
            self.write().await?;
        }
        Ok(())
    }

    async fn queue(&mut self) -> Result<&Queue> {
        let queue = match self.queue.take() {
            Some(queue) => queue,
            None => self.client.queue(self.name).await?,
        };
        Ok(self.queue.insert(queue))
    }

    async fn write(&mut self) -> Result<()> {
        let (lines, jobs): (Vec<u64>, Vec<Imported>) = self.jobs.drain(..).unzip();
        for (line, outcome) in lines.into_iter().zip(transfer::import(self.queue().await?, jobs).await?) {
            match outcome {
                Ok(true) => self.counts.added += 1,
                Ok(false) => self.counts.known += 1,
                Err(error) => self.refuse(line, error),
            }
        }
        self.bytes = 0;
        self.bar.set_message(format!("{} added", number(self.counts.added)));
        Ok(())
    }
}

pub async fn import(client: &Jobdeck, name: &QueueName, file: &Path, output: Output) -> Result<()> {
    let unreadable = |error: std::io::Error| bad_input(format!("cannot read {}: {error}", file.display()));
    let (source, length): (Box<dyn Read>, Option<u64>) = if file == "-" {
        (Box::new(std::io::stdin()), None)
    } else {
        (Box::new(File::open(file).map_err(unreadable)?), Some(file.metadata()?.len()))
    };
    let bar = progress_bar(length)?;
    let mut records = Records::new(BufReader::new(bar.wrap_read(source)));
    let mut import =
        Import { client, name, queue: None, bar, counts: Counts::default(), jobs: Vec::new(), bytes: 0 };
    while let Some(record) = records.next().map_err(unreadable)? {
        import.take(record).await?;
    }
    if !import.jobs.is_empty() || import.counts.refused == 0 {
        import.write().await?;
    }
    import.bar.finish_and_clear();

    let Counts { added, known, refused, .. } = import.counts;
    if let Some(queue) = &import.queue {
        queue.context().audit(format!("Imported {}", counted(added, "job")), None).await;
        // A large table cannot be listed while its indexes are built.
        if queue.index_progress().await?.is_none() {
            import.counts.lacking_predecessor =
                NonZeroU64::new(transfer::count_lacking_predecessor(queue).await?);
        }
    }
    output.print(&import.counts, || {
        let passed_over =
            if known > 0 { format!("; it had {} already", number(known)) } else { String::new() };
        let lacking = import.counts.lacking_predecessor.map(|jobs| {
            format!(
                " {} will stay blocked until a missing predecessor is imported too.",
                counted(jobs.get(), "job")
            )
        });
        format!("Added {} to {name}{passed_over}.{}", counted(added, "job"), lacking.unwrap_or_default())
    })?;
    ensure!(
        refused == 0,
        "{} could not be imported; mend those, and import the file again",
        counted(refused, "record")
    );
    Ok(())
}
