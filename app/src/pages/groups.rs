//! A queue's groups: who has the backlog, and who is held back.

use jobdeck_model::{Group, QueueName, Result, group};
use leptos::prelude::*;
use leptos_router::hooks::{use_location, use_params_map};

use crate::actions::{Actions, is_viewer};
use crate::components::{CursorPager, Loaded, Snippet, StableList, Title};
use crate::live::{Live, Refresher};
use crate::protocol::{GroupsReport, Hold};
use crate::{paths, server_fns, words};

/// The queue, the search and the cursor.
type Place = (QueueName, String, String);
type Row = (Group, Option<Hold>);

#[derive(Clone, Copy)]
struct Shown {
    queue: StoredValue<QueueName>,
    report: RwSignal<GroupsReport>,
}

#[component]
pub(crate) fn GroupsPage() -> AnyView {
    let (params, query) = (use_params_map(), use_location().search);
    let data = Resource::new(
        move || (params.read().get("queue").unwrap_or_default(), query.get()),
        |(queue, query)| async move {
            let place: Place = (queue.parse()?, paths::search_in(&query), paths::parameter(&query, "cursor"));
            Ok((load(place.clone()).await?, place))
        },
    );
    view! { <Loaded data page=groups_view /> }.into_any()
}

async fn load((queue, search, cursor): Place) -> Result<GroupsReport> {
    server_fns::load_groups(queue, search, cursor).await
}

fn groups_view((first, place): (GroupsReport, Place)) -> AnyView {
    let ((queue, search, cursor), live) = (place.clone(), Live::get());
    let (rows, report) = (RwSignal::new(first.groups.clone()), RwSignal::new(first));
    Effect::new(move || rows.set(report.get().groups));
    provide_context(Shown { queue: StoredValue::new(queue.clone()), report });

    // A read counts all the queue's unfinished jobs, so there is none while the queue's own counts stand still. Only a
    // pause from elsewhere changes no count, and that is noticed within half a minute.
    let (card, refresher) = (live.card(queue.clone()), Refresher::of(report, move || load(place.clone())));
    let sign = move || {
        Some((card.read().as_ref().map(|card| card.summary.counts), live.exact_now().timestamp() / 30))
    };
    refresher.on_beat(2, sign);
    Actions::get().on_operated(move || refresher.request());

    let is_whole = search.is_empty() && cursor.is_empty();
    let name = StoredValue::new(queue.clone());
    view! {
        <Title text=format!("Groups of {queue}") />
        <div class="page-head">
            <nav class="crumbs" aria-label="Breadcrumb">
                <a href=paths::to(paths::OVERVIEW)>"Overview"</a>
                <a href=paths::queue(&queue)>{queue.to_string()}</a>
            </nav>
            <h1>"Groups"</h1>
            <form class="page-buttons list-search" role="search" action=paths::groups(&queue)>
                <input type="search" name="search" data-key="f" aria-label="Search the groups" placeholder="A part of a name" value=search />
            </form>
        </div>
        <p class="lead">{move || report.with(|it| format!("{}. {}", words::counted(it.total, "group"), it.rules))}</p>
        {move || report.read().warning.clone().map(|warning| view! { <p class="lead warning">{warning}</p> })}
        <section class="panel groups" aria-label="Groups">
            <header aria-hidden="true" hidden=move || rows.read().is_empty()>
                <span>"Group"</span><span>"State"</span><span>"Backlog"</span><span>"Active"</span><span>"Oldest wait"</span>
            </header>
            <StableList items=rows key=|(group, _)| group.name.clone() row=group_row />
            <Show when=move || rows.read().is_empty()>{nothing(&name.read_value(), is_whole)}</Show>
            <CursorPager next=Signal::derive(move || report.read().next.clone()) />
        </section>
    }
    .into_any()
}

fn nothing(queue: &QueueName, is_whole: bool) -> AnyView {
    if !is_whole {
        return view! { <p class="empty">"No group with unfinished jobs matches."</p> }.into_any();
    }
    let curl = paths::curl_to_add(&Live::get().origin.get_value(), queue.as_str(), r#"{}, "group": "acme""#);
    view! {
        <div class="empty">
            <h2>"No group has unfinished jobs"</h2>
            <p>"Give each job a group, such as its customer, and no group's backlog delays another."</p>
            <Snippet text=curl />
        </div>
    }
    .into_any()
}

/// The status whose colour it has, and its word.
fn look((group, hold): &Row) -> (&'static str, &'static str) {
    match hold {
        Some(Hold::Paused) => ("failed", "Paused"),
        Some(Hold::Full) => ("scheduled", "At its limit"),
        Some(Hold::Limited) => ("scheduled", "Rate limited"),
        None if group.counts.active > 0 => ("active", "Running"),
        None if group.oldest_due.is_some() => ("ready", "Ready"),
        None => ("cancelled", "Nothing due"),
    }
}

fn group_row(row: Memo<Row>) -> AnyView {
    let (live, actions, Shown { queue, report }) = (Live::get(), Actions::get(), expect_context());
    let name = row.get_untracked().0.name;
    let jobs = paths::jobs_with(&queue.read_value(), Default::default(), "group", &name);
    let backlog = move || group::backlog(&row.read().0);
    let share = move || {
        let largest = report.read().groups.first().map_or(0, |(group, _)| group::backlog(group));
        format!("{}%", (backlog() * 100).div_ceil(largest.max(1)).min(100))
    };
    let active = move || {
        let limit = report.read().slots.map(|slots| format!(" of {slots}"));
        words::number(row.read().0.counts.active) + &limit.unwrap_or_default()
    };
    let oldest = move || match row.read().0.oldest_due {
        Some(since) => words::span((live.ticking_now() - since).num_milliseconds().max(0)),
        None => "–".to_owned(),
    };
    let toggle = move |_| {
        let Group { name, paused, .. } = row.get_untracked().0;
        actions.control_group(queue.get_value(), name, !paused);
    };
    view! {
        <li data-row>
            <a class="name" href=jobs title=name.clone()>{name.clone()}</a>
            <span class="status" data-status=move || look(&row.read()).0><i class="dot"></i>{move || look(&row.read()).1}</span>
            <span class="progress backlog" data-label="Backlog">
                <span class="figure">{move || words::number(backlog())}</span>
                <span class="track"><span class="fill" style:width=share></span></span>
            </span>
            <span data-label="Active">{active}</span>
            <span data-label="Oldest wait">{oldest}</span>
            <div class="buttons">
                <button class="small" hidden=is_viewer() on:click=toggle>{move || if row.read().0.paused { "Resume" } else { "Pause" }}</button>
            </div>
        </li>
    }
    .into_any()
}
