use leptos::prelude::*;

/// Names the tab. Not `leptos_meta`'s, which writes the text into the server's HTML unescaped.
#[component]
pub(crate) fn Title(#[prop(into)] text: Signal<String>) -> impl IntoView {
    Effect::new(move || document().set_title(&format!("{} · Jobdeck", text.read())));
}
