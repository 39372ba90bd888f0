//! Form fields that show an error next to the one that it is about.

use jobdeck_model::Error;
use leptos::prelude::*;

use crate::words;

#[derive(Clone, Copy)]
pub(crate) struct FormErrors(pub(crate) RwSignal<Option<Error>>);

impl FormErrors {
    pub(crate) fn new() -> Self {
        Self(RwSignal::new(None))
    }

    /// The first part of the path of the field at fault.
    pub(crate) fn field(self) -> Option<String> {
        self.0.read().as_ref()?.field()?.split(['.', '[']).next().map(str::to_owned)
    }

    pub(crate) fn about(self, name: &str) -> Option<String> {
        let error = self.0.get().filter(|_| self.field().as_deref() == Some(name))?;
        Some(if error.field() == Some(name) { words::sentence(error.reason()) } else { error.to_string() })
    }

    pub(crate) fn clear(self, name: &str) {
        if untrack(|| self.about(name)).is_some() {
            self.0.set(None);
        }
    }
}

#[component]
pub(crate) fn FieldError(name: &'static str, #[prop(into)] cause: Signal<Option<String>>) -> AnyView {
    (move || {
        cause
            .get()
            .map(|cause| view! { <p class="field-error" id=format!("{name}-error") role="alert">{cause}</p> })
    })
    .into_any()
}

/// An error that is about no one field.
#[component]
pub(crate) fn FormError(errors: FormErrors) -> AnyView {
    let cause = move || {
        errors.0.get().filter(|error| error.field().is_none()).map(|error| words::sentence(error.reason()))
    };
    view! { <FieldError name="form" cause=Signal::derive(cause) /> }.into_any()
}

/// `name` is the field's name in the HTTP API, which is how errors refer to it.
#[component]
pub(crate) fn TextField(
    name: &'static str,
    label: &'static str,
    value: RwSignal<String>,
    errors: FormErrors,
    #[prop(optional)] hint: Option<&'static str>,
    #[prop(optional)] kind: Option<&'static str>,
    #[prop(optional)] list: Option<&'static str>,
) -> AnyView {
    let cause = Signal::derive(move || errors.about(name));
    view! {
        <div class="field">
            <label for=format!("{name}-field")>{label}</label>
            <input
                id=format!("{name}-field")
                type=kind.unwrap_or("text")
                placeholder=hint
                list=list
                autocomplete="off"
                spellcheck="false"
                aria-invalid=move || cause.read().is_some().then_some("true")
                aria-describedby=move || cause.read().is_some().then(|| format!("{name}-error"))
                value=value.get_untracked()
                prop:value=value
                on:input:target=move |event| {
                    value.set(event.target().value());
                    errors.clear(name);
                }
            />
            <FieldError name cause />
        </div>
    }
    .into_any()
}

/// Each choice is a value and its label.
#[component]
pub(crate) fn ChoiceField(
    name: &'static str,
    label: &'static str,
    choices: Vec<(&'static str, String)>,
    value: RwSignal<String>,
) -> AnyView {
    let chosen = value.get_untracked();
    let option = |(value, label): (&'static str, String)| view! { <option value=value selected=chosen == value>{label}</option> };
    view! {
        <div class="field">
            <label for=format!("{name}-field")>{label}</label>
            <select id=format!("{name}-field") on:change:target=move |event| value.set(event.target().value())>
                {choices.into_iter().map(option).collect_view()}
            </select>
        </div>
    }
    .into_any()
}

/// The contents of a `<datalist>` of queues.
pub(crate) fn queue_options(names: &[jobdeck_model::QueueName]) -> AnyView {
    names.iter().map(|name| view! { <option value=name.to_string()></option> }).collect_view().into_any()
}
