//! Who did what, and why.

use jobdeck_model::AuditEntry;
use jobdeck_model::audit::AuditPage as Trail;
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use crate::components::{CursorPager, Loaded, Moment, Snippet, StableList, Title};
use crate::live::Refresher;
use crate::{paths, server_fns, words};

#[component]
pub(crate) fn AuditPage() -> AnyView {
    let location = use_location();
    let data = Resource::new(
        move || (paths::search_in(&location.search.read()), location.query.read().get("cursor")),
        |(search, cursor)| async {
            Ok((server_fns::load_audit(search.clone(), cursor.clone()).await?, search, cursor))
        },
    );
    view! { <Loaded data page=|(first, search, cursor)| view! { <Audit first search cursor /> }.into_any() /> }.into_any()
}

#[component]
fn Audit(first: Trail, search: String, cursor: Option<String>) -> AnyView {
    let (entries, next, search) =
        (RwSignal::new(first.entries), RwSignal::new(first.next), StoredValue::new(search));
    let is_newest = cursor.is_none();
    // Later pages do not change, and a search may have read far.
    if is_newest && search.read_value().is_empty() {
        let load = move || async move {
            let Ok(page) = server_fns::load_audit(String::new(), None).await else { return false };
            entries.set(page.entries);
            next.set(page.next);
            true
        };
        Refresher::new(load).every(2);
    }
    let nothing = if search.read_value().is_empty() { "Nothing yet" } else { "Nothing matches" };
    view! {
        <Title text="Audit" />
        <div class="page-head">
            <h1>"Audit"</h1>
            <form class="page-buttons list-search" role="search" action=paths::to(paths::AUDIT)>
                <input type="search" name="search" data-key="f" aria-label="Search the audit trail" placeholder="A name, queue, job id or word" value=search.get_value() />
            </form>
        </div>
        <section class="panel audit" aria-label="Audit trail">
            <header aria-hidden="true" hidden=move || entries.read().is_empty()>
                <span>"When"</span><span>"Who"</span><span>"What and why"</span><span>"Queue"</span>
            </header>
            <StableList items=entries key=|entry| (entry.date, entry.queue.clone(), entry.job, entry.action.clone()) row=|entry| line(entry.get_untracked()) />
            <Show when=move || entries.read().is_empty()>
                <div class="empty">
                    <h2>{nothing}</h2>
                    <p>"What people do here, through the API and on the command line is kept for a year."</p>
                    <Show when=move || search.read_value().is_empty()>
                        <p>"To see who did it, give each person an account:"</p>
                        <Snippet text="jobdeck user add ana --role operator".to_owned() />
                    </Show>
                </div>
            </Show>
            <CursorPager next labels=["Newest", "Newer", "Older"] />
        </section>
    }
    .into_any()
}

fn line(entry: AuditEntry) -> AnyView {
    let job = entry.queue.as_ref().zip(entry.job).map(|(queue, id)| {
        view! { " " <a class="mono" href=paths::job(queue, id)>{words::short_id(id)}</a> }
    });
    view! {
        <li data-row>
            <span class="quiet"><Moment time=entry.date /></span>
            <span class="name" class:quiet=entry.by.is_none()>{entry.by.clone().unwrap_or_else(|| "Not signed in".to_owned())}</span>
            <div class="what">
                <span>{entry.action}{job}</span>
                {entry.reason.map(|reason| view! { <span class="quiet">{reason}</span> })}
            </div>
            {entry.queue.map(|queue| view! { <a class="name" href=paths::queue(&queue)>{queue.to_string()}</a> })}
        </li>
    }
    .into_any()
}
