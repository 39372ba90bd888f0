//! Is anything wrong? Then every queue at a glance.

mod attention;
mod queue_row;
mod sparkline;
mod table;
mod totals;

use jobdeck_model::QueueName;
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use self::attention::Attention;
use self::table::QueueTable;
use self::totals::{ThroughputChart, Tiles};
use crate::actions::is_viewer;
use crate::components::{ProgressBar, Snippet, Title};
use crate::live::Live;
use crate::paths;
use crate::protocol::{Listing, OverviewQuery};

#[component]
pub(crate) fn OverviewPage() -> AnyView {
    let (live, address) = (Live::get(), use_location().search);
    let query = Memo::new(move |_| OverviewQuery::of(&address.read()));
    let listing = Memo::new(move |_| live.listing.get().unwrap_or_default());
    let is_new_store =
        move || live.listing.read().as_ref().is_some_and(|all| !all.has_queues && all.preparing.is_empty());
    view! {
        <Title text="Overview" />
        <div class="page-head">
            <h1>"Overview"</h1>
            <span class="store">{move || live.store.read().url.clone()}</span>
            <div class="page-buttons">
                <a class="button primary" data-key="a" hidden=is_viewer() href=paths::to(paths::ADD)>"Add job"</a>
            </div>
        </div>
        <Preparing listing />
        <Show when=is_new_store><FirstSteps /></Show>
        <Show when=move || listing.read().has_queues>
            <div class="overview">
                <Tiles query />
                <Attention query />
                <ThroughputChart />
                <QueueTable query listing />
            </div>
        </Show>
    }
    .into_any()
}

/// Large tables, while they are indexed and counted for the first time.
#[component]
fn Preparing(listing: Memo<Listing>) -> AnyView {
    let queues = Memo::new(move |_| listing.read().preparing.clone());
    let item = |(name, indexed): (QueueName, Option<f64>)| {
        let doing = if indexed.is_some() {
            "Building indexes. Its list and Jobdeck's workers wait for them"
        } else {
            "Counting its jobs"
        };
        view! {
            <li>
                <span class="status" data-status="active"><i class="dot"></i>"Preparing"</span>
                <span class="name">{name.to_string()}</span>
                <span class="cause">{doing}</span>
                {indexed.map(|share| view! { <ProgressBar percent=share * 100.0 /> })}
            </li>
        }
    };
    view! {
        <Show when=move || !queues.read().is_empty()>
            <section class="panel preparing" aria-label="Preparing"><ul>{move || queues.get().into_iter().map(item).collect_view()}</ul></section>
        </Show>
    }
    .into_any()
}

#[component]
fn FirstSteps() -> AnyView {
    let curl = paths::curl_to_add(&Live::get().origin.get_value(), "emails", r#"{"to": "ana@example.com"}"#);
    view! {
        <section class="panel empty">
            <h2>"No queues yet"</h2>
            <p>"A queue appears when its first job is added."</p>
            <Snippet text=curl />
            <p>"To run its jobs, name a command in " <code>"jobdeck.toml"</code> ", and reload or restart the server."</p>
            <Snippet text="[queues.emails]\ncommand = [\"python3\", \"send.py\"]".to_owned() />
        </section>
    }
    .into_any()
}
