//! A job's payload and settings, for adding and for editing.

use std::collections::BTreeMap;

use jobdeck::{Json, Priority, Result, input};
use leptos::prelude::*;

use super::{ChoiceField, FormErrors, JsonEditor, TextField, When, WhenField, typed_payload};
use crate::protocol::WholeJob;
use crate::words;

/// The fields under "More": name in a request, label, and an example.
const MORE: [(&str, &str, &str); 5] = [
    ("timeout", "Timeout", "such as 5m"),
    ("retryMax", "Retries", "such as 3"),
    ("retryDelay", "Retry delay", "such as 10m"),
    ("repeat", "Repeat", "true, or 3"),
    ("repeatDelay", "Repeat delay", "such as 1h"),
];

type RequestFields = BTreeMap<&'static str, Json>;

#[derive(Clone, Copy)]
pub(crate) struct JobForm {
    payload: RwSignal<String>,
    name: RwSignal<String>,
    priority: RwSignal<String>,
    backoff: RwSignal<String>,
    unique_key: RwSignal<String>,
    more: [RwSignal<String>; MORE.len()],
    /// Only a new job has it. Moving another's start is a delay.
    when: Option<When>,
    pub(crate) errors: FormErrors,
}

impl JobForm {
    pub(crate) fn new(like: Option<&WholeJob>, when: Option<When>) -> Self {
        let state = like.map(|job| &job.state);
        let more = state.map(|job| {
            [
                words::exact_duration(job.timeout),
                job.retry_max.to_string(),
                words::exact_duration(job.retry_delay),
                serde_json::json!(job.repeat).to_string(),
                words::exact_duration(job.repeat_delay),
            ]
        });
        let name = state.filter(|job| job.name != job.id.to_string()).map(|job| job.name.clone());
        Self {
            payload: RwSignal::new(like.map(|job| job.payload.clone()).unwrap_or_default()),
            name: RwSignal::new(name.unwrap_or_default()),
            priority: RwSignal::new(state.map(|job| job.priority.to_string()).unwrap_or_default()),
            backoff: RwSignal::new(state.map(|job| job.backoff.to_string()).unwrap_or_default()),
            unique_key: RwSignal::new(
                when.and(state).and_then(|job| job.unique_key.clone()).unwrap_or_default(),
            ),
            more: more.unwrap_or_default().map(RwSignal::new),
            when,
            errors: FormErrors::new(),
        }
    }

    /// The HTTP API's body. A blank setting is left out, and a blank payload is `{}`.
    pub(crate) fn request(self) -> Result<String> {
        self.changes_from(&RequestFields::new())
    }

    /// The same, with only what differs from `opened`, so that an edit cannot undo someone else's.
    pub(crate) fn changes_from(self, opened: &RequestFields) -> Result<String> {
        let mut fields = self.fields()?;
        fields.retain(|key, value| opened.get(key) != Some(value));
        Ok(serde_json::to_string(&fields).unwrap_or_default())
    }

    pub(crate) fn fields(self) -> Result<RequestFields> {
        untrack(|| {
            let payload = typed_payload(&self.payload.read())?;
            let mut request = BTreeMap::from([("payload", payload), ("name", Json::new(&self.name.get())?)]);
            let settings = MORE.iter().map(|(key, ..)| *key).zip(self.more).chain([
                ("priority", self.priority),
                ("backoff", self.backoff),
                ("uniqueKey", self.unique_key),
            ]);
            let filled =
                settings.map(|(key, value)| (key, value.get())).filter(|(_, value)| !value.trim().is_empty());
            for (key, value) in filled.chain(self.when.map(When::field).transpose()?) {
                if ["timeout", "retryDelay", "repeatDelay"].contains(&key) {
                    input::typed_duration(&value).map_err(|error| error.within(key))?;
                }
                request.insert(key, Json::new(&value)?);
            }
            Ok(request)
        })
    }
}

/// A setting that starts blank has a choice that stands for the queue's default.
fn setting(
    name: &'static str,
    label: &'static str,
    values: Vec<&'static str>,
    value: RwSignal<String>,
) -> AnyView {
    let default = value.read_untracked().is_empty().then(|| ("", "Queue's default".to_owned()));
    let choices =
        default.into_iter().chain(values.into_iter().map(|value| (value, words::sentence(value)))).collect();
    view! { <ChoiceField name label choices value /> }.into_any()
}

#[component]
pub(crate) fn PriorityField(value: RwSignal<String>) -> AnyView {
    setting("priority", "Priority", Priority::ALL.iter().map(|priority| priority.as_str()).collect(), value)
}

#[component]
pub(crate) fn JobFields(form: JobForm) -> AnyView {
    let errors = form.errors;

    let more = MORE
        .into_iter()
        .zip(form.more)
        .map(|((name, label, hint), value)| view! { <TextField name label hint value errors /> });
    let unfolded = NodeRef::<leptos::html::Details>::new();
    Effect::new(move || {
        if errors
            .field()
            .is_some_and(|field| field == "uniqueKey" || MORE.iter().any(|(name, ..)| *name == field))
        {
            let _ = unfolded.get().map(|details| details.set_attribute("open", ""));
        }
    });
    view! {
        <JsonEditor text=form.payload errors />
        <div class="field-row">
            <TextField name="name" label="Name" hint="Optional" value=form.name errors />
            <PriorityField value=form.priority />
        </div>
        {form.when.map(|when| view! { <WhenField when errors /> })}
        <details class="more" node_ref=unfolded>
            <summary>"More" <span class="quiet">"Timeout, retries and repeats"</span></summary>
            <div class="field-row">{more.collect_view()}</div>
            <div class="field-row">
                {setting("backoff", "Back-off", vec!["linear", "exponential"], form.backoff)}
                {form.when.map(|_| view! { <TextField name="uniqueKey" label="Unique key" hint="One unfinished job per key" value=form.unique_key errors /> })}
            </div>
        </details>
    }
    .into_any()
}
