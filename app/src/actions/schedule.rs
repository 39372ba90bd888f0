//! The dialogs about a schedule.

use std::collections::BTreeMap;

use jobdeck_model::{Error, ErrorKind, Json, Result, Schedule, ScheduleReport};
use leptos::prelude::*;

use super::Actions;
use super::question::{Question, sender};
use crate::components::{
    ChoiceField, FormErrors, JsonEditor, PriorityField, TextField, queue_options, typed_payload,
};
use crate::live::{Refresher, local_date, local_zone};
use crate::{server_fns, words};

pub(super) fn edit(actions: Actions, like: Option<Schedule>) -> AnyView {
    let (is_new, errors) = (like.is_none(), FormErrors::new());
    let title = like.as_ref().map_or_else(|| "New schedule".to_owned(), |old| format!("Edit {}", old.name));
    let field = |read: fn(&Schedule) -> String| RwSignal::new(like.as_ref().map(read).unwrap_or_default());
    let (name, queue, cron) =
        (field(|old| old.name.clone()), field(|old| old.queue.to_string()), field(|old| old.cron.clone()));
    let (missed, overlap) = (field(|old| old.missed.to_string()), field(|old| old.overlap.to_string()));
    let priority = field(|old| old.priority.map(|priority| priority.to_string()).unwrap_or_default());
    let payload = field(|old| old.payload.pretty());
    let zone = RwSignal::new(like.as_ref().map_or_else(local_zone, |old| old.time_zone.clone()));
    // The form cannot edit a schedule's workflow, so it sends that back as it is.
    let workflow = like.as_ref().and_then(|old| old.workflow.clone());
    let has_workflow = workflow.is_some();
    let about = match has_workflow {
        true => "It starts a workflow at set times. The workflow itself is changed through the API.",
        false => "It adds a job to a queue at set times.",
    };
    let request = move || -> Result<String> {
        let mut request = BTreeMap::from([("payload", typed_payload(&payload.read())?)]);
        request.extend(workflow.clone().map(|workflow| ("workflow", workflow)));
        let texts = [
            ("queue", queue),
            ("cron", cron),
            ("timeZone", zone),
            ("priority", priority),
            ("missed", missed),
            ("overlap", overlap),
        ];
        for (key, text) in texts.into_iter().filter(|(_, text)| !text.read().trim().is_empty()) {
            request.insert(key, Json::new(&text.get())?);
        }
        Ok(serde_json::to_string(&request).unwrap_or_default())
    };
    let send = sender(move || {
        let (name, request) = (name.get(), request()?);
        let done = format!("Saved {}", name.trim());
        let saving = server_fns::save_schedule(name, request, like.clone());
        Ok(async move { saving.await.map(|()| actions.announce(done)).map_err(with_advice) })
    });
    let queues = RwSignal::new(Vec::new());
    // They are only suggestions, so the form does not wait for them.
    leptos::task::spawn_local(async move {
        _ = queues.try_set(server_fns::load_queue_names().await.unwrap_or_default())
    });
    let choices = |choices: &[(&'static str, &str)]| {
        Vec::from_iter(choices.iter().map(|&(value, label)| (value, label.to_owned())))
    };
    let if_missed = choices(&[("once", "Add one job late"), ("skip", "Leave them out")]);
    let if_overlapping = choices(&[
        ("allow", "Add it anyway"),
        ("skip", "Leave it out"),
        ("replace-retrying", "Replace a retry"),
    ]);
    view! {
        <Question title about confirm="Save schedule" errors send>
            <div class="field-row">
                {is_new.then(|| view! { <TextField name="name" label="Name" hint="such as nightly" value=name errors /> })}
                <TextField name="queue" label="Queue" list="schedule-queues" value=queue errors />
            </div>
            <datalist id="schedule-queues">{move || queue_options(&queues.read())}</datalist>
            <div>
                <div class="field-row">
                    <TextField name="cron" label="Cron expression" hint="such as 30 2 * * MON-FRI" value=cron errors />
                    <TextField name="timeZone" label="Time zone" hint="UTC" value=zone errors />
                </div>
                <Outlook cron zone />
            </div>
            {(!has_workflow).then(|| view! { <JsonEditor text=payload errors /> })}
            <div class="field-row">
                {(!has_workflow).then(|| view! { <PriorityField value=priority /> })}
                <ChoiceField name="missed" label="If runs are missed" choices=if_missed value=missed />
                <ChoiceField name="overlap" label="If a run overlaps" choices=if_overlapping value=overlap />
            </div>
        </Question>
    }
    .into_any()
}

fn with_advice(error: Error) -> Error {
    if error.kind() != ErrorKind::Stale {
        return error;
    }
    let advice = "Nothing was saved: close this form, and start from how it stands now";
    Error::new(error.kind(), format!("{error}. {advice}"))
}

/// What the expression means, as it is typed.
#[component]
fn Outlook(cron: RwSignal<String>, zone: RwSignal<String>) -> AnyView {
    const HELP: &str = "Minute, hour, day of the month, month, day of the week.";
    let (live, text) = (Actions::get().live, RwSignal::new(HELP.to_owned()));
    let refresher = Refresher::new(move || async move {
        let zone = Some(zone.get_untracked())
            .filter(|zone| !zone.trim().is_empty())
            .unwrap_or_else(|| "UTC".to_owned());
        text.set(match server_fns::preview_calendar(cron.get_untracked(), zone).await {
            Ok((description, next)) => match next.first() {
                Some(&next) => {
                    let wait = words::relative(next, live.exact_now());
                    format!("{description}. Next {wait}, on {}.", local_date(live, next))
                }
                None => format!("{description}. That will not come again."),
            },
            Err(_) => HELP.to_owned(),
        });
        true
    });
    Effect::watch(move || (cron.get(), zone.get()), move |_, _, _| refresher.request(), true);
    view! { <p class="outlook" aria-live="polite">{text}</p> }.into_any()
}

pub(super) fn delete(actions: Actions, report: ScheduleReport) -> AnyView {
    let name = report.schedule.name;
    let returns = if report.configured {
        " It comes back at a restart or reload, for as long as the configuration has it."
    } else {
        ""
    };
    let about = format!("{name} will add no more jobs. Those that it has added stay.{returns}");
    let send = sender(move || {
        let done = format!("Deleted {name}");
        let removing = server_fns::remove_schedule(name.clone());
        Ok(async move { removing.await.map(|()| actions.announce(done)) })
    });
    view! { <Question title="Delete 1 schedule?" about confirm="Delete schedule" destructive=true send /> }
        .into_any()
}
