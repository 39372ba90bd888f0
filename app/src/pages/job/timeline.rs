//! The log, by attempt. Everything is keyed, so that what someone has unfolded stays so as lines arrive.

use std::sync::Arc;

use jobdeck_model::JobState;
use leptos::html::Div;
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use super::follow::follow_end;
use super::history::{self, Section};
use super::log_filter::{FilterFields, LogFilter};
use super::log_line::log_line;
use super::saved_log;
use crate::actions::Actions;
use crate::components::{Each, Moment, track_open};
use crate::live::{Link, Live, local_day};
use crate::protocol::{Line, Outcome};
use crate::words;

type Key = (Option<u32>, i64);
/// A line, whether it starts a day, and the text to mark in it.
type Shown = (Arc<Line>, bool, String);

#[derive(Clone, Copy)]
struct Log {
    sections: Memo<Vec<Section>>,
    is_active: Memo<bool>,
    filter: Memo<LogFilter>,
    /// The lines that have the date above them.
    day_starts: Memo<Vec<i64>>,
}

/// The sections as they are drawn, where several in a block are folded. A filter unfolds them all.
fn blocks_of<'a>(sections: &'a [Section], filter: &LogFilter) -> Vec<&'a [Section]> {
    if !filter.is_on() {
        return history::folded(sections);
    }
    sections.chunks(1).filter(|block| block[0].lines.iter().any(|line| filter.keeps(line))).collect()
}

/// The lines whose day is not that of the line before them, whether the folds are open or closed.
fn day_starts(live: Live, blocks: &[&[Section]], filter: &LogFilter) -> Vec<i64> {
    let mut starts: Vec<i64> = Vec::new();
    for longest_block in [usize::MAX, 1] {
        let shown = blocks.iter().filter(|block| block.len() <= longest_block).flat_map(|block| block.iter());
        let (mut last_quarter, mut last_day) = (None, String::new());
        for line in shown.flat_map(|section| &section.lines).filter(|line| filter.keeps(line)) {
            // In every time zone a day starts on a quarter of an hour, so most lines need no date worked out.
            let quarter = line.date.timestamp() / 900;
            if last_quarter.replace(quarter) != Some(quarter)
                && std::mem::replace(&mut last_day, local_day(live, line.date)) != last_day
            {
                starts.push(line.seq);
            }
        }
    }
    starts
}

#[component]
pub(super) fn Timeline(
    job: RwSignal<JobState>,
    sections: Memo<Vec<Section>>,
    is_active: Memo<bool>,
    earlier: RwSignal<usize>,
    show_earlier: Callback<()>,
) -> AnyView {
    let (live, actions, query) = (Live::get(), Actions::get(), use_location().search);
    let filter = Memo::new(move |_| LogFilter::of(&query.read()));
    let day_starts =
        Memo::new(move |_| day_starts(live, &blocks_of(&sections.read(), &filter.read()), &filter.read()));
    let log = Log { sections, is_active, filter, day_starts };
    let blocks = Memo::new(move |_| {
        let keys = |block: &[Section]| block.iter().map(Section::key).collect::<Vec<Key>>();
        blocks_of(&sections.read(), &filter.read()).into_iter().map(keys).collect::<Vec<Vec<Key>>>()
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
    // A filter is for the whole log.
    let is_filtered = Memo::new(move |_| filter.read().is_on());
    Effect::new(move || {
        // The page can load more only once it is live.
        if is_filtered.get() && earlier.get() > 0 && live.link.get() == Link::Live {
            show_earlier.run(());
        }
    });
    let matches = move || {
        let (sections, filter) = (sections.read(), filter.read());
        let kept = sections.iter().flat_map(|section| &section.lines).filter(|line| filter.keeps(line));
        filter.is_on().then(|| words::counted(kept.count() as u64, "line"))
    };
    let (wraps, follows, element) = (RwSignal::new(true), RwSignal::new(true), NodeRef::<Div>::new());
    let on_scroll = follow_end(element, follows, move || (sections.track(), filter.track(), wraps.track()));
    let save = move |_| {
        actions.without_asking(job.with_untracked(|job| saved_log::save(live, job.queue.clone(), job.id)))
    };
    view! {
        <section class="panel log">
            <header>
                <h2>"Log"</h2>
                <span class="quiet" aria-live="polite">{matches}</span>
                <FilterFields />
                {switch("Wrap", wraps)}
                {switch("Follow", follows)}
                <button class="small" title="Save the whole log as a text file" on:click=save>"Download"</button>
            </header>
            <div
                class="timeline"
                class:hydrated=live.in_browser
                class:unwrapped=move || !wraps.get()
                role="log"
                aria-label="Log"
                tabindex="0"
                node_ref=element
                on:scroll=move |_| on_scroll()
            >
                <div>
                    <Show when=move || { earlier.get() > 0 }>
                        <button class="small earlier" on:click=move |_| show_earlier.run(())>
                            {move || format!("Load {}", words::counted(earlier.get() as u64, "earlier line"))}
                        </button>
                    </Show>
                    <Each each=heads key=|head| *head children=block />
                    <Show when=move || is_filtered.get() && blocks.read().is_empty()><p class="quiet">"No line matches."</p></Show>
                </div>
            </div>
        </section>
    }
    .into_any()
}

fn switch(label: &'static str, is_on: RwSignal<bool>) -> AnyView {
    view! {
        <label class="switch">
            <input type="checkbox" role="switch" checked prop:checked=is_on on:change:target=move |event| is_on.set(event.target().checked()) />
            {label}
        </label>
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
        <details class="fold" on:toggle=track_open(is_open)>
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
    let lines = move || {
        let (section, filter, day_starts) = (section.read(), log.filter.read(), log.day_starts.read());
        let kept = section.iter().flat_map(|section| &section.lines).filter(|line| filter.keeps(line));
        kept.map(|line| (line.clone(), day_starts.contains(&line.seq), filter.sought.clone())).collect()
    };
    view! {
        <section class:attempt=key.0.is_some() data-status=move || key.0.map(|_| look.get().0)>
            {heading}
            <ol>
                <Each
                    each=lines
                    key=|(line, starts_day, sought): &Shown| (line.seq, line.text.clone(), *starts_day, sought.clone())
                    children=|(line, starts_day, sought): Shown| log_line(&line, starts_day, &sought)
                />
            </ol>
        </section>
    }
    .into_any()
}
