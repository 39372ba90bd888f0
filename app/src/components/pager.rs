use leptos::prelude::*;

use crate::protocol::Paging;
use crate::words;

/// The foot of a list with numbered pages, if it has more than one. `path` gives a page's address.
#[component]
pub(crate) fn Pager(#[prop(into)] paging: Signal<Paging>, path: Callback<usize, String>) -> AnyView {
    let footer = move || {
        let paging = Some(paging.get()).filter(|paging| paging.total > Paging::ROWS)?;
        let end = paging.total.min(paging.rows_before() + Paging::ROWS);
        let [first, last, all] =
            [paging.rows_before() + 1, end, paging.total].map(|row| words::number(row as u64));
        let link = |label: &'static str, page: usize, exists: bool| {
            exists.then(|| view! { <a class="button small" href=path.run(page)>{label}</a> })
        };
        Some(view! {
            <nav class="pager" aria-label="Pages">
                <span class="quiet">{format!("{first}–{last} of {all}")}</span>
                {link("Previous page", paging.page - 1, paging.page > 1)}
                {link("Next page", paging.page + 1, end < paging.total)}
            </nav>
        })
    };
    footer.into_any()
}

/// The foot of a list that is read by cursors. `path` gives the address for a cursor, which is blank for the first page.
#[component]
pub(crate) fn CursorPager(
    is_first: bool,
    #[prop(into)] next: Signal<Option<String>>,
    /// Of the links to the first page and to the next.
    labels: [&'static str; 2],
    path: Callback<String, String>,
) -> AnyView {
    view! {
        <nav class="form-buttons pages" aria-label="Pages">
            <a class="button" hidden=is_first href=path.run(String::new())>{labels[0]}</a>
            {move || next.get().map(|cursor| view! { <a class="button" href=path.run(cursor)>{labels[1]}</a> })}
        </nav>
    }
    .into_any()
}
