//! Who is working which queue, and on what, by host.

use jobdeck_model::JobId;
use leptos::html::Section;
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use crate::actions::ConcurrencyButton;
use crate::components::{Each, Loaded, Moment, Pager, Snippet, StableList, Title, catch_up, steady};
use crate::live::Refresher;
use crate::protocol::{Fleet, Host, Load, WorkerReport};
use crate::{paths, server_fns, words};

/// `?host=` keeps to one host, and shows all its workers.
#[component]
pub(crate) fn WorkersPage() -> AnyView {
    let query = use_location().search;
    let data = Resource::new(
        move || (paths::parameter(&query.read(), "host"), paths::page_in(&query.read())),
        |(host, page)| async move { Ok((server_fns::load_workers(host.clone(), page).await?, host)) },
    );
    view! { <Loaded data page=workers_view /> }.into_any()
}

fn in_use(load: Load) -> String {
    format!("{} of {} in use", words::number(load.running), words::counted(load.slots, "slot"))
}

fn workers_view((first, host): (Fleet, String)) -> AnyView {
    let (page, is_one_host, host) = (first.paging.page, !host.is_empty(), StoredValue::new(host));
    let (fleet, element) = (RwSignal::new(first), NodeRef::<Section>::new());
    Refresher::of(fleet, move || server_fns::load_workers(host.get_value(), page)).every(1);
    let latest = Signal::derive(move || {
        fleet.read().hosts.iter().map(|host| host.name.clone()).collect::<Vec<String>>()
    });
    let names = steady(
        latest,
        move || element.get().map(Into::into),
        |latest, shown| latest.is_empty() || shown.is_empty(),
    );
    let held_back =
        Signal::derive(move || (*latest.read() != *names.read()).then(|| "Hosts have changed".to_owned()));
    let panel = move |name: String| {
        // A host that has gone keeps its panel while the page is in use.
        let host = Memo::new(move |_| {
            let found = fleet.read().hosts.iter().find(|host| host.name == name).cloned();
            found.unwrap_or_else(|| Host { name: name.clone(), workers: Vec::new(), load: Load::default() })
        });
        view! { <HostPanel host is_whole=is_one_host /> }
    };
    view! {
        <Title text="Workers" />
        <div class="page-head">
            <h1>"Workers"</h1>
            <span class="chip">{move || in_use(fleet.read().load)}</span>
            {catch_up(held_back, move || names.set(latest.get_untracked()))}
            {is_one_host.then(|| view! { <div class="page-buttons"><a class="button" href=paths::workers("", 1)>"Every host"</a></div> })}
        </div>
        <section class="column" aria-label="Workers" node_ref=element>
            <Each each=move || names.get() key=Clone::clone children=panel />
            <Show when=move || is_one_host && names.read().is_empty()><p class="panel empty">"No worker is on that host."</p></Show>
            <Show when=move || !is_one_host && names.read().is_empty()>
                <div class="panel empty">
                    <h2>"No workers"</h2>
                    <p>"Name a command for a queue in " <code>"jobdeck.toml"</code> ", and reload or restart the server, or run " <code>"jobdeck work"</code> "."</p>
                    <Snippet text="[queues.emails]\ncommand = [\"python3\", \"send.py\"]".to_owned() />
                </div>
            </Show>
            <Pager paging=Memo::new(move |_| fleet.read().paging) path=Callback::new(move |page| paths::workers(&host.read_value(), page)) />
        </section>
    }
    .into_any()
}

#[component]
fn HostPanel(host: Memo<Host>, is_whole: bool) -> AnyView {
    let (name, load) = (host.get_untracked().name, Memo::new(move |_| host.read().load));
    let workers = Memo::new(move |_| host.get().workers);
    let has_more = move || !is_whole && load.get().workers > workers.read().len() as u64;
    let trouble = move || {
        let silent = Some(load.get().in_trouble).filter(|silent| *silent > 0)?;
        Some(
            view! { <span class="chip" data-status="terminated">{format!("{} silent", words::number(silent))}</span> },
        )
    };
    view! {
        <div class="panel workers">
            <header>
                <h2>{name.clone()}</h2>
                <span class="quiet">{move || format!("{}, {}", words::counted(load.get().workers, "worker"), in_use(load.get()))}</span>
                {trouble}
                <a class="button small" href=paths::workers(&name, 1) hidden=move || !has_more()>"Show all"</a>
            </header>
            <div class="headings" aria-hidden="true">
                <span>"Queue"</span><span>"Slots in use"</span><span>"Current jobs"</span><span>"Last heartbeat"</span>
            </div>
            <StableList items=workers key=|worker| worker.id.clone() row=|worker| view! { <WorkerRow worker /> }.into_any() />
        </div>
    }
    .into_any()
}

#[component]
fn WorkerRow(worker: Memo<WorkerReport>) -> AnyView {
    let first = worker.get_untracked();
    let (_, pid) = first.host_and_pid();
    let (is_node, is_remote) = (first.slots.is_none(), pid == words::REMOTE);
    let process = match (is_node, is_remote) {
        (true, _) => format!("Node process {pid}"),
        (_, true) => "Remote, over HTTP".to_owned(),
        _ => format!("Process {pid}"),
    };
    let slots = move || match worker.with(|worker| (worker.running, worker.slots)) {
        (running, Some(slots)) => format!("{running} of {slots}"),
        (running, None) => format!("{running} running"),
    };
    let share = move || {
        worker
            .with(|worker| format!("{}%", (100 * worker.running / worker.slots.unwrap_or(1).max(1)).min(100)))
    };
    let job = move |(id, name): (JobId, String)| view! { <a href=paths::job(&worker.read_untracked().queue, id)>{name}</a> };
    let more = move || match worker
        .with(|worker| (worker.running, worker.running.saturating_sub(worker.jobs.len())))
    {
        (0, _) => "None".to_owned(),
        (_, 0) => String::new(),
        (_, more) => format!("and {more} more"),
    };
    let beat = Memo::new(move |_| match (is_node, worker.read().is_silent) {
        (true, _) => ("cancelled", "Took a job "),
        (_, true) if worker.read().is_in_trouble() => ("terminated", "Silent, last heard "),
        (_, true) => ("cancelled", "Left "),
        _ => ("completed", "Alive, "),
    });
    view! {
        <li data-row>
            <div class="what"><a class="name" href=paths::queue(&first.queue)>{first.queue.to_string()}</a><span class="second">{process}</span></div>
            <span class="progress" data-status="active">
                <span class="track" hidden=is_node><span class="fill" style:width=share></span></span>
                <span class="slots">{slots}</span>
            </span>
            <p class="current">
                <Each each=move || worker.get().jobs key=|job| job.0 children=job />
                <span class="quiet">{more}</span>
            </p>
            <span class="beat" data-status=move || beat.get().0>
                <i class="dot"></i>{move || beat.get().1}<Moment time=Signal::derive(move || worker.read().last_seen) />
            </span>
            <div class="buttons">{(!is_node && !is_remote).then(|| view! { <ConcurrencyButton queue=first.queue.clone() class="small" /> })}</div>
        </li>
    }
    .into_any()
}
