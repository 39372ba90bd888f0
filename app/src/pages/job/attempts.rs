//! Attempts as bars on a time axis.

use chrono::{DateTime, Utc};
use leptos::prelude::*;

use super::history::Section;
use crate::live::{Live, local_clock, local_date};
use crate::protocol::Outcome;
use crate::words;

const MOST_BARS: usize = 6;

#[derive(Debug, Clone, PartialEq)]
struct Bar {
    attempt: u32,
    look: (&'static str, &'static str),
    from: DateTime<Utc>,
    to: DateTime<Utc>,
}

#[component]
pub(super) fn Attempts(sections: Memo<Vec<Section>>, is_active: Memo<bool>) -> AnyView {
    let live = Live::get();
    let bars = Memo::new(move |_| {
        let sections = sections.read();
        let latest =
            sections.iter().rev().filter_map(|section| Some((section.attempt?, section))).take(MOST_BARS);
        let bar = |(age, (attempt, section)): (usize, (u32, &Section))| {
            let is_running = age == 0 && section.end().is_none() && is_active.get();
            let last_line = section.lines.last().map(|line| line.date).unwrap_or_default();
            let look = Outcome::look(section.end().map(|(outcome, _)| outcome), is_running);
            let to = if is_running { live.ticking_now() } else { last_line };
            Bar { attempt, look, from: section.started(), to }
        };
        let mut bars: Vec<Bar> = latest.enumerate().map(bar).collect();
        bars.reverse();
        bars
    });
    let chart = move || {
        let bars = bars.get();
        let (from, to) = (bars.first()?.from, bars.last()?.to);
        let percent = move |time: DateTime<Utc>| {
            100.0 * (time - from).num_milliseconds() as f64 / (to - from).num_milliseconds().max(1) as f64
        };
        let row = |bar: &Bar| {
            let place = format!("--from: {:.2}%; --to: {:.2}%", percent(bar.from), percent(bar.to));
            view! {
                <li data-status=bar.look.0 title=local_date(live, bar.from)>
                    <span class="number">{format!("#{}", bar.attempt)}</span>
                    <span class="lane"><i style=place></i></span>
                    <span>{bar.look.1}</span>
                    <span class="figure">{words::run_time((bar.to - bar.from).num_milliseconds())}</span>
                </li>
            }
        };
        Some(view! {
            <section class="panel attempts">
                <header>
                    <h2>"Attempts"</h2>
                    <span class="quiet">{(bars[0].attempt > 1).then(|| format!("The last {}", bars.len()))}</span>
                </header>
                <ol>{bars.iter().map(row).collect_view()}</ol>
                <p class="axis">
                    <span>{local_clock(live, from)}</span>
                    <span>{format!("+{}", words::run_time((to - from).num_milliseconds()))}</span>
                </p>
            </section>
        })
    };
    chart.into_any()
}
