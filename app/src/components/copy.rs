use leptos::prelude::*;
use wasm_bindgen_futures::JsFuture;

use super::Toasts;

#[component]
pub(crate) fn CopyButton(what: &'static str, #[prop(into)] text: Signal<String>) -> AnyView {
    let toasts = Toasts::get();
    let copy = move |_| {
        let text = text.get_untracked();
        leptos::task::spawn_local(async move {
            // There is no clipboard on a page that came over plain HTTP from another machine.
            let clipboard = window().is_secure_context().then(|| window().navigator().clipboard());
            match clipboard {
                Some(clipboard) if JsFuture::from(clipboard.write_text(&text)).await.is_ok() => {
                    toasts.say(format!("Copied the {what}"));
                }
                _ => toasts.complain("the browser allows no copying here; select the text instead"),
            }
        });
    };
    view! { <button type="button" class="small" aria-label=format!("Copy the {what}") on:click=copy>"Copy"</button> }
        .into_any()
}

#[component]
pub(crate) fn Snippet(text: String) -> AnyView {
    view! {
        <div class="snippet">
            <pre>{text.clone()}</pre>
            <CopyButton what="snippet" text />
        </div>
    }
    .into_any()
}
