use leptos::prelude::*;

use crate::protocol::Card;
use crate::words;

/// Stretches in each point, so that a slow queue is no saw blade.
const SMOOTHED_OVER: usize = 6;
const WIDTH: f64 = 100.0;
const HEIGHT: f64 = 24.0;

/// Attempts that ended, over as much of the last few minutes as the server has been running.
#[component]
pub(super) fn Sparkline(counts: Memo<Vec<u32>>) -> AnyView {
    let line = Memo::new(move |_| {
        let counts = counts.read();
        let mean = |end: usize| {
            let recent = &counts[end.saturating_sub(SMOOTHED_OVER - 1)..=end];
            recent.iter().copied().map(f64::from).sum::<f64>() / recent.len() as f64
        };
        let counts: Vec<f64> = (0..counts.len()).map(mean).collect();
        let highest = counts.iter().copied().fold(0.5, f64::max);
        let step = WIDTH / (counts.len().max(2) - 1) as f64;
        let point = |(at, count): (usize, &f64)| {
            format!("{:.1},{:.1} ", at as f64 * step, HEIGHT - 1.0 - count / highest * (HEIGHT - 4.0))
        };
        counts.iter().enumerate().map(point).collect::<String>()
    });
    let per_minute = move || {
        let last_minute = counts
            .read()
            .iter()
            .rev()
            .take((60 / Card::STRETCH_SECONDS) as usize)
            .map(|count| u64::from(*count))
            .sum::<u64>();
        format!("{}/min", words::number(last_minute))
    };
    view! {
        <span class="sparkline" title="Attempts that ended: the line shows up to 5 minutes, the figure the last one">
            <svg viewBox=format!("0 0 {WIDTH} {HEIGHT}") preserveAspectRatio="none" aria-hidden="true">
                <polygon points=move || format!("0,{HEIGHT} {}{WIDTH},{HEIGHT}", line.get()) />
                <polyline points=line />
            </svg>
            <span class="figure">{per_minute}</span>
        </span>
    }
    .into_any()
}
