//! The jobs as boxes, from left to right. The server has laid them out.

use jobdeck_model::{QueueName, Status, StatusFilter};
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{Element, PointerEvent};

use super::{Shown, status_of};
use crate::components::{Part, Parts, following};
use crate::live::Live;
use crate::pages::workflows::shares;
use crate::protocol::{Edge, Node};
use crate::{paths, words};

const NOTABLE: [Status; 4] = [Status::Terminated, Status::Failed, Status::Active, Status::Waiting];

pub(super) fn legend() -> AnyView {
    view! { <p class="key"><span><i class="line"></i>"Runs after"</span><span><i class="line added"></i>"Added by a job"</span></p> }
        .into_any()
}

#[component]
pub(super) fn Graph(shown: Shown) -> AnyView {
    let (live, scroller) = (Live::get(), NodeRef::<Div>::new());
    // A graph that is larger than its panel opens at the job that most needs a look.
    scroller.on_load(move |scroller| {
        request_animation_frame(move || {
            let Some((width, height)) = shown.layout.try_with_untracked(|it| (it.width, it.height)) else {
                return;
            };
            let placed = untrack(|| shown.placed());
            let with = |status: Status| placed.iter().find(|(node, _)| node.lead.status == Some(status));
            if let Some((_, [left, top, own_width, own_height])) = NOTABLE.into_iter().find_map(with) {
                // The graph may be zoomed, so its own lengths are scaled to the scroller's.
                let offset = |middle: u32, whole: u32, scrolled: i32, seen: i32| {
                    (f64::from(scrolled) * f64::from(middle) / f64::from(whole)) as i32 - seen / 2
                };
                scroller.set_scroll_left(offset(
                    left + own_width / 2,
                    width,
                    scroller.scroll_width(),
                    scroller.client_width(),
                ));
                scroller.set_scroll_top(offset(
                    top + own_height / 2,
                    height,
                    scroller.scroll_height(),
                    scroller.client_height(),
                ));
            }
        });
    });
    // The edges of the box under the pointer stand out.
    let pointed_at: RwSignal<Option<String>> = RwSignal::new(None);
    let point = move |event: PointerEvent| {
        let node = event_target::<Element>(&event).closest(".node").ok().flatten();
        pointed_at.set(node.and_then(|node| node.get_attribute("data-id")));
    };
    let edges = move || {
        let (placed, layout) = (shown.placed(), shown.layout.read());
        let status = |at: usize| placed.get(at).and_then(|(node, _)| node.lead.status);
        let traced =
            pointed_at.get().and_then(|id| placed.iter().position(|(node, _)| node.id.to_string() == id));
        let part = |own: &Edge| {
            edge(
                own,
                status(own.from),
                status(own.to),
                traced.is_some_and(|at| at == own.from || at == own.to),
            )
        };
        Parts(layout.edges.iter().map(part).collect())
    };
    let nodes =
        move || Parts(shown.placed().into_iter().map(|(own, frame)| node(shown, live, own, frame)).collect());
    let size = move || shown.layout.with(|it| format!("--width:{}px;height:{}px", it.width, it.height));
    view! {
        <div class="graph" node_ref=scroller tabindex="0" role="group" aria-label="Graph">
            <div class="canvas" style=size on:pointerover=point on:pointerleave=move |_| pointed_at.set(None)>
                <svg aria-hidden="true">{following(Box::new(edges))}</svg>
                <ol>{following(Box::new(nodes))}</ol>
            </div>
        </div>
    }
    .into_any()
}

/// It has the colour of what has come down it: a success, a failure, or so far nothing.
fn edge(edge: &Edge, from: Option<Status>, to: Option<Status>, is_traced: bool) -> Part {
    let colour = match (from, to) {
        (Some(Status::Terminated), _) => "terminated",
        (Some(Status::Completed), Some(Status::Active)) => "active",
        (Some(Status::Completed), _) => "completed",
        _ => "none",
    };
    Part::new(
        (edge.from, edge.to),
        (edge.path.clone(), edge.is_added, colour, is_traced),
        |(path, is_added, colour, is_traced)| {
            view! { <path d=path class:added=is_added class:traced=is_traced data-status=colour /> }
                .into_any()
        },
    )
}

fn node(shown: Shown, live: Live, node: Node, [left, top, width, height]: [u32; 4]) -> Part {
    let time = match (node.times.started, node.due) {
        (Some(started), _) => words::run_time(node.times.ended.unwrap_or_else(|| shown.age(live)) - started),
        (None, Some(due)) if due > live.ticking_now() => words::relative(due, live.ticking_now()),
        _ => String::new(),
    };
    let place = format!("left:{left}px;top:{top}px;width:{width}px;height:{height}px");
    Part::new(node.id, (status_of(&node, live), time, place, node), move |(status, time, place, node)| {
        let (total, path): (u64, String) =
            (node.tallies.iter().map(|(_, jobs, _)| jobs).sum(), shown.path(&node));
        let (aside, more) = match total {
            0 => (node.lead.queue.to_string(), None),
            _ if node.has_stages => {
                (format!("{} in stages", words::number(total)), Some(folded(shown, &node)))
            }
            _ => (format!("{} in parallel", words::number(total)), Some(folded(shown, &node))),
        };
        let is_running = total == 0 && node.lead.status == Some(Status::Active);
        let percent = (is_running && node.progress > 0).then(|| format!(" {}%", node.progress));
        view! {
            <li class="node" class:folded={total > 0} data-row data-id=node.id.to_string() data-status=status.as_str() style=place>
                <a class="name" href=path title=node.label.clone()>{node.label.clone()}</a>
                <span class="figure">{time}</span>
                <span class="status"><i class="dot"></i>{words::status(status).to_owned() + &percent.unwrap_or_default()}</span>
                <span class="aside">{aside}</span>
                <i class="meter" style:width=format!("{}%", if is_running { node.progress } else { 0 })></i>
                {more}
            </li>
        }
        .into_any()
    })
}

/// The counts of a folded node, each a link to those jobs, and a link to the one job that most needs a look.
fn folded(shown: Shown, node: &Node) -> AnyView {
    let count =
        |status: Status| node.tallies.iter().find(|tally| tally.0 == status).map_or(0, |tally| tally.1);
    let tally = |(status, jobs, queue): &(Status, u64, QueueName)| {
        let list = StatusFilter::Only(*status);
        let path = paths::jobs_with(queue, list, "workflow", &shown.id.to_string());
        view! { <a href=path data-status=status.as_str()><b>{words::number(*jobs)}</b>" "{words::status(list).to_lowercase()}</a> }
    };
    let lead = &node.lead;
    let is_notable = matches!(lead.status, Some(Status::Terminated | Status::Failed))
        || (node.has_stages && matches!(lead.status, Some(Status::Active | Status::Waiting)));
    view! {
        {shares(count)}
        <p class="tallies">
            {node.tallies.iter().map(tally).collect_view()}
            <a class="at" hidden=!is_notable href=paths::job(&lead.queue, lead.id)>{format!("At {}", lead.label)}</a>
        </p>
    }
    .into_any()
}
