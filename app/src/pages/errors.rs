//! Failures, grouped by their cause.

use jobdeck_model::{BulkAction, ErrorGroup, QueueName, Selection, StatusFilter};
use leptos::prelude::*;
use leptos_router::hooks::use_query_map;

use crate::actions::{Actions, Prompt, is_viewer};
use crate::components::{Loaded, Moment, Snippet, StableList, Title, track_open};
use crate::live::{Live, Refresher};
use crate::{paths, server_fns, words};

const ALERT: &str = "[alerts.failures]\ngave_up = true\nwebhook = \"https://example.com/hook\"";

type Group = (QueueName, ErrorGroup);

/// `?queue=` keeps to one queue.
#[component]
pub(crate) fn ErrorsPage() -> AnyView {
    let query = use_query_map();
    let data = Resource::new(
        move || query.read().get("queue"),
        |queue| async move { Ok((queue.clone(), server_fns::load_errors(queue).await?)) },
    );
    view! { <Loaded data page=|(queue, first)| view! { <Errors queue first /> }.into_any() /> }.into_any()
}

#[component]
fn Errors(queue: Option<String>, first: Vec<Group>) -> AnyView {
    let (groups, loaded) = (RwSignal::new(first), queue.clone());
    Refresher::of(groups, move || server_fns::load_errors(loaded.clone())).every(2);
    let scope = queue.map(|name| {
        view! {
            <span class="chip">{name}</span>
            <div class="page-buttons"><a class="button" href=paths::to(paths::ERRORS)>"Every queue"</a></div>
        }
    });
    view! {
        <Title text="Errors" />
        <div class="page-head"><h1>"Errors"</h1>{scope}</div>
        <section class="panel errors" aria-label="Error groups">
            <StableList items=groups key=|(queue, group)| (queue.clone(), group.message.clone()) row=|item| view! { <GroupRow item /> }.into_any() />
            <Show when=move || groups.read().is_empty()>
                <div class="empty">
                    <h2>"No job is failing"</h2>
                    <p>"Jobs that gave up, will retry, or repeat and failed last time appear here, grouped by their error."</p>
                    <p>"To hear at once when a job gives up, add an alert to " <code>"jobdeck.toml"</code> ":"</p>
                    <Snippet text=ALERT.to_owned() />
                </div>
            </Show>
        </section>
    }
    .into_any()
}

fn standing(group: &ErrorGroup) -> Vec<(&'static str, String)> {
    let will_retry = group.count - group.terminated - group.repeating;
    let repeating = match (group.count, group.sample.streak) {
        (1, streak @ 2..) => format!("repeating, failed {} times in a row", words::number(streak)),
        _ => "repeating".to_owned(),
    };
    let parts = [
        ("terminated", group.terminated, "gave up".to_owned()),
        ("failed", will_retry, "will retry".to_owned()),
        ("scheduled", group.repeating, repeating),
    ];
    let present = parts.into_iter().filter(|(_, count, _)| *count > 0);
    present.map(|(colour, count, word)| (colour, format!("{} {word}", words::number(count)))).collect()
}

#[component]
fn GroupRow(item: Memo<Group>) -> AnyView {
    let (live, actions) = (Live::get(), Actions::get());
    let group = Memo::new(move |_| item.read().1.clone());
    let (queue, ErrorGroup { message, search, .. }) = item.get_untracked();
    let jobs = paths::page(&queue, StatusFilter::All, &search);
    let is_viewer = is_viewer();
    let retry = move |_| {
        // Of a group's other jobs, the repeating ones will run again by themselves, and cannot be retried.
        let (filter, search) = (StatusFilter::All, format!("{search} status:terminated,failed"));
        let selection = Selection { action: BulkAction::Retry, filter, search, ids: None, limit: None };
        actions.ask(Prompt::Bulk(item.read_untracked().0.clone(), selection));
    };
    let bars = move || {
        let trend = group.get().trend;
        let highest = trend.iter().copied().max().unwrap_or(0).max(1);
        let bar = |(x, count): (usize, &u32)| {
            format!("M{x} 24v-{0}h.8v{0}z", (24 * u64::from(*count)).div_ceil(highest.into()))
        };
        trend.iter().enumerate().map(bar).collect::<String>()
    };
    let since = move || {
        let shown = live.ticking_now() - group.read().trend_since;
        format!("Failures over the last {}", words::span(shown.num_milliseconds()))
    };
    let parts = move || {
        let part = |(colour, text): (&'static str, String)| view! { <span data-status=colour><i class="dot"></i>{text}</span> };
        standing(&group.read()).into_iter().map(part).collect_view()
    };
    // The sample holds still while it is unfolded.
    let is_open = RwSignal::new(false);
    let sample = Memo::new(move |last: Option<&_>| {
        last.filter(|_| is_open.get()).cloned().unwrap_or_else(|| group.get().sample)
    });
    view! {
        <li data-row>
            <span class="count">{move || words::number(group.read().count)}</span>
            <div class="what">
                <a class="name mono" href=jobs.clone()>{message}</a>
                <p class="facts-line"><a href=paths::queue(&queue)>{queue.to_string()}</a>{parts}</p>
            </div>
            <span class="trend" role="img" aria-label=since title=since>
                <svg viewBox=move || format!("0 0 {} 24", group.read().trend.len()) preserveAspectRatio="none" aria-hidden="true"><path d=bars /></svg>
            </span>
            <p class="seen">
                <span>"Last "<Moment time=Signal::derive(move || group.read().last_seen) /></span>
                <span>"First "<Moment time=Signal::derive(move || group.read().first_seen) /></span>
            </p>
            <div class="buttons">
                <button class="small" data-key="r" hidden=move || is_viewer || group.with(|group| group.repeating == group.count) on:click=retry>"Retry all"</button>
                <a class="button small" href=jobs>"Show jobs"</a>
            </div>
            <details on:toggle=track_open(is_open)>
                <summary>"Sample"</summary>
                <a href=move || paths::job(&item.read().0, sample.read().id)>{move || sample.get().name}</a>
                <pre tabindex="0">{move || sample.with(|sample| match &sample.stack {
                    Some(stack) if stack.contains(&sample.error) => stack.clone(),
                    Some(stack) => format!("{}\n{stack}", sample.error),
                    None => sample.error.clone(),
                })}</pre>
            </details>
        </li>
    }
    .into_any()
}
