//! The distributed traces that a job is in.

use jobdeck_model::Traceparent;
use leptos::prelude::*;

use crate::components::CopyButton;
use crate::protocol::TRACE_ID_PLACE;

/// The facts for the trace that the job was `added` in, and for its latest attempt's if that is another.
/// With a `url` template, each id is a link.
pub(super) fn facts(added: Option<Traceparent>, attempt: Option<Traceparent>, url: Option<&str>) -> AnyView {
    let mut ids: Vec<u128> = added.into_iter().chain(attempt).map(Traceparent::trace_id).collect();
    ids.dedup();
    let fact = |((label, what), id): ((&'static str, &'static str), u128)| {
        let id = format!("{id:032x}");
        let code = view! { <code>{id.clone()}</code> }.into_any();
        let shown = match url {
            Some(url) => {
                view! { <a href=url.replace(TRACE_ID_PLACE, &id) target="_blank" rel="noreferrer">{code}</a> }
                    .into_any()
            }
            None => code,
        };
        view! { <div><dt>{label}</dt><dd class="id">{shown}<CopyButton what text=id /></dd></div> }
    };
    let labels = [("Trace", "trace id"), ("Latest trace", "latest trace id")];
    labels.into_iter().zip(ids).map(fact).collect_view().into_any()
}
