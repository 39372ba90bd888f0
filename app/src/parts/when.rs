//! Choosing when a job runs.

use chrono::{DateTime, Utc};
use jobdeck::{Error, ErrorKind, Result, input};
use leptos::prelude::*;

use super::{FormErrors, TextField};
use crate::live::{Live, from_local_input, local_date};
use crate::words;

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
}

impl When {
    pub(crate) fn now() -> Self {
        Self {
            mode: RwSignal::new(Mode::Now),
            delay: RwSignal::new("10m".to_owned()),
            date: RwSignal::default(),
        }
    }

    pub(crate) fn later() -> Self {
        Self { mode: RwSignal::new(Mode::In), ..Self::now() }
    }

    /// The field of a request that says so, and its value.
    pub(crate) fn field(self) -> Result<(&'static str, String)> {
        match self.mode.get() {
            Mode::Now => Ok(("delay", "0".to_owned())),
            Mode::In => {
                let delay = self.delay.get();
                input::typed_duration(&delay).map(|_| ("delay", delay)).map_err(|error| error.within("delay"))
            }
            Mode::At => {
                from_local_input(&self.date.get()).map(|date| ("dateEnable", date.to_rfc3339())).ok_or_else(
                    || Error::new(ErrorKind::Invalid, "choose a date and a time").within("dateEnable"),
                )
            }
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
            Some(start) if (start - now).num_seconds() > 0 => {
                let runs = format!("Runs {}, on {}.", words::relative(start, now), local_date(live, start));
                let slip = words::delay_slip(now, start).filter(|_| when.mode.get() == Mode::In);
                slip.into_iter().fold(runs, |runs, slip| format!("{runs} {slip}"))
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
