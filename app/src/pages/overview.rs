//! Is anything wrong? Then every queue at a glance.

mod attention;
mod sparkline;

use jobdeck_model::{QueueName, QueueOverview, StatusFilter};
use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate};

use self::attention::Attention;
use self::sparkline::Sparkline;
use crate::actions::is_viewer;
use crate::components::{Each, Pager, ProgressBar, Snippet, Title};
use crate::live::{Live, local_date};
use crate::protocol::{Listing, OverviewQuery};
use crate::{paths, words};

#[component]
pub(crate) fn OverviewPage() -> AnyView {
    let (live, address, navigate) = (Live::get(), use_location().search, use_navigate());
    let query = Memo::new(move |_| OverviewQuery::of(&address.read()));
    let listing = Memo::new(move |_| live.listing.get().unwrap_or_default());
    let (has_queues, paging) =
        (move || listing.read().has_queues, Signal::derive(move || listing.read().paging));
    let is_new_store =
        move || live.listing.read().as_ref().is_some_and(|all| !all.has_queues && all.preparing.is_empty());
    let filter_by = move |part: String| {
        let path = paths::overview(&part, 1, query.read_untracked().all_concerns);
        navigate(&path, NavigateOptions { replace: true, scroll: false, ..paths::as_given() });
    };
    let path = Callback::new(move |page| {
        query.with(|query| paths::overview(&query.filter, page, query.all_concerns))
    });
    let heading = |filter: StatusFilter| {
        view! { <th scope="col" class="count" data-status=filter.as_str()><i class="dot"></i>{words::status(filter)}</th> }
    };
    view! {
        <Title text="Overview" />
        <div class="page-head">
            <h1>"Overview"</h1>
            <div class="page-buttons">
                <input
                    type="search"
                    class="queue-filter"
                    data-key="/"
                    aria-label="Filter the queues"
                    placeholder="Filter"
                    hidden=move || !has_queues()
                    value=query.get_untracked().filter
                    prop:value=move || query.get().filter
                    on:input:target=move |event| filter_by(event.target().value())
                />
                <a class="button primary" data-key="a" hidden=is_viewer() href=paths::to(paths::ADD)>"Add job"</a>
            </div>
        </div>
        <Preparing listing />
        <Show when=is_new_store><FirstSteps /></Show>
        <Show when=has_queues>
            <Attention query />
            <section class="panel" aria-label="Queues">
                <table class="queues">
                    <thead>
                        <tr>
                            <th scope="col">"Queue"</th>
                            {words::LISTS.into_iter().map(heading).collect_view()}
                            <th scope="col" class="flow">"Throughput"</th>
                            <th scope="col" class="count">"Oldest ready"</th>
                            <th scope="col" class="count">"Workers"</th>
                        </tr>
                    </thead>
                    <tbody>
                        <Each each=move || listing.get().queues key=Clone::clone let:name>
                            <QueueRow name />
                        </Each>
                    </tbody>
                </table>
                <Show when=move || listing.read().queues.is_empty()><p class="empty">"No queue has that in its name."</p></Show>
                <Pager paging path />
            </section>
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
            <section class="panel attention" aria-label="Preparing"><ul>{move || queues.get().into_iter().map(item).collect_view()}</ul></section>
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
            <p>"To run its jobs, name a command in " <code>"jobdeck.toml"</code> " and restart the server."</p>
            <Snippet text="[queues.emails]\ncommand = [\"python3\", \"send.py\"]".to_owned() />
        </section>
    }
    .into_any()
}

#[component]
fn QueueRow(name: QueueName) -> AnyView {
    let live = Live::get();
    let card = live.card(name.clone());
    let figure = move |of: &dyn Fn(&QueueOverview) -> u64| card.read().as_ref().map_or(0, of);
    let count = move |filter: StatusFilter| figure(&|card| card.summary.counts.of(filter));
    let share = move |filter: StatusFilter| {
        view! { <i data-status=filter.as_str() class:some=move || { count(filter) > 0 } style:flex-grow=move || count(filter).to_string()></i> }
    };
    let cell = |filter: StatusFilter| {
        view! {
            <td class="count" class:none=move || count(filter) == 0 data-status=filter.as_str() data-label=words::status(filter)>
                <a href=paths::list(&name, filter)>{move || words::number(count(filter))}</a>
            </td>
        }
    };
    let oldest = Memo::new(move |_| card.read().as_ref().and_then(|card| card.oldest_ready));
    let age = move || {
        oldest.get().map_or_else(
            || "–".to_owned(),
            |since| words::span((live.ticking_now() - since).num_milliseconds().max(0)),
        )
    };
    let workers = move || figure(&|card| card.workers as u64);
    view! {
        <tr data-row>
            <th scope="row">
                <a class="name" href=paths::queue(&name)>{name.to_string()}</a>
                <Show when=move || card.read().as_ref().is_some_and(|card| card.summary.paused)>
                    <span class="chip" data-status="failed">"Paused"</span>
                </Show>
                <span class="shares" aria-hidden="true">{words::LISTS.into_iter().map(share).collect_view()}</span>
            </th>
            {words::LISTS.into_iter().map(cell).collect_view()}
            <td class="flow"><Sparkline counts=Memo::new(move |_| card.read().as_ref().map(|card| card.throughput.clone()).unwrap_or_default()) /></td>
            <td class="count" class:none=move || oldest.get().is_none() data-label="Oldest ready"
                title=move || oldest.get().map(|since| local_date(live, since))>{age}</td>
            <td class="count" class:none=move || workers() == 0 data-label="Workers"
                title=move || words::counted(figure(&|card| card.slots as u64), "slot")>{move || words::number(workers())}</td>
        </tr>
    }
    .into_any()
}
