//! A queue's history, as four charts that share one time axis and one pointer.

use jobdeck_model::{History, Period, QueueName};
use leptos::prelude::*;

use crate::components::{ATTEMPTS, Chart, Plot, Series, Shape, pointed_step};
use crate::live::{Live, Refresher};
use crate::{server_fns, words};

fn milliseconds(ms: u64) -> String {
    if ms == 0 { "0".to_owned() } else { words::run_time(ms as i64) }
}

const CHARTS: [Chart; 4] = [
    ATTEMPTS,
    Chart {
        title: "Backlog",
        shape: Shape::Levels,
        unit: words::number,
        series: &[Series { label: "ready", colour: "ready", value: |point| Some(point.backlog) }],
    },
    Chart {
        title: "Wait before starting",
        shape: Shape::Lines,
        unit: milliseconds,
        series: &[
            Series { label: "median", colour: "ready", value: |point| point.wait_p50 },
            Series { label: "95th percentile", colour: "cancelled", value: |point| point.wait_p95 },
        ],
    },
    Chart {
        title: "Run time",
        shape: Shape::Lines,
        unit: milliseconds,
        series: &[
            Series { label: "median", colour: "active", value: |point| point.run_p50 },
            Series { label: "95th percentile", colour: "cancelled", value: |point| point.run_p95 },
        ],
    },
];
const LABELS: [&str; 4] = ["10 min", "Hour", "Day", "Week"];

/// How the operator likes the charts. It outlasts the page.
#[derive(Clone, Copy)]
pub(crate) struct ChartView {
    period: RwSignal<Period>,
    is_open: RwSignal<bool>,
}

impl ChartView {
    pub(crate) fn provide() {
        provide_context(Self { period: RwSignal::new(Period::TenMinutes), is_open: RwSignal::new(true) });
    }
}

#[component]
pub(super) fn Charts(queue: QueueName) -> AnyView {
    let ChartView { period, is_open } = expect_context();
    let (queue, pointed) = (StoredValue::new(queue), RwSignal::new(None::<usize>));
    let load = move || server_fns::load_history(queue.get_value(), period.get_untracked());
    let first = OnceResource::new(async move { load().await.unwrap_or_default() });
    let latest = RwSignal::new(History::default());
    let (live, card) = (Live::get(), Live::get().card(queue.get_value()));
    // A backlog adds to the history even while nothing happens.
    let sign = move || card.get().filter(|card| card.summary.counts.ready == 0).map(|card| card.throughput);
    Refresher::of(latest, load).on_beat(3, sign).when(Memo::new(move |_| Some(period.get())));
    let choice = |(own, label): (Period, &'static str)| {
        view! {
            <label>
                <input type="radio" name="period" checked=period.get_untracked() == own on:change=move |_| period.set(own) />
                <span>{label}</span>
            </label>
        }
    };
    let plots = move |first: History| {
        let history = Memo::new(move |_| {
            Some(latest.get())
                .filter(|latest| latest.step > 0)
                .unwrap_or_else(|| first.clone())
                .moved_to(live.ticking_now())
        });
        view! {
            <Caption history pointed />
            <div class="plots" hidden=move || !is_open.get()>
                {CHARTS.iter().map(|chart| view! { <Plot chart history pointed /> }).collect_view()}
            </div>
        }
    };
    view! {
        <section class="panel charts" aria-label="Charts">
            <button class="fold-button" aria-expanded=move || is_open.get().to_string() on:click=move |_| is_open.update(|is_open| *is_open ^= true)>
                "Charts"
            </button>
            <fieldset class="segments" aria-label="Period" hidden=move || !is_open.get()>
                {Period::ALL.into_iter().zip(LABELS).map(choice).collect_view()}
            </fieldset>
            <Transition>{move || first.get().map(plots)}</Transition>
        </section>
    }
    .into_any()
}

/// Says what the legends' figures are of.
#[component]
fn Caption(history: Memo<History>, pointed: RwSignal<Option<usize>>) -> AnyView {
    let live = Live::get();
    let text = move || {
        let step = words::span(history.read().step as i64);
        pointed_step(live, &history.read(), pointed.get())
            .unwrap_or_else(|| format!("In steps of {step}. Point at a chart to read one"))
    };
    view! { <span class="quiet caption">{text}</span> }.into_any()
}
