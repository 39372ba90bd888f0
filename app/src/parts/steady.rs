use std::hash::Hash;

use leptos::html::Ol;
use leptos::prelude::*;

use crate::actions::Actions;
use crate::live::Live;

/// A list whose rows update in place, and come, go and move only while nobody is using it.
#[component]
pub(crate) fn SteadyList<T, K>(
    items: RwSignal<Vec<T>>,
    key: fn(&T) -> K,
    row: fn(Memo<T>) -> AnyView,
) -> AnyView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    K: Eq + Hash + Clone + Send + Sync + 'static,
{
    let (live, actions, element) = (Live::get(), Actions::get(), NodeRef::<Ol>::new());
    let shown = Memo::new(move |shown: Option<&Vec<T>>| {
        let latest = items.get();
        live.now.track();
        let is_in_use = element
            .get_untracked()
            .is_some_and(|list| list.matches(":hover, :focus-within").unwrap_or(false))
            || actions.prompt.read_untracked().is_some();
        shown.filter(|_| is_in_use).cloned().unwrap_or(latest)
    });
    let follow = move |first: T| {
        row(Memo::new(move |last: Option<&T>| {
            items.read().iter().find(|item| key(item) == key(&first)).or(last).unwrap_or(&first).clone()
        }))
    };
    view! { <ol class="rows" node_ref=element><For each=move || shown.get() key=key children=follow /></ol> }
        .into_any()
}
