use jobdeck_model::Json;
use leptos::prelude::*;

use super::FormErrors;
use super::field::FieldError;
use crate::words;

/// Larger text is checked on saving only, so that typing stays quick.
const CHECKED_WHILE_TYPING: usize = 256 * 1024;

/// Blank text stands for `{}`.
pub(crate) fn typed_payload(text: &str) -> jobdeck_model::Result<Json> {
    Json::parse(if text.trim().is_empty() { "{}" } else { text }).map_err(|error| error.within("payload"))
}

/// A text area with line numbers, which marks the line of a syntax error.
#[component]
pub(crate) fn JsonEditor(text: RwSignal<String>, errors: FormErrors) -> AnyView {
    let syntax = Memo::new(move |_| {
        let text = text.read();
        let is_checked = !text.trim().is_empty() && text.len() <= CHECKED_WHILE_TYPING;
        is_checked.then(|| Json::parse(&text).err()).flatten().map(|error| words::sentence(error.reason()))
    });
    let cause = Signal::derive(move || syntax.get().or_else(|| errors.about("payload")));
    let bad_line = move || cause.get()?.rsplit_once(" at line ")?.1.split(' ').next()?.parse::<usize>().ok();
    let lines = Memo::new(move |_| text.read().split('\n').count());
    let numbers = move || (1..=lines.get()).map(|line| format!("{line}\n")).collect::<String>();
    let scrolled = RwSignal::new(0.0_f64);
    view! {
        <div class="field">
            <label for="payload-field">"Payload"</label>
            <div class="editor">
                <div class="gutter" aria-hidden="true" style:top=move || format!("{}px", -scrolled.get())>
                    <pre>{numbers}</pre>
                    {move || bad_line().map(|line| view! { <mark style=format!("--line-number: {line}")></mark> })}
                </div>
                <textarea
                    id="payload-field"
                    wrap="off"
                    spellcheck="false"
                    autocapitalize="off"
                    placeholder=r#"{"to": "ana@example.com"}"#
                    aria-invalid=move || cause.read().is_some().then_some("true")
                    aria-describedby=move || cause.read().is_some().then_some("payload-error")
                    prop:value=text
                    on:scroll:target=move |event| scrolled.set(f64::from(event.target().scroll_top()))
                    on:input:target=move |event| {
                        text.set(event.target().value());
                        errors.clear("payload");
                    }
                ></textarea>
            </div>
            <FieldError name="payload" cause />
        </div>
    }
    .into_any()
}
