//! One workflow: what it waits for or where it failed, and its jobs as a graph or on a time axis.

mod graph;
mod headline;
mod time_axis;

use jobdeck_model::{JobId, StatusFilter, WorkflowId, WorkflowSummary};
use leptos::html::Section;
use leptos::prelude::*;
use leptos_router::hooks::{use_location, use_params_map};

use self::graph::Graph;
use self::headline::{Buttons, Standing};
use self::time_axis::TimeAxis;
use crate::components::{Loaded, Moment, Title};
use crate::live::Live;
use crate::protocol::{Layout, Node, Topic, WorkflowChanges, WorkflowView};
use crate::{paths, server_fns};

/// While one of these is in the panel, a new layout waits.
const IN_USE: &str = ":has(.node:hover, .lane-row:hover, li :focus-visible)";

#[component]
pub(crate) fn WorkflowPage() -> AnyView {
    let params = use_params_map();
    let data = Resource::new(move || params.read().get("id").unwrap_or_default(), server_fns::open_workflow);
    view! { <Loaded data page=workflow_view /> }.into_any()
}

/// What both views draw from.
#[derive(Clone, Copy)]
struct Shown {
    id: WorkflowId,
    summary: Memo<WorkflowSummary>,
    layout: RwSignal<Layout>,
    /// Those of the layout that is shown, and of the latest one.
    nodes: RwSignal<Vec<Node>>,
}

impl Shown {
    /// The layout's nodes, in its order.
    fn placed(self) -> Vec<(Node, [u32; 4])> {
        let nodes = self.nodes.read();
        let place = |(id, frame): &(JobId, [u32; 4])| {
            Some((nodes.iter().find(|node| node.id == *id)?.clone(), *frame))
        };
        self.layout.read().frames.iter().filter_map(place).collect()
    }

    /// The milliseconds since the workflow was added. It ticks.
    fn age(self, live: Live) -> i64 {
        (live.ticking_now() - self.summary.read_untracked().date_created).num_milliseconds()
    }

    /// Where a click on the node leads: to its job, or to the list of its jobs.
    fn path(self, node: &Node) -> String {
        if node.tallies.is_empty() {
            paths::job(&node.lead.queue, node.lead.id)
        } else {
            paths::jobs_with(&node.lead.queue, StatusFilter::All, "workflow", &self.id.to_string())
        }
    }
}

/// The status that the node has the colour and the word of.
fn status_of(node: &Node, live: Live) -> StatusFilter {
    match node.due {
        Some(due) if due > live.ticking_now() => StatusFilter::Scheduled,
        Some(_) => StatusFilter::Ready,
        None => node.lead.status.map(StatusFilter::Only).unwrap_or_default(),
    }
}

fn workflow_view(first: WorkflowView) -> AnyView {
    let (live, query, panel) = (Live::get(), use_location().search, NodeRef::<Section>::new());
    let WorkflowSummary { id, name, date_created, .. } = first.headline.summary.clone();
    let (headline, latest, is_deleted) =
        (RwSignal::new(first.headline), RwSignal::new(first.layout.clone()), RwSignal::new(false));
    let summary = Memo::new(move |_| headline.read().summary.clone());
    let shown = Shown { id, summary, layout: RwSignal::new(first.layout), nodes: RwSignal::new(first.nodes) };
    let hear = move |changes: WorkflowChanges| {
        is_deleted.set(changes.is_deleted);
        changes.headline.into_iter().for_each(|new| headline.set(new));
        changes.layout.into_iter().for_each(|new| latest.set(new));
        let (layouts, mut nodes) =
            ([latest.read_untracked(), shown.layout.read_untracked()], shown.nodes.write());
        let is_placed =
            |id: JobId| layouts.iter().any(|layout| layout.frames.iter().any(|frame| frame.0 == id));
        nodes.retain(|old| is_placed(old.id) && changes.nodes.iter().all(|new| new.id != old.id));
        nodes.extend(changes.nodes);
    };
    live.follow(move || Some(Topic::Workflow(id)), hear);

    let (is_held, show_latest) = (RwSignal::new(false), move || shown.layout.set(latest.get_untracked()));
    Effect::new(move || {
        // At each tick too, since the pointer and the focus leave without an event here.
        live.now.track();
        let is_stale = *latest.read() != *shown.layout.read();
        is_held.set(is_stale && panel.get().is_some_and(|panel| panel.matches(IN_USE).unwrap_or(false)));
        if is_stale && !is_held.get_untracked() {
            show_latest();
        }
    });

    let is_on_axis = Memo::new(move |_| paths::parameter(&query.read(), "view") == "timeline");
    let tab = move |label: &'static str, path: String, shows_axis: bool| {
        view! { <a href=path aria-current=move || (is_on_axis.get() == shows_axis).then_some("page")>{label}</a> }
    };
    view! {
        <Title text=name.clone() />
        <div class="page-head">
            <nav class="crumbs" aria-label="Breadcrumb"><a href=paths::to(paths::WORKFLOWS)>"Workflows"</a></nav>
            <h1 title=name.clone()>{name.clone()}</h1>
            <span class="quiet added">"Added " <Moment time=date_created /></span>
            <Buttons summary is_deleted />
        </div>
        <Standing headline summary is_deleted />
        <section class="panel workflow" aria-label="Jobs" node_ref=panel>
            <header>
                <nav class="tabs" aria-label="Views">
                    {tab("Graph", paths::workflow(id), false)}
                    {tab("Timeline", paths::workflow_timeline(id), true)}
                </nav>
                <button class="small primary new-rows" hidden=move || !is_held.get() on:click=move |_| show_latest()>"Show the new graph"</button>
                {move || if is_on_axis.get() { time_axis::legend() } else { graph::legend() }}
            </header>
            {move || if is_on_axis.get() { view! { <TimeAxis shown /> }.into_any() } else { view! { <Graph shown /> }.into_any() }}
        </section>
    }
    .into_any()
}
