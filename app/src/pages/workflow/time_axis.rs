//! The jobs on a time axis: how long each waited and ran, and the chain that decided the total time.

use std::time::Duration;

use jobdeck_model::WorkflowState;
use leptos::prelude::*;

use super::{Shown, status_of};
use crate::components::{Part, Parts, following};
use crate::live::Live;
use crate::protocol::{Node, Times};
use crate::words;

const MOST_STEPS: i64 = 8;
/// Each unit in milliseconds, with the multiples of it that make a round step.
const STEPS: [(i64, &[i64]); 5] = [
    (1, &[1, 2, 5, 10, 20, 50, 100, 200, 500]),
    (1000, &[1, 2, 5, 10, 15, 30]),
    (60_000, &[1, 2, 5, 10, 15, 30]),
    (3_600_000, &[1, 2, 3, 6, 12]),
    (86_400_000, &[1, 2, 7, 30, 100, 1000]),
];

pub(super) fn legend() -> AnyView {
    view! {
        <p class="key">
            <span><i class="bar waited"></i>"Waiting"</span>
            <span><i class="bar"></i>"Running"</span>
            <span><i class="critical-mark"></i>"Decided the total time"</span>
        </p>
    }
    .into_any()
}

/// The length of a step and the number of steps of an axis that reaches `ms`.
fn scale(ms: i64) -> (i64, i64) {
    let mut steps =
        STEPS.iter().flat_map(|(unit, multiples)| multiples.iter().map(move |times| times * unit));
    let step = steps.find(|step| step * MOST_STEPS > ms).unwrap_or(ms);
    (step, ms / step + 1)
}

#[component]
pub(super) fn TimeAxis(shown: Shown) -> AnyView {
    let live = Live::get();
    let axis = Memo::new(move |_| {
        let is_running = shown.summary.read().state == WorkflowState::Running;
        let ended = shown.nodes.read().iter().filter_map(|node| node.times.ended).max();
        scale(ended.max(is_running.then(|| shown.age(live))).unwrap_or(0).max(0))
    });
    let ticks = move || {
        let (step, steps) = axis.get();
        let label = |at: i64| words::exact_duration(Duration::from_millis((at * step).unsigned_abs()));
        (0..steps).map(|at| view! { <span>{label(at)}</span> }).collect_view()
    };
    let rows = move || Parts(shown.placed().into_iter().map(|(node, _)| row(shown, live, node)).collect());
    let style = move || axis.with(|(step, steps)| format!("--steps:{steps};--span:{}", step * steps));
    view! {
        <div class="time-axis" style=style>
            <div class="lane-head" aria-hidden="true">
                <span>"Job"</span><span>"Status"</span><span class="ticks">{ticks}</span>
                <span class="figure">"Waited"</span><span class="figure">"Ran"</span>
            </div>
            <ol aria-label="Timeline">{following(Box::new(rows))}</ol>
        </div>
    }
    .into_any()
}

fn row(shown: Shown, live: Live, node: Node) -> Part {
    let Times { unblocked, started, ended } = node.times;
    let stretch = |from: Option<i64>, to: Option<i64>| {
        from.map(|from| (from, to.unwrap_or_else(|| shown.age(live)).max(from)))
    };
    let stretches = [stretch(unblocked, started), stretch(started, ended)];
    Part::new(node.id, (status_of(&node, live), stretches, node), move |(status, [waited, ran], node)| {
        let bar = |class: &'static str, stretch: Option<(i64, i64)>| {
            stretch.map(|(from, to)| view! { <i class=class style=format!("--from:{from};--to:{to}")></i> })
        };
        let figure = |label: &'static str, stretch: Option<(i64, i64)>| {
            let text = stretch.map_or_else(|| "–".to_owned(), |(from, to)| words::run_time(to - from));
            view! { <span class="figure" data-label=label>{text}</span> }
        };
        let total: u64 = node.tallies.iter().map(|(_, jobs, _)| jobs).sum();
        view! {
            <li class="lane-row" class:critical=node.is_critical data-row data-status=status.as_str()>
                <span class="who">
                    <i class="critical-mark" role="img" aria-label="Decided the total time" title="Decided the total time"></i>
                    <a class="name" href=shown.path(&node) title=node.label.clone()>{node.label.clone()}</a>
                    {(total > 0).then(|| view! { <span class="quiet">{format!("× {}", words::number(total))}</span> })}
                </span>
                <span class="status"><i class="dot"></i>{words::status(status)}</span>
                <span class="lane">{bar("bar waited", waited)}{bar("bar", ran)}</span>
                {figure("waited", waited)}
                {figure("ran", ran)}
            </li>
        }
        .into_any()
    })
}
