use chrono::{DateTime, Utc};
use jobdeck_model::{JobId, JobState, JobSummary, Priority, Status};
use leptos::prelude::*;

use super::{Moment, ProgressBar, StatusMark};
use crate::actions::JobButtons;
use crate::live::{Live, is_newer};
use crate::{paths, words};

#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) id: JobId,
    state: ArcRwSignal<JobState>,
    preview: ArcRwSignal<String>,
    pub(crate) is_deleted: ArcRwSignal<bool>,
}

impl Row {
    pub(crate) fn new(job: &JobSummary) -> Self {
        Self {
            id: job.id,
            state: ArcRwSignal::new(job.state.clone()),
            preview: ArcRwSignal::new(job.preview.clone()),
            is_deleted: ArcRwSignal::new(false),
        }
    }

    pub(crate) fn update(&self, job: &JobState) {
        if is_newer(job, &self.state.read_untracked()) {
            self.state.set(job.clone());
        }
    }

    pub(crate) fn refresh(&self, job: &JobSummary) {
        self.update(job);
        if *self.preview.read_untracked() != job.preview {
            self.preview.set(job.preview.clone());
        }
        if self.is_deleted.get_untracked() {
            self.is_deleted.set(false);
        }
    }
}

/// The time that matters most in the job's status, and a word for it.
fn moment(job: &JobState, now: DateTime<Utc>) -> (&'static str, DateTime<Utc>) {
    match job.status {
        Status::Failed if !job.is_due(now) => ("retries ", job.date_enable),
        Status::Waiting if !job.is_due(now) => ("runs ", job.date_enable),
        Status::Waiting | Status::Failed => ("due ", job.date_enable),
        _ => ("", job.date_finished.unwrap_or(job.date_created)),
    }
}

#[component]
pub(crate) fn JobRow(row: Row, #[prop(optional_no_strip)] selected: Option<RwSignal<Vec<JobId>>>) -> AnyView {
    let live = Live::get();
    let (job, preview, is_deleted): (Signal<JobState>, Signal<String>, Signal<bool>) =
        (row.state.into(), row.preview.into(), row.is_deleted.into());
    let status = Memo::new(move |_| job.read().listed_under(live.ticking_now()));
    let is_active = Memo::new(move |_| job.read().status == Status::Active);
    let moment = Memo::new(move |_| moment(&job.read(), live.ticking_now()));
    // One effect for all that depends on the job alone, since a busy list makes hundreds of rows a second.
    let about = move || {
        let job = job.read();
        let priority = (job.priority != Priority::Normal).then(|| job.priority.as_str());
        let tags = priority.into_iter().chain(job.repeats().then_some("repeats"));
        let tags = tags.map(|tag| view! { <span class="tag">{tag}</span> }).collect_view();
        let (name, href, is_unnamed) =
            (job.name.clone(), paths::job(&job.queue, row.id), job.name == row.id.to_string());
        let (has_error, second, tries) =
            (job.error.is_some(), job.error.clone().unwrap_or_else(|| preview.get()), words::tries(&job));
        view! {
            <div class="what">
                <span class="first"><a class="name" class:mono=is_unnamed href=href>{name}</a>{tags}</span>
                <span class="second" class:error=has_error>{second}</span>
            </div>
            <span class="tries" title="The current or last try, of how many there may be">{tries}</span>
        }
    };
    let timing = move || {
        if is_active.get() {
            view! { <ProgressBar percent=Signal::derive(move || job.read().progress) /> }.into_any()
        } else {
            view! { {move || moment.get().0} <Moment time=Signal::derive(move || moment.get().1) /> }
                .into_any()
        }
    };
    let tick = selected.map(|selected| {
        let toggle = move |_| {
            selected.update(|ids| {
                if ids.contains(&row.id) { ids.retain(|id| *id != row.id) } else { ids.push(row.id) }
            })
        };
        view! {
            <input
                type="checkbox"
                data-key="x"
                aria-label=move || format!("Select {}", job.read().name)
                prop:checked=move || selected.read().contains(&row.id)
                on:change=toggle
            />
        }
    });
    view! {
        <li class="job-row" class:deleted=is_deleted data-id=row.id.to_string()>
            {tick}
            <StatusMark status />
            {about}
            <span class="timing">{timing}</span>
            <div class="row-buttons">
                <Show when=move || !is_deleted.get() fallback=|| view! { <span class="quiet">"Deleted"</span> }>
                    <JobButtons job in_row=true />
                </Show>
            </div>
        </li>
    }
    .into_any()
}
