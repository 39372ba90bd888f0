use leptos::prelude::*;

use crate::words;

/// Each point is the mean of this many stretches, so that a slow queue's line is not jagged.
const SMOOTHED_OVER: usize = 3;
const STRETCHES_PER_MINUTE: usize = 6;
const WIDTH: f64 = 100.0;
const HEIGHT: f64 = 24.0;

/// Attempts that ended, over the last 10 minutes.
#[component]
pub(super) fn Sparkline(counts: Memo<Vec<u64>>) -> AnyView {
    let line = Memo::new(move |_| {
        let counts = counts.read();
        let mean = |end: usize| {
            let recent = &counts[end.saturating_sub(SMOOTHED_OVER - 1)..=end];
            recent.iter().sum::<u64>() as f64 / recent.len() as f64
        };
        let counts: Vec<f64> = (0..counts.len()).map(mean).collect();
        let highest = counts.iter().copied().fold(0.5, f64::max);
        let step = WIDTH / (counts.len().max(2) - 1) as f64;
        let point = |(at, count): (usize, &f64)| {
            format!("{:.1},{:.1} ", at as f64 * step, HEIGHT - 1.0 - count / highest * (HEIGHT - 4.0))
        };
        // A level stretch needs only its ends, and most queues are idle.
        let is_corner = |(at, count): &(usize, &f64)| {
            *at == 0 || counts.get(at - 1) != Some(count) || counts.get(at + 1) != Some(count)
        };
        counts.iter().enumerate().filter(is_corner).map(point).collect::<String>()
    });
    let per_minute = move || {
        let last_minute = counts.read().iter().rev().take(STRETCHES_PER_MINUTE).sum::<u64>();
        format!("{}/min", words::number(last_minute))
    };
    view! {
        <span class="sparkline" title="Attempts that ended: the line shows 10 minutes, the figure the last one">
            <svg viewBox=format!("0 0 {WIDTH} {HEIGHT}") preserveAspectRatio="none" aria-hidden="true">
                <polygon points=move || format!("0,{HEIGHT} {}{WIDTH},{HEIGHT}", line.get()) />
                <polyline points=line />
            </svg>
            <span class="figure">{per_minute}</span>
        </span>
    }
    .into_any()
}
