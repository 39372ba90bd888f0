use jobdeck_model::{JobState, Repeat, RetryBackoff};
use leptos::prelude::*;

use crate::components::{CopyButton, Moment};
use crate::words::{self, exact_duration};

type Fact = (&'static str, fn(&JobState) -> String);

const FACTS: [Fact; 6] = [
    ("Priority", |job| words::sentence(job.priority.as_str())),
    ("Tries", words::tries),
    (
        "Retries",
        |job| if job.retry_max == 0 { "None".to_owned() } else { format!("Up to {}", job.retry_max) },
    ),
    ("Timeout", |job| format!("{} without progress", exact_duration(job.timeout))),
    ("Back-off", |job| match job.backoff {
        RetryBackoff::Exponential => format!("{}, doubling, with jitter", exact_duration(job.retry_delay)),
        _ => format!("{} × retries used", exact_duration(job.retry_delay)),
    }),
    ("Repeats", |job| match job.repeat {
        Repeat::Forever => format!("For ever, {} apart", exact_duration(job.repeat_delay)),
        Repeat::Times(times @ 1..) => {
            format!("{}, {} apart", words::counted(times.into(), "time"), exact_duration(job.repeat_delay))
        }
        _ => "No".to_owned(),
    }),
];

#[component]
pub(super) fn Settings(job: RwSignal<JobState>) -> AnyView {
    let id = job.read_untracked().id.to_string();
    let facts =
        FACTS.map(|(label, text)| view! { <div><dt>{label}</dt><dd>{move || text(&job.read())}</dd></div> });
    view! {
        <section class="panel" aria-label="Settings">
            <header><h2>"Settings"</h2></header>
            <dl class="facts">
                <div><dt>"Id"</dt><dd class="id"><code>{id.clone()}</code><CopyButton what="id" text=id /></dd></div>
                {job.get_untracked().unique_key.map(|key| view! { <div><dt>"Unique key"</dt><dd><code>{key}</code></dd></div> })}
                <div><dt>"Added"</dt><dd><Moment time=Signal::derive(move || job.read().date_created) /></dd></div>
                {facts.into_iter().collect_view()}
            </dl>
        </section>
    }
    .into_any()
}
