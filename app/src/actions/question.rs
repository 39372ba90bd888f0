//! The frame of every dialog.

use futures::future::LocalBoxFuture;
use jobdeck_model::Result;
use leptos::ev::{Event, KeyboardEvent};
use leptos::html::{Button, Dialog};
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::Actions;
use crate::components::{FormError, FormErrors};

/// Reads the form, and returns the future that sends it.
pub(super) type Sender = Box<dyn Fn() -> Result<LocalBoxFuture<'static, Result<()>>>>;

pub(super) fn sender<F>(read_form: impl Fn() -> Result<F> + 'static) -> Sender
where
    F: Future<Output = Result<()>> + 'static,
{
    Box::new(move || Ok(Box::pin(read_form()?)))
}

#[component]
pub(super) fn Question(
    #[prop(into)] title: Signal<String>,
    #[prop(into)] about: Signal<String>,
    /// The label of the button that sends. Without one, the dialog can only be closed.
    #[prop(optional, into)]
    confirm: Signal<String>,
    #[prop(optional)] destructive: bool,
    /// While this holds, sending is a step on the way, and the dialog stays open.
    #[prop(optional, into)]
    has_more_steps: Signal<bool>,
    #[prop(optional)] more_buttons: Option<AnyView>,
    #[prop(default = FormErrors::new())] errors: FormErrors,
    #[prop(optional)] send: Option<Sender>,
    #[prop(optional)] children: Option<Children>,
) -> AnyView {
    let (actions, dialog, busy) = (Actions::get(), NodeRef::<Dialog>::new(), RwSignal::new(false));
    dialog.on_load(|dialog| _ = dialog.show_modal());
    // Closing, rather than removing it, gives the focus back to where it was.
    let close = move || dialog.try_get_untracked().flatten().into_iter().for_each(|dialog| dialog.close());
    let (is_changed, asks_to_discard) = (StoredValue::new(false), RwSignal::new(false));
    // Escape and Close ask before they drop what was typed. A second Escape withdraws that question.
    let dismiss = move |event: &Event| {
        event.prevent_default();
        if is_changed.get_value() { asks_to_discard.update(|asks| *asks ^= true) } else { close() }
    };
    let note_change = move |_| {
        is_changed.set_value(true);
        asks_to_discard.set(false);
    };
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Escape" && !event.is_composing() {
            dismiss(&event);
        }
    };
    // One button both closes and goes back to editing, so that the focus is never on a button that has gone.
    let first_button = NodeRef::<Button>::new();
    Effect::new(move || {
        _ = first_button.get().filter(|_| asks_to_discard.get()).map(|button| button.focus())
    });
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let Some(send) =
            send.as_ref().filter(|_| !busy.get_untracked() && !confirm.read_untracked().is_empty())
        else {
            return;
        };
        let (stays_open, sent) = (has_more_steps.get_untracked(), untrack(send));
        busy.set(true);
        spawn_local(async move {
            let done = async { sent?.await }.await;
            busy.try_set(false);
            match done {
                Ok(()) if stays_open => _ = errors.0.try_set(None),
                Ok(()) => close(),
                Err(error) if errors.0.is_disposed() => actions.toasts.complain(error),
                Err(error) => errors.0.set(Some(error)),
            }
        });
    };
    view! {
        <dialog
            node_ref=dialog
            aria-labelledby="dialog-title"
            on:keydown=on_key
            on:cancel=move |event: Event| dismiss(&event)
            on:close=move |_: Event| actions.prompt.set(None)
        >
            <form on:submit=submit on:input=note_change novalidate>
                <h2 id="dialog-title" aria-live="polite">{title}</h2>
                <p class="about">{about}</p>
                {children.map(|children| children())}
                <FormError errors />
                <div class="form-buttons">
                    <p role="alert" hidden=move || !asks_to_discard.get()>"Discard your changes?"</p>
                    <button type="button" node_ref=first_button on:click=move |event| dismiss(&event)>
                        {move || if asks_to_discard.get() { "Keep editing" } else { "Close" }}
                    </button>
                    <button type="button" class="danger" hidden=move || !asks_to_discard.get() on:click=move |_| close()>"Discard"</button>
                    <span class="more-buttons" hidden=asks_to_discard>{more_buttons}</span>
                    <button
                        type="submit"
                        class=if destructive { "danger" } else { "primary" }
                        hidden=move || confirm.read().is_empty() || asks_to_discard.get()
                        aria-disabled=move || busy.get().then_some("true")
                    >
                        {confirm}
                    </button>
                </div>
            </form>
        </dialog>
    }
    .into_any()
}
