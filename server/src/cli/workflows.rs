//! `jobdeck workflow`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Subcommand;
use jobdeck::{
    Jobdeck, NewWorkflow, Workflow, WorkflowId, WorkflowJob, WorkflowPage, WorkflowState, WorkflowSummary,
    limits,
};
use jobdeck_model::words::{number, relative};
use jobdeck_model::{StatusFilter, status, text};

use super::output::{more, short, table};
use super::{Output, bad_input};
use crate::config::set;
use crate::traces;

#[derive(Subcommand)]
pub enum WorkflowTask {
    /// Add a workflow. All of it runs or none
    #[command(after_help = r#"Example of a file:
  {"name": "video 17", "jobs": {
    "fetch": {"queue": "io", "payload": 17},
    "small": {"queue": "cpu", "payload": 480, "after": ["fetch"]}}}"#)]
    Add {
        /// A JSON file, or - for standard input
        file: PathBuf,
        /// Wait until it has finished, and show it. Fails unless it completed
        #[arg(long)]
        wait: bool,
    },
    /// List the workflows, the newest first
    List {
        /// running, completed, failed or cancelled
        #[arg(long)]
        state: Option<WorkflowState>,
        /// A part of a name, or the start of an id
        #[arg(long, short, default_value = "", hide_default_value = true)]
        search: String,
        /// Go on where an earlier list ended
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Show a workflow with its jobs
    Show {
        /// The workflow's id
        id: WorkflowId,
        /// Go on where an earlier page of its jobs ended
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Cancel a workflow's unfinished jobs
    Cancel {
        /// The workflow's id
        id: WorkflowId,
        /// Why; kept in each job's log and in the audit trail
        #[arg(long)]
        reason: Option<String>,
    },
    /// Run again what did not complete
    Retry {
        /// The workflow's id
        id: WorkflowId,
        /// Wait until it has finished, and show it. Fails unless it completed
        #[arg(long)]
        wait: bool,
    },
    /// Delete a workflow with all its jobs
    #[command(alias = "delete")]
    Remove {
        /// The workflow's id
        id: WorkflowId,
    },
}

impl WorkflowTask {
    pub async fn run(self, client: &Jobdeck, output: Output) -> Result<()> {
        let workflows = client.workflows();
        let done =
            |verb: &str, workflow: Workflow| output.print(&workflow, || format!("{verb} {}", workflow.id));
        match self {
            Self::Add { file, wait: true } => wait(client, add(client, &file).await?.id, output).await,
            Self::Add { file, .. } => {
                let workflow = add(client, &file).await?;
                output.print(&workflow, || workflow.id.to_string())
            }
            Self::List { state, search, cursor } => list(client, state, &search, cursor, output).await,
            Self::Show { id, cursor } => show(&workflows.page(id, cursor.as_deref()).await?, output),
            Self::Cancel { id, reason } => done("Cancelled", workflows.cancel(id, reason.as_deref()).await?),
            Self::Retry { id, wait: true } => wait(client, workflows.retry(id).await?.id, output).await,
            Self::Retry { id, .. } => done("Retried", workflows.retry(id).await?),
            Self::Remove { id } => done("Removed", workflows.remove(id).await?),
        }
    }
}

async fn add(client: &Jobdeck, file: &Path) -> Result<Workflow> {
    let read =
        if file == "-" { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(file) };
    let request = read.map_err(|error| bad_input(format!("cannot read {}: {error}", file.display())))?;
    let workflow = set(NewWorkflow::from_request(&request)?, traces::inherited(), NewWorkflow::traceparent);
    let added = client.workflows().add(workflow).await?;
    if added.is_new {
        client.audit(format!("Added the workflow {}", text::quoted(&added.name)), None, None).await;
    } else {
        eprintln!("Nothing was added: this workflow has that id or idempotency key, and is {}.", added.state);
    }
    Ok(added.workflow)
}

/// One wait is limited, so it waits again for as long as the workflow takes.
async fn wait(client: &Jobdeck, id: WorkflowId, output: Output) -> Result<()> {
    loop {
        let workflow = client.workflows().wait(id, limits::LONGEST_WAIT).await?;
        if workflow.state != WorkflowState::Running {
            show(&workflow, output)?;
            ensure!(
                workflow.state == WorkflowState::Completed,
                "workflow {id} did not complete: {}",
                jobs_in_words(&workflow)
            );
            return Ok(());
        }
    }
}

/// Such as "2 completed, 1 terminated".
fn jobs_in_words(workflow: &WorkflowSummary) -> String {
    let counts = status::ALL.map(|status| (workflow.counts.of(StatusFilter::Only(status)), status));
    let present = counts.iter().filter(|(jobs, _)| *jobs > 0);
    present.map(|(jobs, status)| format!("{} {status}", number(*jobs))).collect::<Vec<String>>().join(", ")
}

fn show(workflow: &Workflow, output: Output) -> Result<()> {
    let row = |job: &WorkflowJob| {
        [
            job.key.clone(),
            job.status.to_string(),
            job.queue.to_string(),
            job.id.to_string(),
            short(&job.after.join(", "), 50),
        ]
    };
    output.print(workflow, || {
        let facts = [
            ("Id", workflow.id.to_string()),
            ("Name", workflow.name.clone()),
            ("State", workflow.state.to_string()),
            ("Jobs", jobs_in_words(workflow)),
        ];
        let facts = table(&[], facts.map(|(label, text)| [label.to_owned(), text]));
        let jobs = table(&["KEY", "STATUS", "QUEUE", "ID", "AFTER"], workflow.jobs.iter().map(row));
        format!("{facts}\n\n{jobs}{}", more(workflow.next.as_deref()))
    })
}

/// A filtered page can be empty and still have a next one, so this goes on until it has found some.
async fn list(
    client: &Jobdeck,
    state: Option<WorkflowState>,
    search: &str,
    mut cursor: Option<String>,
    output: Output,
) -> Result<()> {
    let page: WorkflowPage = loop {
        let page = client.workflows().list(state, search, cursor.as_deref()).await?;
        if !page.workflows.is_empty() || page.next.is_none() {
            break page;
        }
        cursor = page.next;
    };
    let row = |workflow: &WorkflowSummary| {
        let added = relative(workflow.date_created, client.now());
        [
            workflow.id.to_string(),
            workflow.state.to_string(),
            added,
            short(&workflow.name, 40),
            jobs_in_words(workflow),
        ]
    };
    output.print(&page, || match page.workflows.is_empty() {
        true => "No workflows.".to_owned(),
        false => {
            table(&["ID", "STATE", "ADDED", "NAME", "JOBS"], page.workflows.iter().map(row))
                + &more(page.next.as_deref())
        }
    })
}
