//! Choosing when a job runs.

use std::time::Duration;

use chrono::{DateTime, Utc};
use jobdeck_model::{Error, Result, input};
use leptos::prelude::*;

use super::{FormErrors, TextField};
use crate::live::{Live, from_local_input, local_date};
use crate::words;

/// The delay that is suggested.
const STEP: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    Now,
    In,
    At,
}

#[derive(Clone, Copy)]
pub(crate) struct When {
    mode: RwSignal<Mode>,
    delay: RwSignal<String>,
    date: RwSignal<String>,
    /// When the job is due so far, if that is still to come.
    present: Option<DateTime<Utc>>,
    is_blocked: bool,
}

impl When {
    pub(crate) fn now() -> Self {
        Self {
            mode: RwSignal::new(Mode::Now),
            delay: RwSignal::new(words::exact_duration(STEP)),
            date: RwSignal::default(),
            present: None,
            is_blocked: false,
        }
    }

    pub(crate) fn later() -> Self {
        Self { mode: RwSignal::new(Mode::In), ..Self::now() }
    }

    /// For a blocked job, whose delay counts from when it is unblocked.
    pub(crate) fn once_unblocked() -> Self {
        Self { is_blocked: true, ..Self::later() }
    }

    /// For a job that is `due`. Its suggestion is later still, since a delay must not pull a job forward unasked.
    pub(crate) fn later_than(due: DateTime<Utc>, now: DateTime<Utc>) -> Self {
        let Ok(left) = (due - now).to_std() else { return Self::later() };
        let delay = Duration::from_secs((left.as_secs().div_ceil(STEP.as_secs()) + 1) * STEP.as_secs());
        Self { delay: RwSignal::new(words::exact_duration(delay)), present: Some(due), ..Self::later() }
    }

    /// Returns the choice as the name and value of a field of a request.
    pub(crate) fn field(self) -> Result<(&'static str, String)> {
        match self.mode.get() {
            Mode::Now => Ok(("delay", "0".to_owned())),
            Mode::In => {
                let delay = self.delay.get();
                input::typed_duration(&delay).map(|_| ("delay", delay)).map_err(|error| error.within("delay"))
            }
            Mode::At => from_local_input(&self.date.get())
                .map(|date| ("dateEnable", date.to_rfc3339()))
                .ok_or_else(|| Error::invalid("choose a date and a time").within("dateEnable")),
        }
    }

    fn start(self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let (key, value) = self.field().ok()?;
        input::start(&serde_json::json!({key: value}).to_string(), now).ok()
    }
}

#[component]
pub(crate) fn WhenField(when: When, errors: FormErrors) -> AnyView {
    let live = Live::get();
    let choice = move |mode: Mode, label: &'static str| {
        view! {
            <label>
                <input type="radio" name="when" checked=when.mode.get_untracked() == mode on:change=move |_| when.mode.set(mode) />
                <span>{label}</span>
            </label>
        }
    };
    let detail = move || match when.mode.get() {
        Mode::Now => None,
        Mode::In => Some(
            view! { <TextField name="delay" label="Delay" hint="90s, 2h 30m, 3 days" value=when.delay errors /> },
        ),
        Mode::At => Some(
            view! { <TextField name="dateEnable" label="Date and time" kind="datetime-local" value=when.date errors /> },
        ),
    };
    let outlook = move || {
        let now = live.ticking_now();
        match when.start(now) {
            Some(start) if when.is_blocked => match when.mode.get() {
                Mode::Now => "Runs as soon as it is unblocked.".to_owned(),
                Mode::In => {
                    format!("Runs {} after it is unblocked.", words::span((start - now).num_milliseconds()))
                }
                Mode::At => format!("Runs once it is unblocked, and not before {}.", local_date(live, start)),
            },
            Some(start) if (start - now).num_seconds() > 0 => {
                let runs = format!("Runs {}, on {}.", words::relative(start, now), local_date(live, start));
                let slip = words::delay_slip(now, start).filter(|_| when.mode.get() == Mode::In);
                let sooner = when.present.filter(|present| start < *present).map(|present| {
                    let gain = words::span((present - start).num_milliseconds());
                    format!("That is {gain} sooner than it would have.")
                });
                slip.into_iter().chain(sooner).fold(runs, |runs, note| format!("{runs} {note}"))
            }
            Some(_) if when.mode.get() == Mode::At => {
                "That time has passed, so it runs as soon as a worker is free.".to_owned()
            }
            Some(_) => "Runs as soon as a worker is free.".to_owned(),
            None => "Say when it should run.".to_owned(),
        }
    };
    view! {
        <div class="when">
            <fieldset class="field">
                <legend>"Run"</legend>
                <div class="segments">{choice(Mode::Now, "Now")} {choice(Mode::In, "In")} {choice(Mode::At, "At")}</div>
            </fieldset>
            {detail}
            <p class="outlook">{outlook}</p>
        </div>
    }
    .into_any()
}
