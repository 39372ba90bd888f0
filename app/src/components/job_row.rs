//! A job in a list. A busy list makes hundreds of these a second, so each has one signal, one effect and one listener.

use chrono::{DateTime, Utc};
use jobdeck_model::{JobId, JobState, Priority, Status};
use leptos::prelude::*;

use super::marks::{moment, progress_bar, status_mark};
use crate::actions::{Actions, job_buttons, pressed_key};
use crate::live::Live;
use crate::protocol::{ListedJob, is_newer};
use crate::{paths, words};

struct Shown {
    job: ListedJob,
    is_deleted: bool,
}

#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) id: JobId,
    shown: ArcRwSignal<Shown>,
}

impl Row {
    pub(crate) fn new(job: ListedJob) -> Self {
        Self { id: job.state.id, shown: ArcRwSignal::new(Shown { job, is_deleted: false }) }
    }

    pub(crate) fn update(&self, job: ListedJob) {
        self.set_state(job.state);
        job.preview.into_iter().for_each(|preview| self.set_preview(preview));
    }

    pub(crate) fn set_state(&self, state: JobState) {
        self.shown.maybe_update(|shown| {
            let is_news = is_newer(&state, &shown.job.state);
            if is_news {
                shown.job.state = state;
            }
            std::mem::take(&mut shown.is_deleted) || is_news
        });
    }

    pub(crate) fn set_preview(&self, preview: String) {
        self.shown.maybe_update(|shown| shown.job.preview.replace(preview) != shown.job.preview);
    }

    pub(crate) fn has_preview(&self) -> bool {
        self.shown.read_untracked().job.preview.is_some()
    }

    pub(crate) fn mark_deleted(&self) {
        self.shown.write().is_deleted = true;
    }
}

/// The time that matters most in the job's status, and a word for it.
fn key_time(job: &JobState, now: DateTime<Utc>) -> (&'static str, DateTime<Utc>) {
    match job.status {
        Status::Failed if !job.is_due(now) => ("retries ", job.date_enable),
        Status::Waiting if !job.is_due(now) => ("runs ", job.date_enable),
        Status::Waiting | Status::Failed => ("due ", job.date_enable),
        _ => ("", job.date_finished.unwrap_or(job.date_created)),
    }
}

/// `is_ticked` is `None` in a list whose rows cannot be selected.
fn cells(live: Live, Shown { job, is_deleted }: &Shown, is_ticked: Option<bool>) -> AnyView {
    let (preview, job, now) = (&job.preview, &job.state, live.ticking_now());
    let tick = is_ticked.map(|is_ticked| {
        view! { <input type="checkbox" data-key="x" aria-label=format!("Select {}", job.name) prop:checked=is_ticked /> }
    });
    let priority = (job.priority != Priority::Normal).then(|| job.priority.as_str());
    let tags = [priority, job.repeats().then_some("repeats")];
    let tags = tags.map(|tag| tag.map(|tag| view! { <span class="tag">{tag}</span> }));
    let name_class = if job.name == job.id.to_string() { "name mono" } else { "name" };
    let second_class = if job.error.is_some() { "second error" } else { "second" };
    let second = job.error.as_ref().or(preview.as_ref()).cloned().unwrap_or_default();
    let (word, timing) = match key_time(job, now) {
        _ if job.status == Status::Active => (None, progress_bar(job.progress, "active")),
        (word, time) => (Some(word), moment(live, time)),
    };
    let buttons = match is_deleted {
        true => view! { <span class="quiet">"Deleted"</span> }.into_any(),
        false => job_buttons(job, now, true),
    };
    view! {
        {tick}
        {status_mark(job.listed_under(now))}
        <div class=if *is_deleted { "what deleted" } else { "what" }>
            <span class="first"><a class=name_class href=paths::job(&job.queue, job.id)>{job.name.clone()}</a>{tags}</span>
            <span class=second_class>{second}</span>
        </div>
        <span class="tries" title="The current or last try, of how many there may be">{words::tries(job)}</span>
        <span class="timing">{word}{timing}</span>
        <div class="row-buttons">{buttons}</div>
    }
    .into_any()
}

pub(crate) fn job_row(Row { id, shown }: Row, selected: Option<RwSignal<Vec<JobId>>>) -> AnyView {
    let (live, actions, clicked) = (Live::get(), Actions::get(), shown.clone());
    let on_click = move |click| match selected.filter(|_| pressed_key(&click).as_deref() == Some("x")) {
        Some(selected) => selected
            .update(|ids| if ids.contains(&id) { ids.retain(|other| *other != id) } else { ids.push(id) }),
        None => actions.press(&click, clicked.with_untracked(|shown| shown.job.state.clone())),
    };
    let cells = move || cells(live, &shown.read(), selected.map(|ids| ids.read().contains(&id)));
    view! { <li class="job-row" data-id=id.to_string() on:click=on_click>{cells}</li> }.into_any()
}
