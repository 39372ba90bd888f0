//! Small signs of a job's state.

use chrono::{DateTime, Utc};
use jobdeck_model::StatusFilter;
use leptos::prelude::*;

use crate::live::{Live, local_date};
use crate::words;

/// A status in its colour, always with its word.
pub(super) fn status_mark(status: StatusFilter) -> AnyView {
    view! { <span class="status" data-status=status.as_str()><i class="dot"></i>{words::status(status)}</span> }
        .into_any()
}

#[component]
pub(crate) fn StatusMark(#[prop(into)] status: Signal<StatusFilter>) -> AnyView {
    (move || status_mark(status.get())).into_any()
}

/// A time relative to now, with the exact local time on hover.
pub(super) fn moment(live: Live, time: DateTime<Utc>) -> AnyView {
    let text = words::relative(time, live.ticking_now());
    view! { <time datetime=time.to_rfc3339() title=local_date(live, time)>{text}</time> }.into_any()
}

#[component]
pub(crate) fn Moment(#[prop(into)] time: Signal<DateTime<Utc>>) -> AnyView {
    let live = Live::get();
    (move || moment(live, time.get())).into_any()
}

/// `colour` is the status whose colour it has.
pub(super) fn progress_bar(percent: f64, colour: &'static str) -> AnyView {
    let whole = percent as u32;
    view! {
        <span class="progress" data-status=colour role="progressbar" aria-label="Progress" aria-valuenow=whole.to_string()>
            <span class="track">
                <span class="fill" style:width=format!("{percent:.1}%")></span>
            </span>
            <span class="figure">{format!("{whole}%")}</span>
        </span>
    }
    .into_any()
}

#[component]
pub(crate) fn ProgressBar(
    #[prop(into)] percent: Signal<f64>,
    #[prop(default = Signal::stored("active"))] colour: Signal<&'static str>,
) -> AnyView {
    (move || progress_bar(percent.get(), colour.get())).into_any()
}
