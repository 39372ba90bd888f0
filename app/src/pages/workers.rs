//! Who is working which queue, and on what.

use jobdeck_model::JobId;
use leptos::prelude::*;

use crate::actions::ConcurrencyButton;
use crate::components::{Each, Loaded, Moment, Snippet, StableList, Title};
use crate::live::Refresher;
use crate::protocol::WorkerReport;
use crate::{paths, server_fns, words};

#[component]
pub(crate) fn WorkersPage() -> AnyView {
    let data = Resource::new(|| (), |()| server_fns::load_workers());
    view! { <Loaded data page=workers_view /> }.into_any()
}

fn workers_view(first: Vec<WorkerReport>) -> AnyView {
    let workers = RwSignal::new(first);
    Refresher::of(workers, server_fns::load_workers).every(1);
    let load = move || {
        let workers = workers.read();
        let known = workers
            .iter()
            .filter(|worker| !worker.is_silent)
            .filter_map(|worker| Some((worker.running, worker.slots?)));
        let (running, slots) = known.fold((0, 0), |sum, one| (sum.0 + one.0 as u64, sum.1 + one.1 as u64));
        format!("{} of {} in use", words::number(running), words::counted(slots, "slot"))
    };
    view! {
        <Title text="Workers" />
        <div class="page-head"><h1>"Workers"</h1><span class="chip">{load}</span></div>
        <section class="panel workers" aria-label="Workers">
            <header aria-hidden="true" hidden=move || workers.read().is_empty()>
                <span>"Host"</span><span>"Queue"</span><span>"Slots in use"</span><span>"Current jobs"</span><span>"Last heartbeat"</span>
            </header>
            <StableList items=workers key=|worker| worker.id.clone() row=|worker| view! { <WorkerRow worker /> }.into_any() />
            <Show when=move || workers.read().is_empty()>
                <div class="empty">
                    <h2>"No workers"</h2>
                    <p>"Name a command for a queue in " <code>"jobdeck.toml"</code> ", and restart the server or run " <code>"jobdeck work"</code> "."</p>
                    <Snippet text="[queues.emails]\ncommand = [\"python3\", \"send.py\"]".to_owned() />
                </div>
            </Show>
        </section>
    }
    .into_any()
}

#[component]
fn WorkerRow(worker: Memo<WorkerReport>) -> AnyView {
    let first = worker.get_untracked();
    let (host, pid) = words::host_and_pid(&first.id).unwrap_or((&first.id, "unknown"));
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
        (_, true) => ("terminated", "Silent since "),
        _ => ("completed", "Alive, "),
    });
    view! {
        <li data-row>
            <div class="what"><span class="name">{host.to_owned()}</span><span class="second">{process}</span></div>
            <a class="name" href=paths::queue(&first.queue)>{first.queue.to_string()}</a>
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
