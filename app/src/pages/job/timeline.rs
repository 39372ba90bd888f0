//! The log, by attempt. Everything is keyed, so that what someone has unfolded stays so as lines arrive.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use jobdeck_model::Level;
use leptos::prelude::*;

use super::history::{self, Section};
use crate::components::{Each, Moment};
use crate::live::{Live, local_clock, local_date};
use crate::protocol::{Line, LineKind, Outcome};
use crate::words;

type Key = (Option<u32>, i64);

#[derive(Clone, Copy)]
struct Log {
    sections: Memo<Vec<Section>>,
    is_active: Memo<bool>,
}

#[component]
pub(super) fn Timeline(
    sections: Memo<Vec<Section>>,
    is_active: Memo<bool>,
    earlier: RwSignal<usize>,
    show_earlier: Callback<()>,
) -> AnyView {
    let log = Log { sections, is_active };
    let blocks = Memo::new(move |_| {
        let keys = |block: &[Section]| block.iter().map(Section::key).collect::<Vec<Key>>();
        history::folded(&sections.read()).into_iter().map(keys).collect::<Vec<Vec<Key>>>()
    });
    let block = move |(first, is_fold): (Key, bool)| {
        if !is_fold {
            return view! { <SectionView log key=first /> }.into_any();
        }
        let keys = Memo::new(move |_| {
            blocks.read().iter().find(|keys| keys[0] == first).cloned().unwrap_or_default()
        });
        view! { <Fold log keys /> }.into_any()
    };
    let heads =
        move || blocks.read().iter().map(|keys| (keys[0], keys.len() > 1)).collect::<Vec<(Key, bool)>>();
    view! {
        <section class="panel">
            <header><h2>"Log"</h2></header>
            <div class="timeline" role="log" aria-label="Log" tabindex="0">
                <div>
                    <Show when=move || { earlier.get() > 0 }>
                        <button class="small earlier" on:click=move |_| show_earlier.run(())>
                            {move || format!("Load {}", words::counted(earlier.get() as u64, "earlier line"))}
                        </button>
                    </Show>
                    <Each each=heads key=|head| *head children=block />
                </div>
            </div>
        </section>
    }
    .into_any()
}

#[component]
fn Fold(log: Log, keys: Memo<Vec<Key>>) -> AnyView {
    let is_open = RwSignal::new(false);
    let outcome = log.sections.with_untracked(|sections| {
        let first = keys.read_untracked().first().copied();
        sections.iter().find(|section| Some(section.key()) == first)?.end().map(|(outcome, _)| outcome)
    });
    let outcome = outcome.map(|outcome| if outcome.is_failure() { Outcome::Failed } else { outcome });
    let (colour, word) = Outcome::look(outcome, false);
    view! {
        <details class="fold" on:toggle=move |event| is_open.set(event_target::<web_sys::Element>(&event).has_attribute("open"))>
            <summary>
                <span class="status" data-status=colour>
                    <i class="dot"></i>
                    {move || format!("{word} {} times in a row", words::number(keys.read().len() as u64 + 1))}
                </span>
                <span class="quiet">"The latest follows"</span>
            </summary>
            <Each each=move || if is_open.get() { keys.get() } else { Vec::new() } key=|key| *key let:key>
                <SectionView log key />
            </Each>
        </details>
    }
    .into_any()
}

#[component]
fn SectionView(log: Log, key: Key) -> AnyView {
    let section =
        Memo::new(move |_| log.sections.read().iter().find(|section| section.key() == key).cloned());
    let end = Memo::new(move |_| section.read().as_ref()?.end().map(|(outcome, line)| (outcome, line.date)));
    let started = section.read_untracked().as_ref().map(Section::started).unwrap_or_default();
    let is_last = move || log.sections.read().last().is_some_and(|last| last.key() == key);
    let look = Memo::new(move |_| {
        Outcome::look(end.get().map(|(outcome, _)| outcome), log.is_active.get() && is_last())
    });
    let heading = key.0.map(|number| {
        view! {
            <h3>
                <span>{format!("Attempt {number}")}</span>
                <span class="status"><i class="dot"></i>{move || look.get().1}</span>
                <span class="quiet">{move || end.get().map(|(_, ended)| words::run_time((ended - started).num_milliseconds()))}</span>
                <Moment time=started />
            </h3>
        }
    });
    let lines = move || section.read().as_ref().map(|section| section.lines.clone()).unwrap_or_default();
    view! {
        <section class:attempt=key.0.is_some() data-status=move || key.0.map(|_| look.get().0)>
            {heading}
            <ol><Each each=lines key=|line| (line.seq, line.text.clone()) let:line><LineView line /></Each></ol>
        </section>
    }
    .into_any()
}

#[component]
fn LineView(line: Arc<Line>) -> AnyView {
    let (live, date) = (Live::get(), line.date);
    let (class, word): (&str, Option<&str>) = match (line.kind, line.level) {
        (LineKind::End(outcome), _) if outcome.is_failure() => ("error", Some("Error")),
        (_, Level::Error) => ("error", Some("Error")),
        (_, Level::Warning) => ("warning", Some("Warning")),
        (LineKind::Start(_) | LineKind::Progress, _) => ("routine", None),
        _ => ("plain", None),
    };
    let signature =
        line.signature.clone().map(|signature| view! { <span class="quiet">" · " {signature}</span> });
    let (from, to) = line.due;
    let due = from.or(to).map(|_| {
        let part = move |word: &str, date: Option<DateTime<Utc>>| {
            date.map(|date| format!(" {word} {}", local_date(live, date)))
        };
        move || part("from", from).into_iter().chain(part("to", to)).collect::<String>()
    });
    let text = view! { {word.map(|word| view! { <b>{word}</b> })} {line.text.clone()} {due} {signature} };
    let body = match line.detail.clone() {
        Some(detail) if detail.len() <= 80 && !detail.contains('\n') && class != "error" => {
            view! { <p>{text} <span class="datum">{detail}</span></p> }.into_any()
        }
        Some(detail) => {
            view! { <details><summary>{text}</summary><pre><code>{detail}</code></pre></details> }.into_any()
        }
        None => view! { <p>{text}</p> }.into_any(),
    };
    view! {
        <li class=class>
            <time title=move || local_date(live, date)>{move || local_clock(live, date)}</time>
            {body}
        </li>
    }
    .into_any()
}
