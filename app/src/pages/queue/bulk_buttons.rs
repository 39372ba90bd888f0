use jobdeck_model::{BulkAction, JobId, Selection, Status, StatusFilter};
use leptos::prelude::*;

use super::{Place, TypedSearch};
use crate::actions::{Actions, Prompt, is_viewer};
use crate::{paths, words};

/// For the rows that are ticked or, with none, for every job that matches what the search box shows.
#[component]
pub(super) fn BulkButtons(place: Place, selected: RwSignal<Vec<JobId>>) -> AnyView {
    let (actions, filter, place) = (Actions::get(), place.filter, StoredValue::new(place));
    let TypedSearch(search) = expect_context();
    let can_apply = |action: &BulkAction| match filter {
        StatusFilter::All => true,
        StatusFilter::Only(status) => action.applies_to(status),
        StatusFilter::Ready | StatusFilter::Scheduled => action.applies_to(Status::Waiting),
        _ => false,
    };
    let button = |action: BulkAction| {
        let ask = move |_| {
            let (queue, search) = (place.get_value().queue, search.get_untracked());
            let ids = Some(selected.get_untracked()).filter(|ids| !ids.is_empty());
            let (filter, search) = if ids.is_some() { Default::default() } else { (filter, search) };
            actions.ask(Prompt::Bulk(queue, Selection { action, filter, search, ids, limit: None }));
        };
        let label = move || match selected.read().len() {
            0 => format!("{} all", words::verb(action)),
            ticked => format!("{} {ticked}", words::verb(action)),
        };
        let key = move || match action {
            _ if selected.read().is_empty() => None,
            BulkAction::Retry => Some("r"),
            BulkAction::Cancel => Some("c"),
            BulkAction::Delay => Some("d"),
            BulkAction::Priority | BulkAction::Delete => None,
        };
        view! { <button class="small" data-key=key on:click=ask>{label}</button> }
    };
    let export = move || place.with_value(|place| paths::export(&place.queue, filter, &search.read()));
    let buttons = BulkAction::ALL
        .into_iter()
        .filter(|action| !is_viewer() && can_apply(action))
        .map(button)
        .collect_view();
    view! {
        <div class="bulk" role="group" aria-label="Bulk actions">
            {buttons}
            <a class="button small" href=export download hidden=move || !selected.read().is_empty() title="Every matching job, as JSON Lines">"Export"</a>
        </div>
    }.into_any()
}
