//! Small signs of a job's state.

use chrono::{DateTime, Utc};
use jobdeck_model::StatusFilter;
use leptos::prelude::*;

use crate::live::{Live, local_date};
use crate::words;

/// A status in its colour, always with its word.
#[component]
pub(crate) fn StatusMark(#[prop(into)] status: Signal<StatusFilter>) -> AnyView {
    view! {
        <span class="status" data-status=move || status.get().as_str()>
            <i class="dot"></i>
            {move || words::status(status.get())}
        </span>
    }
    .into_any()
}

/// A time relative to now, with the exact local time on hover.
#[component]
pub(crate) fn Moment(#[prop(into)] time: Signal<DateTime<Utc>>) -> AnyView {
    let live = Live::get();
    view! {
        <time datetime=move || time.get().to_rfc3339() title=move || local_date(live, time.get())>
            {move || words::relative(time.get(), live.ticking_now())}
        </time>
    }
    .into_any()
}

#[component]
pub(crate) fn ProgressBar(
    #[prop(into)] percent: Signal<f64>,
    /// The status whose colour it has.
    #[prop(default = Signal::stored("active"))]
    colour: Signal<&'static str>,
) -> AnyView {
    let whole = move || format!("{:.0}", percent.get().floor());
    view! {
        <span class="progress" data-status=move || colour.get() role="progressbar" aria-label="Progress" aria-valuenow=whole>
            <span class="track">
                <span class="fill" style:width=move || format!("{:.1}%", percent.get())></span>
            </span>
            <span class="figure">{move || format!("{}%", whole())}</span>
        </span>
    }
    .into_any()
}
