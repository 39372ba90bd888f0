//! The top of a workflow's page: how it stands, and what can be done about that.

use jobdeck_model::{WorkflowState, WorkflowSummary};
use leptos::html::Div;
use leptos::prelude::*;

use crate::actions::{Actions, Prompt, is_viewer};
use crate::components::{Part, Parts, following};
use crate::live::Live;
use crate::pages::workflows::{Progress, StateMark};
use crate::paths;
use crate::protocol::Headline;

/// They are disabled and not hidden, so that none moves.
#[component]
pub(super) fn Buttons(summary: Memo<WorkflowSummary>, is_deleted: RwSignal<bool>) -> AnyView {
    let actions = Actions::get();
    let button = move |label: &'static str,
                       key: Option<&'static str>,
                       prompt: fn(WorkflowSummary) -> Prompt,
                       applies: fn(&WorkflowSummary) -> bool| {
        let is_off = move || is_deleted.get() || !applies(&summary.read());
        view! { <button data-key=key disabled=is_off on:click=move |_| actions.ask(prompt(summary.get_untracked()))>{label}</button> }
    };
    view! {
        <div class="page-buttons" hidden=is_viewer()>
            {button("Retry", Some("r"), Prompt::RetryWorkflow, |it| it.counts.terminated + it.counts.cancelled + it.counts.failed > 0)}
            {button("Cancel", Some("c"), Prompt::CancelWorkflow, |it| it.state == WorkflowState::Running)}
            {button("Delete", None, Prompt::DeleteWorkflow, |_| true)}
        </div>
    }
    .into_any()
}

#[component]
pub(super) fn Standing(
    headline: RwSignal<Headline>,
    summary: Memo<WorkflowSummary>,
    is_deleted: RwSignal<bool>,
) -> AnyView {
    let (actions, is_viewer) = (Actions::get(), is_viewer());
    // With several causes, it is the whole workflow's retry, which says first how many jobs it runs.
    let retry = move |_| match headline.get_untracked() {
        Headline { causes: 1, job: Some(job), .. } => actions.retry_from(job),
        Headline { summary, .. } => actions.ask(Prompt::RetryWorkflow(summary)),
    };
    // The sentence stays as it is while its link is under the pointer.
    let (live, why) = (Live::get(), NodeRef::<Div>::new());
    let said = Memo::new(move |last: Option<&Headline>| {
        live.now.track();
        let is_pointed_at =
            why.get_untracked().is_some_and(|why| why.matches(":has(a:hover)").unwrap_or(false));
        last.filter(|_| is_pointed_at).cloned().unwrap_or_else(|| headline.get())
    });
    let sentence = move || {
        let Headline { opening, job, closing, error, .. } = said.get();
        let words = if is_deleted.get() {
            (
                "This workflow has been deleted. What follows is how it last stood.".to_owned(),
                None,
                String::new(),
                None,
            )
        } else {
            (opening, job, closing, error)
        };
        Parts(vec![Part::new("why", words, |(opening, job, closing, error)| {
            let link =
                job.map(|job| view! { <a class="name" href=paths::job(&job.queue, job.id)>{job.label}</a> });
            view! {
                <p><span>{Some(opening).filter(|text| !text.is_empty())}</span>{link}<span>{Some(closing).filter(|text| !text.is_empty())}</span></p>
                {error.map(|error| view! { <p class="error" title=error.clone()>{error.clone()}</p> })}
            }
            .into_any()
        })])
    };
    view! {
        <section class="panel workflow-status" aria-label="Status">
            <StateMark state=Signal::derive(move || summary.read().state) />
            <div class="why" node_ref=why>{following(Box::new(sentence))}</div>
            <button class="primary" hidden=move || is_viewer || is_deleted.get() || headline.read().causes == 0 on:click=retry>"Retry from here"</button>
            <Progress workflow=summary />
        </section>
    }
    .into_any()
}
