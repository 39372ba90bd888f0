//! The dialogs about a whole workflow.

use jobdeck_model::WorkflowSummary;
use leptos::prelude::*;

use super::Actions;
use super::question::{Question, Sender, sender};
use crate::components::{FormErrors, TextField};
use crate::protocol::WorkflowAction;
use crate::server_fns;
use crate::words::counted;

/// `done` is the verb of the toast.
fn sending(
    actions: Actions,
    workflow: WorkflowSummary,
    done: &'static str,
    action: impl Fn() -> WorkflowAction + 'static,
) -> Sender {
    sender(move || {
        let (sent, toast) =
            (server_fns::control_workflow(workflow.id, action()), format!("{done} {}", workflow.name));
        Ok(async move { sent.await.map(|()| actions.toasts.say(toast)) })
    })
}

pub(super) fn cancel(actions: Actions, workflow: WorkflowSummary) -> AnyView {
    let (reason, errors, counts) = (RwSignal::new(String::new()), FormErrors::new(), workflow.counts);
    let title = format!(
        "Cancel {}?",
        counted(counts.waiting + counts.blocked + counts.active + counts.failed, "job")
    );
    let about = format!(
        "The running jobs of {} will be stopped, and no other will start. You can retry it later.",
        workflow.name
    );
    let send =
        sending(actions, workflow, "Cancelled", move || WorkflowAction::Cancel { reason: reason.get() });
    view! {
        <Question title about confirm="Cancel workflow" destructive=true errors send>
            <TextField name="reason" label="Reason" hint="Optional; goes in each job's log" value=reason errors />
        </Question>
    }
    .into_any()
}

pub(super) fn retry(actions: Actions, workflow: WorkflowSummary) -> AnyView {
    let counts = workflow.counts;
    let title = format!("Retry {}?", counted(counts.terminated + counts.cancelled + counts.failed, "job"));
    let about = format!(
        "The jobs of {} that failed or were cancelled will run, in their order. Those that completed will not run again.",
        workflow.name
    );
    let send = sending(actions, workflow, "Retrying", || WorkflowAction::Retry);
    view! { <Question title about confirm="Retry workflow" send /> }.into_any()
}

pub(super) fn delete(actions: Actions, workflow: WorkflowSummary) -> AnyView {
    let title = format!("Delete {}?", counted(workflow.counts.total, "job"));
    let about = format!(
        "{} will be gone for good, with its jobs, their results and their logs. Any that are running will be stopped.",
        workflow.name
    );
    let send = sending(actions, workflow, "Deleted", || WorkflowAction::Delete);
    view! { <Question title about confirm="Delete workflow" destructive=true send /> }.into_any()
}
