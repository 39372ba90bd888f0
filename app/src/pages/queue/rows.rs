//! The rows of a page of jobs, which the server keeps current, and which hold still while someone is using them.

use jobdeck_model::{JobId, QueueName};
use leptos::html::Ol;
use leptos::prelude::*;

use super::Place;
use crate::actions::Actions;
use crate::components::Row;
use crate::live::Live;
use crate::protocol::{JobChanges, JobPage, ListExtras, RowChanges, Topic};

/// A hidden tab has no animation frames, so it draws whenever this many changes are waiting.
const MOST_UNDRAWN: usize = 50;

#[derive(Clone)]
struct Window {
    rows: Vec<Row>,
    extras: ListExtras,
}

#[derive(Clone, Copy)]
pub(super) struct Rows {
    actions: Actions,
    pub(super) element: NodeRef<Ol>,
    pub(super) shown: RwSignal<Vec<Row>>,
    pub(super) extras: RwSignal<ListExtras>,
    pub(super) selected: RwSignal<Vec<JobId>>,
    /// The page as the server has it. It is ahead of what is shown while the list is in use.
    latest: RwSignal<Window>,
    undrawn: StoredValue<Vec<RowChanges>>,
}

fn find(rows: &[Row], id: JobId) -> Option<&Row> {
    rows.iter().find(|row| row.id == id)
}

impl Rows {
    pub(super) fn follow(place: &Place, first: JobPage) -> Self {
        let (live, rows) = (Live::get(), first.jobs.into_iter().map(Row::new).collect::<Vec<Row>>());
        let list = Self {
            actions: Actions::get(),
            element: NodeRef::new(),
            shown: RwSignal::new(rows.clone()),
            extras: RwSignal::new(first.extras.clone()),
            selected: RwSignal::default(),
            latest: RwSignal::new(Window { rows, extras: first.extras }),
            undrawn: StoredValue::default(),
        };
        let topic = Topic::List(place.queue.clone(), place.query());
        live.follow(move || Some(topic.clone()), move |changes| list.draw_soon(changes));
        list.follow_held_rows(live, place.queue.clone());
        // Focus can leave without an event, when the button that has it goes.
        Effect::watch(move || live.now.track(), move |(), _, _| list.show_unless_in_use(), false);
        list
    }

    /// Rows that are held on the screen after they have left the server's page are followed by their ids.
    fn follow_held_rows(self, live: Live, queue: QueueName) {
        let held = Memo::new(move |_| {
            let (shown, latest) = (self.shown.read(), self.latest.read());
            let has_left = |row: &Row| find(&latest.rows, row.id).is_none();
            shown.iter().any(has_left).then(|| shown.iter().map(|row| row.id).collect::<Vec<JobId>>())
        });
        let topic = move || {
            let (ids, shown) = (held.get()?, self.shown.read_untracked());
            let previews = shown.iter().filter(|row| !row.has_preview()).map(|row| row.id).collect();
            Some(Topic::Jobs { queue: queue.clone(), ids, previews })
        };
        live.follow(topic, move |changed| self.draw_soon(RowChanges { changed, ..RowChanges::default() }));
    }

    /// Draws the changes in the next animation frame, with any others that come before it.
    fn draw_soon(self, changes: RowChanges) {
        self.undrawn.write_value().push(changes);
        match self.undrawn.with_value(Vec::len) {
            1 => request_animation_frame(move || self.draw()),
            MOST_UNDRAWN.. => self.draw(),
            _ => {}
        }
    }

    fn draw(self) {
        // The page may have been left since the frame was asked for.
        let Some(undrawn) = self.undrawn.try_update_value(std::mem::take) else { return };
        undrawn.into_iter().for_each(|changes| self.apply(changes));
        self.show_unless_in_use();
    }

    fn apply(self, changes: RowChanges) {
        let RowChanges { starts_afresh, left, entered, changed, extras } = changes;
        let (shown, mut latest) = (self.shown.read_untracked(), self.latest.write());
        latest.rows.retain(|row| !starts_afresh && !left.contains(&row.id));
        for (at, job) in entered {
            let row = match find(&shown, job.state.id) {
                Some(row) => {
                    row.update(job);
                    row.clone()
                }
                None => Row::new(job),
            };
            let at = at.min(latest.rows.len());
            latest.rows.insert(at, row);
        }
        extras.into_iter().for_each(|extras| latest.extras = extras);
        let JobChanges { states, previews, removed, .. } = changed;
        let row = |id: JobId| find(&shown, id).or_else(|| find(&latest.rows, id)).into_iter();
        states.into_iter().for_each(|state| row(state.id).for_each(|row| row.set_state(state.clone())));
        previews.into_iter().for_each(|(id, text)| row(id).for_each(|row| row.set_preview(text.clone())));
        removed.into_iter().flat_map(row).for_each(Row::mark_deleted);
    }

    fn is_in_use(self) -> bool {
        let is_touched =
            |list: web_sys::HtmlOListElement| list.matches(":hover, :focus-within").unwrap_or(false);
        self.element.get_untracked().is_some_and(is_touched)
            || !self.selected.read_untracked().is_empty()
            || self.actions.prompt.read_untracked().is_some()
    }

    pub(super) fn show_unless_in_use(self) {
        if !self.is_in_use() {
            self.show();
        }
    }

    /// Shows the page as the server has it. A signal is written only if it changes, since each write redraws.
    pub(super) fn show(self) {
        let Window { rows, extras } = self.latest.get_untracked();
        self.selected.maybe_update(|ids| ids.extract_if(.., |id| find(&rows, *id).is_none()).count() > 0);
        self.extras.maybe_update(|shown| std::mem::replace(shown, extras) != *shown);
        self.shown.maybe_update(|shown| {
            let earlier = std::mem::replace(shown, rows);
            earlier.iter().map(|row| row.id).ne(shown.iter().map(|row| row.id))
        });
    }

    /// How many rows wait to be shown.
    pub(super) fn new_rows(self) -> usize {
        let shown = self.shown.read();
        self.latest.read().rows.iter().filter(|row| find(&shown, row.id).is_none()).count()
    }
}
