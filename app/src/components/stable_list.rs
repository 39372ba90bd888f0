use std::hash::Hash;

use chrono::{DateTime, TimeDelta, Utc};
use leptos::html::Ol;
use leptos::prelude::*;

use super::Each;
use crate::actions::Actions;
use crate::live::Live;

/// What changes this soon after someone's own action is what they asked for, so it is not held back.
const ANSWER_WITHIN: TimeDelta = TimeDelta::seconds(3);

/// A list whose rows update in place, and come, go and move only while nobody is using it.
#[component]
pub(crate) fn StableList<T, K>(
    items: RwSignal<Vec<T>>,
    key: fn(&T) -> K,
    row: fn(Memo<T>) -> AnyView,
) -> AnyView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    K: Eq + Hash + Clone + Send + Sync + 'static,
{
    let (live, actions, element) = (Live::get(), Actions::get(), NodeRef::<Ol>::new());
    let (shown, acted) = (RwSignal::new(items.get_untracked()), RwSignal::new(None::<DateTime<Utc>>));
    let show = move || shown.set(items.get_untracked());
    actions.on_operated(move || acted.set(Some(live.exact_now())));
    Effect::new(move || {
        // At each tick too, since the focus can leave without an event.
        let now = live.ticking_now();
        let is_answer = acted.get().is_some_and(|acted| now - acted < ANSWER_WITHIN);
        let is_in_use = actions.prompt.read().is_some()
            || element.get().is_some_and(|list| list.matches(":hover, :focus-within").unwrap_or(false));
        let is_stale = *items.read() != *shown.read_untracked();
        if is_stale && (is_answer || !is_in_use || items.read().is_empty()) {
            show();
        }
    });
    let held_back = Memo::new(move |_| {
        let only_in = |these: &[T], those: &[T]| {
            these.iter().filter(|one| those.iter().all(|other| key(other) != key(one))).count()
        };
        let (items, shown) = (items.read(), shown.read());
        match (only_in(&items, &shown), only_in(&shown, &items)) {
            (0, 0) => None,
            (0, gone) => Some(format!("{gone} gone")),
            (new, _) => Some(format!("{new} new")),
        }
    });
    let follow = move |first: T| {
        row(Memo::new(move |last: Option<&T>| {
            items.read().iter().find(|item| key(item) == key(&first)).or(last).unwrap_or(&first).clone()
        }))
    };
    view! {
        <Show when=move || held_back.read().is_some()>
            <button class="small primary new-rows" on:click=move |_| show()>{move || held_back.get()}</button>
        </Show>
        <ol class="rows" node_ref=element><Each each=move || shown.get() key=key children=follow /></ol>
    }
    .into_any()
}
