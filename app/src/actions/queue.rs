//! The dialogs about a whole queue.

use jobdeck_model::{QueueName, Result, input};
use leptos::prelude::*;

use super::Actions;
use super::question::{Question, sender};
use crate::components::{FormErrors, TextField};
use crate::protocol::QueueAction;

/// Reads a field that may be left blank.
fn optional<T>(name: &str, text: RwSignal<String>, read: fn(&str) -> Result<T>) -> Result<Option<T>> {
    let text = Some(text.get()).filter(|text| !text.trim().is_empty());
    text.map(|text| read(&text).map_err(|error| error.within(name))).transpose()
}

pub(super) fn pause(actions: Actions, queue: QueueName) -> AnyView {
    let (reason, length, errors) =
        (RwSignal::new(String::new()), RwSignal::new(String::new()), FormErrors::new());
    let title = format!("Pause {queue}?");
    let about = "No worker starts another job until the queue is resumed. Running jobs go on.";
    let send = sender(move || {
        let length = optional("for", length, input::typed_duration)?;
        Ok(actions.control(queue.clone(), QueueAction::Pause { reason: reason.get(), length }))
    });
    view! {
        <Question title about confirm="Pause queue" errors send>
            <TextField name="reason" label="Reason" hint="Optional; shown while it is paused" value=reason errors />
            <TextField name="for" label="Resume by itself after" hint="Optional; such as 30m" value=length errors />
        </Question>
    }
    .into_any()
}

pub(super) fn concurrency(actions: Actions, queue: QueueName, set: Option<usize>) -> AnyView {
    let (jobs, errors) =
        (RwSignal::new(set.map(|jobs| jobs.to_string()).unwrap_or_default()), FormErrors::new());
    let title = format!("Concurrency of {queue}");
    let about = "Every Jobdeck worker follows within seconds, and so do those that start later. No running job is stopped.";
    let send = sender(move || {
        let jobs = optional("concurrency", jobs, input::count)?.map(|jobs| jobs as usize);
        Ok(actions.control(queue.clone(), QueueAction::SetConcurrency(jobs)))
    });
    view! {
        <Question title about confirm="Apply" errors send>
            <TextField name="concurrency" label="Jobs at once, for each worker" hint="Blank: as each is configured" value=jobs errors />
        </Question>
    }
    .into_any()
}
