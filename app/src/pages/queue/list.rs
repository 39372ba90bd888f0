//! A page of jobs that stays current, and holds still while someone is using it.

use jobdeck_model::{JobId, JobState, Page, Searched, StatusFilter, Unreadable, Watch};
use leptos::html::Ol;
use leptos::prelude::*;

use super::Place;
use super::bulk_buttons::BulkButtons;
use crate::actions::{Actions, is_viewer};
use crate::components::{JobRow, Row, Snippet};
use crate::live::{Live, Refresher};
use crate::protocol::Frame;
use crate::{paths, words};

#[derive(Clone, Copy)]
struct List {
    live: Live,
    actions: Actions,
    filter: StatusFilter,
    element: NodeRef<Ol>,
    rows: RwSignal<Vec<Row>>,
    unreadable: RwSignal<Vec<Unreadable>>,
    next: RwSignal<Option<String>>,
    searched: RwSignal<Option<Searched>>,
    selected: RwSignal<Vec<JobId>>,
    /// A newer page, which is kept back so that nothing moves under the pointer.
    waiting: RwSignal<Option<Page>>,
}

impl List {
    fn is_in_use(self) -> bool {
        let is_touched =
            |list: web_sys::HtmlOListElement| list.matches(":hover, :focus-within").unwrap_or(false);
        self.element.get_untracked().is_some_and(is_touched)
            || !self.selected.read_untracked().is_empty()
            || self.actions.prompt.read_untracked().is_some()
    }

    fn row(self, id: JobId) -> Option<Row> {
        self.rows.read_untracked().iter().find(|row| row.id == id).cloned()
    }

    fn belongs(self, job: &JobState) -> bool {
        job.is_under(self.filter, self.live.exact_now())
    }

    /// Updates rows in place, and says whether the page may now have other rows.
    fn hear(self, frame: &Frame) -> bool {
        let mut is_stale = frame.resync || !frame.removed.is_empty();
        for job in &frame.changed {
            is_stale |= match self.row(job.id) {
                // Any change to a job that is not running may be an edit, which shows in its preview or place.
                Some(row) => {
                    row.update(job);
                    !self.belongs(job) || job.status.can_edit()
                }
                None => self.belongs(job),
            };
        }
        frame.removed.iter().filter_map(|id| self.row(*id)).for_each(|row| row.is_deleted.set(true));
        is_stale
    }

    fn receive(self, page: Page) {
        for job in &page.jobs {
            if let Some(row) = self.row(job.id) {
                row.refresh(job);
            }
        }
        self.waiting.set(Some(page));
        self.show_unless_in_use();
    }

    fn show_unless_in_use(self) {
        if self.waiting.read_untracked().is_some() && !self.is_in_use() {
            self.show();
        }
    }

    fn show(self) {
        let Some(page) = self.waiting.write().take() else { return };
        let rows: Vec<Row> =
            page.jobs.iter().map(|job| self.row(job.id).unwrap_or_else(|| Row::new(job))).collect();
        self.selected.update(|ids| ids.retain(|id| rows.iter().any(|row| row.id == *id)));
        self.rows.set(rows);
        self.searched.set(page.searched);
        self.unreadable.set(page.unreadable);
        self.next.set(page.next);
    }

    fn new_rows(self) -> usize {
        let waiting = self.waiting.read();
        waiting.iter().flat_map(|page| &page.jobs).filter(|job| self.row(job.id).is_none()).count()
    }
}

#[component]
pub(super) fn JobList(place: Place, page: Page) -> AnyView {
    let (live, filter) = (Live::get(), place.filter);
    let list = List {
        live,
        actions: Actions::get(),
        filter,
        element: NodeRef::new(),
        rows: RwSignal::new(page.jobs.iter().map(Row::new).collect()),
        unreadable: RwSignal::new(page.unreadable),
        next: RwSignal::new(page.next),
        searched: RwSignal::new(page.searched),
        selected: RwSignal::default(),
        waiting: RwSignal::new(None),
    };
    let loaded = place.clone();
    let refresher = Refresher::new(move || {
        let place = loaded.clone();
        async move { place.load().await.map(|page| list.receive(page)).is_ok() }
    });
    live.follow(Watch { queue: Some(place.queue.clone()), job: None }, move |frame| {
        if list.hear(frame) {
            refresher.request();
        }
    });
    // A scheduled job becomes ready with no change to it, but the counts show it.
    let card = live.card(place.queue.clone());
    let total = Memo::new(move |_| card.read().as_ref().map_or(0, |card| card.summary.counts.of(filter)));
    Effect::watch(move || total.get(), move |_, _, _| refresher.request(), false);
    // Focus can leave without an event, when the button that has it goes.
    Effect::watch(move || live.now.track(), move |(), _, _| list.show_unless_in_use(), false);

    let new_rows = Memo::new(move |_| list.new_rows());
    let is_empty = Memo::new(move |_| list.rows.read().is_empty() && list.unreadable.read().is_empty());
    list.actions.on_operated(move || list.selected.set(Vec::new()));
    let selected = (!is_viewer()).then_some(list.selected);
    let noun = if filter == StatusFilter::Unreadable { "row" } else { "job" };
    let (is_search, is_first_page, place) =
        (!place.search.is_empty(), place.cursor.is_none(), StoredValue::new(place));
    let size = move || match (list.selected.read().len(), list.rows.read().len()) {
        (0, _) if !is_search => words::counted(total.get(), noun),
        (0, rows) if is_first_page && list.next.read().is_none() => format!("{rows} matching"),
        (0, rows) => format!("{rows} matching on this page"),
        (ticked, _) => format!("{ticked} selected"),
    };
    let next_page = move || list.next.get().map(|cursor| place.read_value().path(Some(&cursor)));
    let tick_all = move |is_ticked: bool| {
        list.selected
            .set(list.rows.read_untracked().iter().filter(|_| is_ticked).map(|row| row.id).collect());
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
                    disabled=move || list.rows.read().is_empty()
                    prop:checked=move || !list.selected.read().is_empty()
                    prop:indeterminate=move || (1..list.rows.read().len()).contains(&list.selected.read().len())
                    on:change:target=move |event| tick_all(event.target().checked())
                />
                <h2>{words::status(filter)}</h2>
                <span class="quiet">{size}</span>
                <Show when=move || { new_rows.get() > 0 }>
                    <button class="small primary new-rows" on:click=move |_| list.show()>{move || format!("{} new", new_rows.get())}</button>
                </Show>
                <Show when=move || !list.rows.read().is_empty() || list.searched.read().is_some()>
                    <BulkButtons place=place.get_value() selected=list.selected />
                </Show>
                <nav aria-label="Pages">
                    {(!is_first_page).then(|| view! { <a class="button small" href=place.read_value().path(None)>"First page"</a> })}
                    {move || next_page().map(|href| view! { <a class="button small" href=href>"Next page"</a> })}
                </nav>
            </header>
            <ol node_ref=list.element on:mouseleave=move |_| list.show_unless_in_use()>
                <For each=move || list.unreadable.get() key=|row| (row.id.clone(), row.cause.clone()) let:row>
                    <UnreadableRow row />
                </For>
                <For each=move || list.rows.get() key=|row| row.id let:row>
                    <JobRow row selected />
                </For>
            </ol>
            {move || list.searched.get().map(stopped_short)}
            <Show when=move || is_empty.get() && list.searched.read().is_none()><NoJobs place=place.get_value() /></Show>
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
