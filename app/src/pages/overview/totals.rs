//! All queues in sum: a row of figures, and a chart.

use chrono::TimeDelta;
use jobdeck_model::{History, Period, Point, Status, StatusFilter};
use leptos::prelude::*;

use crate::components::{ATTEMPTS, Plot, pointed_step};
use crate::live::Live;
use crate::protocol::{Column, Order, OverviewQuery};
use crate::words;

const TILES: [Column; 8] = [
    Column::Count(StatusFilter::Ready),
    Column::Count(StatusFilter::Only(Status::Active)),
    Column::Count(StatusFilter::Scheduled),
    Column::Count(StatusFilter::Only(Status::Blocked)),
    Column::Count(StatusFilter::Only(Status::Failed)),
    Column::Count(StatusFilter::Only(Status::Terminated)),
    Column::Throughput,
    Column::Workers,
];

/// Each figure sorts the queues by their share of it.
#[component]
pub(super) fn Tiles(query: Memo<OverviewQuery>) -> AnyView {
    let live = Live::get();
    let tile = |column: Column| {
        let figure = move || match column {
            Column::Count(list) => {
                live.totals.read().jobs.iter().find(|(own, _)| *own == list).map_or(0, |(_, jobs)| *jobs)
            }
            Column::Workers => live.totals.read().workers,
            _ => live.totals.read().per_minute,
        };
        let (label, dot) = match column {
            Column::Throughput => ("Per minute", None),
            _ => (column.label(), matches!(column, Column::Count(_)).then(|| view! { <i class="dot"></i> })),
        };
        view! {
            <a href=move || query.read().path_in(Order::by(column)) data-status=column.name() class:none=move || figure() == 0>
                <span>{dot}{label}</span>
                <b>{move || words::number(figure())}</b>
            </a>
        }
    };
    view! { <section class="panel tiles" aria-label="Totals">{TILES.into_iter().map(tile).collect_view()}</section> }.into_any()
}

#[component]
pub(super) fn ThroughputChart() -> AnyView {
    let (live, pointed, step) =
        (Live::get(), RwSignal::new(None::<usize>), Period::TenMinutes.step_seconds());
    let history = Memo::new(move |_| {
        let throughput = live.throughput.read();
        let point = |(&(completed, failed), at): (&(u64, u64), i64)| Point {
            date: throughput.since + TimeDelta::seconds(at * step),
            completed,
            failed,
            ..Point::default()
        };
        History {
            step: step.unsigned_abs() * 1000,
            points: throughput.steps.iter().zip(0..).map(point).collect(),
        }
    });
    let caption = move || {
        pointed_step(live, &history.read(), pointed.get())
            .unwrap_or_else(|| format!("The last 10 minutes, in steps of {step}s"))
    };
    view! {
        <section class="panel throughput" aria-label="Throughput">
            <header><h2>"Throughput"</h2><span class="quiet">{caption}</span></header>
            <Plot chart=&ATTEMPTS history pointed />
        </section>
    }
    .into_any()
}
