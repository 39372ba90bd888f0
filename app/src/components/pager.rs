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
