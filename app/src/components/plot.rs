//! One chart, with its axes and legend.

use jobdeck_model::{History, Point};
use leptos::prelude::*;

use crate::live::{Live, local_clock, local_tick};
use crate::words;

/// The drawing is one unit wide for each point, and this high.
const HEIGHT: f64 = 100.0;

pub(crate) struct Chart {
    pub(crate) title: &'static str,
    pub(crate) shape: Shape,
    pub(crate) unit: fn(u64) -> String,
    pub(crate) series: &'static [Series],
}

pub(crate) struct Series {
    pub(crate) label: &'static str,
    /// The status whose colour it has.
    pub(crate) colour: &'static str,
    pub(crate) value: fn(&Point) -> Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Counts, stacked. The legend has their sums.
    Bars,
    /// The legend has the highest.
    Levels,
    /// Durations. The legend has the latest.
    Lines,
}

/// Says which step the pointer is on, for a chart's caption.
pub(crate) fn pointed_step(live: Live, history: &History, pointed: Option<usize>) -> Option<String> {
    let date = history.points.get(pointed?)?.date;
    let start = if history.step < 60_000 { local_clock(live, date) } else { local_tick(live, date, true) };
    Some(format!("{} from {start}", words::span(history.step as i64)))
}

pub(crate) const ATTEMPTS: Chart = Chart {
    title: "Attempts",
    shape: Shape::Bars,
    unit: words::number,
    series: &[
        Series { label: "completed", colour: "completed", value: |point| Some(point.completed) },
        Series { label: "failed", colour: "terminated", value: |point| Some(point.failed) },
    ],
};

impl Chart {
    /// A round figure that holds every point.
    fn top(&self, points: &[Point]) -> u64 {
        let height = |point: &Point| {
            let values = self.series.iter().filter_map(|series| (series.value)(point));
            if self.shape == Shape::Bars { values.sum() } else { values.max().unwrap_or(0) }
        };
        let highest = points.iter().map(height).max().unwrap_or(0).max(1);
        let units = [86_400_000, 3_600_000, 60_000].into_iter().filter(|_| self.shape == Shape::Lines);
        let unit = units.chain([1]).find(|unit| highest >= *unit).unwrap_or(1);
        let round = (0..18).flat_map(|power| [2, 4, 6, 10].map(|first| first * 10_u64.pow(power)));
        round.map(|round| round * unit).find(|top| *top >= highest).unwrap_or(highest)
    }

    fn path(&self, index: usize, points: &[Point]) -> String {
        let top = self.top(points) as f64;
        let (mut path, mut is_drawing) = (String::new(), false);
        for (x, point) in points.iter().enumerate() {
            let value = (self.series[index].value)(point);
            let height = value.unwrap_or(0) as f64 * HEIGHT / top;
            path += &match (self.shape, value) {
                (_, None) | (Shape::Bars | Shape::Levels, Some(0)) => String::new(),
                (Shape::Lines, _) if is_drawing => format!("L{x}.5 {:.1}", HEIGHT - height),
                // With a short stroke, so that a point by itself shows.
                (Shape::Lines, _) => format!("M{x}.3 {:.1}h.2", HEIGHT - height),
                (shape, _) => {
                    let below: u64 =
                        self.series[..index].iter().filter_map(|series| (series.value)(point)).sum();
                    let (base, width) =
                        (HEIGHT - below as f64 * HEIGHT / top, if shape == Shape::Bars { 0.8 } else { 1.0 });
                    format!("M{x} {base:.1}v-{0:.1}h{width}v{0:.1}z", height.max(2.0))
                }
            };
            is_drawing = value.is_some();
        }
        path
    }

    fn figure(&self, series: &Series, points: &[Point], pointed: Option<usize>) -> String {
        let mut values = points.iter().filter_map(series.value);
        let (value, note) = match (pointed, self.shape) {
            (Some(at), _) => (points.get(at).and_then(series.value), ""),
            (None, Shape::Bars) => (Some(values.sum()), ""),
            (None, Shape::Levels) => (values.max(), " at the peak"),
            (None, Shape::Lines) => (values.next_back(), ""),
        };
        match (self.shape, value.map_or_else(|| "–".to_owned(), self.unit)) {
            (Shape::Lines, value) => format!("{} {value}", words::sentence(series.label)),
            (_, value) => format!("{value} {}{note}", series.label),
        }
    }
}

#[component]
pub(crate) fn Plot(
    chart: &'static Chart,
    history: Memo<History>,
    pointed: RwSignal<Option<usize>>,
) -> AnyView {
    let live = Live::get();
    let count = Memo::new(move |_| history.read().points.len().max(1));
    let legend = |series: &'static Series| {
        let figure = move || chart.figure(series, &history.read().points, pointed.get());
        view! { <span data-status=series.colour><i class="dot"></i>{figure}</span> }
    };
    let path = |(index, series): (usize, &'static Series)| {
        view! { <path data-status=series.colour d=move || chart.path(index, &history.read().points) /> }
    };
    let level = |halves: u64| view! { <span>{move || (chart.unit)(chart.top(&history.read().points) * halves / 2)}</span> };
    let time = |halves: usize| {
        let date = move || history.read().points.get((count.get() - 1) * halves / 2).map(|point| point.date);
        view! { <span>{move || date().map(|date| local_tick(live, date, history.read().step > 60_000))}</span> }
    };
    let follow = move |event: leptos::ev::PointerEvent| {
        let width = event_target::<web_sys::Element>(&event).client_width().max(1);
        let at = event.offset_x().clamp(0, width - 1) as usize * count.get_untracked() / width as usize;
        pointed.set(Some(at));
    };
    let step = move |event: leptos::ev::KeyboardEvent| {
        let last = count.get_untracked() - 1;
        match event.key().as_str() {
            "ArrowLeft" => pointed.update(|at| *at = Some(at.map_or(last, |at| at.saturating_sub(1)))),
            "ArrowRight" => pointed.update(|at| *at = Some(at.map_or(last, |at| last.min(at + 1)))),
            _ => {}
        }
    };
    view! {
        <figure class="plot" class:lines=chart.shape == Shape::Lines aria-label=chart.title>
            <figcaption><b>{chart.title}</b>{chart.series.iter().map(legend).collect_view()}</figcaption>
            <div class="y-axis" aria-hidden="true">{[2, 1, 0].into_iter().map(level).collect_view()}</div>
            <div
                class="drawing"
                role="img"
                aria-label="Use the arrow keys to read its values"
                tabindex="0"
                on:pointermove=follow
                on:pointerleave=move |_| pointed.set(None)
                on:keydown=step
                on:blur=move |_| _ = pointed.try_set(None)
            >
                <svg viewBox=move || format!("0 0 {} {HEIGHT}", count.get()) preserveAspectRatio="none" aria-hidden="true">
                    {move || pointed.get().map(|at| view! { <rect x=at width="1" height=HEIGHT /> })}
                    {chart.series.iter().enumerate().map(path).collect_view()}
                </svg>
            </div>
            <div class="x-axis" aria-hidden="true">{[0, 1, 2].into_iter().map(time).collect_view()}</div>
        </figure>
    }
    .into_any()
}
