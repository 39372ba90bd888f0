//! The payload, the result and the checkpoint.

use jobdeck_model::{JobState, Json};
use leptos::prelude::*;

use crate::actions::Actions;
use crate::components::{CopyButton, JsonView};
use crate::protocol::Content;
use crate::{server_fns, words};

/// Laying out more would freeze the page. Copying still gives all of it.
const MOST_SHOWN_BYTES: usize = 512 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Payload,
    Result,
    Checkpoint,
}

#[component]
pub(super) fn ContentPanel(job: RwSignal<JobState>, part: Part, content: Memo<Option<Content>>) -> AnyView {
    // A large value that someone has asked for is loaded again when it changes.
    let is_wanted = RwSignal::new(false);
    (move || content.get().map(|content| view! { <Panel job part content is_wanted /> })).into_any()
}

#[component]
fn Panel(job: RwSignal<JobState>, part: Part, content: Content, is_wanted: RwSignal<bool>) -> AnyView {
    let actions = Actions::get();
    let what = match part {
        Part::Payload => "payload",
        Part::Result => "result",
        Part::Checkpoint => "checkpoint",
    };
    let small = content.text.and_then(|text| Json::parse(&text).ok());
    let text = RwSignal::new(small.as_ref().map(Json::pretty));
    let load = move || {
        is_wanted.set(true);
        let (queue, id) = job.with_untracked(|job| (job.queue.to_string(), job.id.to_string()));
        actions.without_asking(async move {
            let whole = server_fns::load_whole_job(queue, id).await?;
            text.try_set(match part {
                Part::Payload => Some(whole.payload),
                Part::Result => whole.result,
                Part::Checkpoint => whole.checkpoint,
            });
            Ok(())
        });
    };
    if small.is_none() && is_wanted.get_untracked() {
        load();
    }
    let large = move || {
        match text.read().as_deref() {
        Some(text) => {
            let (shown, rest) = text.split_at(text.floor_char_boundary(MOST_SHOWN_BYTES));
            let note = (!rest.is_empty())
                .then(|| format!("\n… and {} more. Copy gives all of it.", words::bytes(rest.len())));
            view! { <pre class="json" tabindex="0">{shown.to_owned()} <span class="mark">{note}</span></pre> }
                .into_any()
        }
        None => {
            view! { <p class="on-demand"><button on:click=move |_| load()>{format!("Load the {what}")}</button></p> }
                .into_any()
        }
    }
    };
    view! {
        <section class="panel" aria-label=words::sentence(what)>
            <header>
                <h2>{words::sentence(what)}</h2>
                <span class="quiet">{words::bytes(content.bytes)}</span>
                <Show when=move || text.read().is_some()>
                    <CopyButton what text=Signal::derive(move || text.get().unwrap_or_default()) />
                </Show>
            </header>
            {match small {
                Some(json) => view! { <JsonView json /> }.into_any(),
                None => large.into_any(),
            }}
        </section>
    }
    .into_any()
}
