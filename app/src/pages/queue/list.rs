//! A page of jobs that stays current, and holds still while someone is using it.

use jobdeck::{JobState, Page, StatusFilter, Unreadable};
use leptos::html::Ol;
use leptos::prelude::*;

use super::Place;
use super::row::{JobRow, Row};
use crate::actions::Actions;
use crate::live::{Live, Refresher};
use crate::parts::Snippet;
use crate::protocol::{Frame, Watch};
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
    /// A newer page, which is kept back so that nothing moves under the pointer.
    waiting: RwSignal<Option<Page>>,
}

impl List {
    fn is_in_use(self) -> bool {
        let is_touched =
            |list: web_sys::HtmlOListElement| list.matches(":hover, :focus-within").unwrap_or(false);
        self.element.get_untracked().is_some_and(is_touched) || self.actions.prompt.read_untracked().is_some()
    }

    fn row(self, id: jobdeck::JobId) -> Option<Row> {
        self.rows.read_untracked().iter().find(|row| row.id == id).cloned()
    }

    fn belongs(self, job: &JobState) -> bool {
        [StatusFilter::All, StatusFilter::Only(job.status), job.listed_under(self.live.exact_now())]
            .contains(&self.filter)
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
        self.rows.set(rows);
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
    let noun = if filter == StatusFilter::Unreadable { "row" } else { "job" };
    let (queue, first_page) =
        (place.queue.clone(), place.cursor.as_ref().map(|_| paths::list(&place.queue, filter)));
    let next_page = move || list.next.get().map(|cursor| paths::page(&queue, filter, &cursor));
    view! {
        <section class="panel list" aria-label="Jobs">
            <header>
                <h2>{words::status(filter)}</h2>
                <span class="quiet">{move || words::counted(total.get(), noun)}</span>
                <Show when=move || { new_rows.get() > 0 }>
                    <button class="small primary new-rows" on:click=move |_| list.show()>{move || format!("{} new", new_rows.get())}</button>
                </Show>
                <nav aria-label="Pages">
                    {first_page.map(|href| view! { <a class="button small" href=href>"First page"</a> })}
                    {move || next_page().map(|href| view! { <a class="button small" href=href>"Next page"</a> })}
                </nav>
            </header>
            <ol node_ref=list.element on:mouseleave=move |_| list.show_unless_in_use()>
                <For each=move || list.unreadable.get() key=|row| (row.id.clone(), row.cause.clone()) let:row>
                    <UnreadableRow row />
                </For>
                <For each=move || list.rows.get() key=|row| row.id let:row>
                    <JobRow row />
                </For>
            </ol>
            {move || is_empty.get().then(|| view! { <NoJobs place=place.clone() /> })}
        </section>
    }
    .into_any()
}

#[component]
fn UnreadableRow(row: Unreadable) -> AnyView {
    view! {
        <li class="job-row">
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
    let curl =
        paths::curl_to_add(&Live::get().origin.get_value(), place.queue.as_str(), r#"{"hello": "world"}"#);
    let heading = match (place.filter, &place.cursor) {
        (_, Some(_)) => "No more jobs".to_owned(),
        (StatusFilter::All, _) => "No jobs yet".to_owned(),
        (filter, _) => format!("Nothing under “{}”", words::status(filter)),
    };
    view! {
        <div class="empty">
            <h3>{heading}</h3>
            <p>"Jobs appear here as they arrive. " <a href=paths::add_to(&place.queue)>"Add one"</a> ", or from a shell:"</p>
            <Snippet text=curl />
        </div>
    }
    .into_any()
}
