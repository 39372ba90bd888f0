//! Small signs of a job's state.

use chrono::{DateTime, Utc};
use jobdeck_model::StatusFilter;
use leptos::prelude::*;

use super::{Part, Parts, following};
use crate::live::{Live, local_date};
use crate::words;

/// A status in its colour, always with its word.
pub(super) fn status_mark(status: StatusFilter) -> Part {
    Part::new("status", status, |status| {
        view! { <span class="status" data-status=status.as_str()><i class="dot"></i>{words::status(status)}</span> }
            .into_any()
    })
}

#[component]
pub(crate) fn StatusMark(#[prop(into)] status: Signal<StatusFilter>) -> AnyView {
    following(Box::new(move || Parts(vec![status_mark(status.get())])))
}

/// A time relative to now, with the exact local time on hover.
pub(super) fn moment(live: Live, time: DateTime<Utc>) -> Part {
    let shown = (time, words::relative(time, live.ticking_now()), live.in_browser.get());
    Part::new("moment", shown, move |(time, text, _)| {
        let exact = untrack(|| local_date(live, time));
        view! { <time datetime=time.to_rfc3339() title=exact>{text}</time> }.into_any()
    })
}

#[component]
pub(crate) fn Moment(#[prop(into)] time: Signal<DateTime<Utc>>) -> AnyView {
    let live = Live::get();
    following(Box::new(move || Parts(vec![moment(live, time.get())])))
}

/// `colour` is the status whose colour it has.
pub(super) fn progress_bar(percent: f64, colour: &'static str) -> Part {
    Part::new("progress", ((percent * 10.0) as u32, colour), |(tenths, colour)| {
        let whole = tenths / 10;
        view! {
            <span class="progress" data-status=colour role="progressbar" aria-label="Progress" aria-valuenow=whole.to_string()>
                <span class="track">
                    <span class="fill" style:width=format!("{whole}.{}%", tenths % 10)></span>
                </span>
                <span class="figure">{format!("{whole}%")}</span>
            </span>
        }
        .into_any()
    })
}

#[component]
pub(crate) fn ProgressBar(
    #[prop(into)] percent: Signal<f64>,
    #[prop(default = Signal::stored("active"))] colour: Signal<&'static str>,
) -> AnyView {
    following(Box::new(move || Parts(vec![progress_bar(percent.get(), colour.get())])))
}
