//! A page of jobs, with what can be done to them.

use jobdeck_model::{Searched, StatusFilter, Unreadable};
use leptos::prelude::*;

use super::Place;
use super::bulk_buttons::BulkButtons;
use super::rows::Rows;
use crate::actions::{Actions, is_viewer};
use crate::components::{Each, Snippet, job_row};
use crate::live::Live;
use crate::protocol::JobPage;
use crate::{paths, words};

#[component]
pub(super) fn JobList(place: Place, page: JobPage) -> AnyView {
    let (list, filter, card) =
        (Rows::follow(&place, page), place.filter, Live::get().card(place.queue.clone()));
    let total = move || card.read().as_ref().map_or(0, |card| card.summary.counts.of(filter));
    let row_count = Memo::new(move |_| list.shown.read().len());
    let new_rows = Memo::new(move |_| list.new_rows());
    let is_empty = move || row_count.get() == 0 && list.extras.read().unreadable.is_empty();
    Actions::get().on_operated(move || list.selected.set(Vec::new()));
    let selected = (!is_viewer()).then_some(list.selected);
    let noun = if filter == StatusFilter::Unreadable { "row" } else { "job" };
    let (is_search, is_first_page, place) =
        (!place.search.is_empty(), place.cursor.is_none(), StoredValue::new(place));
    let size = move || match (list.selected.read().len(), row_count.get()) {
        (0, _) if !is_search => words::counted(total(), noun),
        (0, rows) if is_first_page && list.extras.read().next.is_none() => format!("{rows} matching"),
        (0, rows) => format!("{rows} matching on this page"),
        (ticked, _) => format!("{ticked} selected"),
    };
    let next_page = move || list.extras.get().next.map(|cursor| place.read_value().path(Some(&cursor)));
    let tick_all = move |is_ticked: bool| {
        list.selected
            .set(list.shown.read_untracked().iter().filter(|_| is_ticked).map(|row| row.id).collect());
    };
    let stopped_short = move |searched: Searched| {
        let (read, all) = (words::number(searched.jobs), words::counted(searched.of, "job"));
        let text = format!("Searched {read} of {all} so far.");
        view! { <footer role="status"><span class="quiet">{text}</span><a class="button small" href=next_page>"Search further"</a></footer> }
    };
    view! {
        <section class="panel list" class:unticked=selected.is_none() aria-label="Jobs">
            <header>
                <input
                    type="checkbox"
                    aria-label="Select every row"
                    hidden=selected.is_none()
                    disabled=move || row_count.get() == 0
                    prop:checked=move || !list.selected.read().is_empty()
                    prop:indeterminate=move || (1..row_count.get()).contains(&list.selected.read().len())
                    on:change:target=move |event| tick_all(event.target().checked())
                />
                <h2>{words::status(filter)}</h2>
                <span class="quiet">{size}</span>
                <Show when=move || { new_rows.get() > 0 }>
                    <button class="small primary new-rows" on:click=move |_| list.show()>{move || format!("{} new", new_rows.get())}</button>
                </Show>
                <Show when=move || row_count.get() != 0 || list.extras.read().searched.is_some()>
                    <BulkButtons place=place.get_value() selected=list.selected />
                </Show>
                <nav aria-label="Pages">
                    {(!is_first_page).then(|| view! { <a class="button small" href=place.read_value().path(None)>"First page"</a> })}
                    {move || next_page().map(|href| view! { <a class="button small" href=href>"Next page"</a> })}
                </nav>
            </header>
            <ol node_ref=list.element on:mouseleave=move |_| list.show_unless_in_use()>
                <Each each=move || list.extras.get().unreadable key=|row| (row.id.clone(), row.cause.clone()) let:row>
                    <UnreadableRow row />
                </Each>
                <Each each=move || list.shown.get() key=|row| row.id children=move |row| job_row(row, selected) />
            </ol>
            {move || list.extras.read().searched.map(stopped_short)}
            <Show when=move || is_empty() && list.extras.read().searched.is_none()><NoJobs place=place.get_value() /></Show>
        </section>
    }
    .into_any()
}

#[component]
fn UnreadableRow(row: Unreadable) -> AnyView {
    view! {
        <li class="job-row">
            <span></span>
            <span class="status" data-status="unreadable"><i class="dot"></i>"Unreadable"</span>
            <div class="what">
                <span class="name mono">{row.id}</span>
                <span class="second error">{row.cause}</span>
            </div>
        </li>
    }
    .into_any()
}

#[component]
fn NoJobs(place: Place) -> AnyView {
    if !place.search.is_empty() {
        let (href, label) = match place.filter {
            StatusFilter::All => (paths::queue(&place.queue), "Clear the search"),
            _ => (paths::page(&place.queue, StatusFilter::All, &place.search, None), "Search every status"),
        };
        let heading = if place.cursor.is_some() { "No more jobs match" } else { "No job matches" };
        return view! { <div class="empty"><h3>{heading}</h3><a class="button" href=href>{label}</a></div> }
            .into_any();
    }
    let curl =
        paths::curl_to_add(&Live::get().origin.get_value(), place.queue.as_str(), r#"{"hello": "world"}"#);
    let heading = match (place.filter, &place.cursor) {
        (_, Some(_)) => "No more jobs".to_owned(),
        (StatusFilter::All, _) => "No jobs yet".to_owned(),
        (filter, _) => format!("Nothing under “{}”", words::status(filter)),
    };
    let invitation = (!is_viewer())
        .then(|| view! { <a href=paths::add_to(&place.queue)>"Add one"</a> ", or from a shell:" });
    view! {
        <div class="empty">
            <h3>{heading}</h3>
            <p>"Jobs appear here as they arrive. " {invitation}</p>
            {(!is_viewer()).then(|| view! { <Snippet text=curl /> })}
        </div>
    }
    .into_any()
}
