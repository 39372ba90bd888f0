//! A page whose data may not be there.

use jobdeck_model::{Error, ErrorKind};
use leptos::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Title;
use crate::live::{Link, Live};
use crate::protocol::http_status;
use crate::{paths, words};

/// Shows `page` once `data` has loaded, or else why it did not. It tries again when the store is back.
#[component]
pub(crate) fn Loaded<T>(data: Resource<jobdeck_model::Result<T>>, page: fn(T) -> AnyView) -> AnyView
where
    T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let show = move |loaded: jobdeck_model::Result<T>| match loaded {
        Ok(loaded) => view! { <Fresh loaded page /> }.into_any(),
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            view! { <Retry data /> <ErrorPage error /> }.into_any()
        }
        Err(error) => view! { <ErrorPage error /> }.into_any(),
    };
    view! { <Transition>{move || data.get().map(show)}</Transition> }.into_any()
}

/// Builds the page outside of the closure that tracks its data, so that what it reads does not rebuild it.
#[component]
fn Fresh<T: 'static>(loaded: T, page: fn(T) -> AnyView) -> AnyView {
    page(loaded)
}

#[component]
fn Retry<T>(data: Resource<jobdeck_model::Result<T>>) -> impl IntoView
where
    T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let live = Live::get();
    let try_again = move |(): &(), _: Option<&()>, _: Option<()>| {
        if live.link.get_untracked() == Link::Live && live.store.read_untracked().outage.is_none() {
            data.refetch();
        }
    };
    Effect::watch(move || live.now.track(), try_again, false);
}

#[component]
pub(crate) fn ErrorPage(error: Error) -> AnyView {
    let heading = match error.kind() {
        ErrorKind::NotFound => "Not found",
        ErrorKind::Unavailable => "Not available yet",
        ErrorKind::Unreadable => "Unreadable row",
        ErrorKind::Denied => "Read-only",
        ErrorKind::Store => "The store refused",
        _ => "That address is not right",
    };
    answer_with(http_status(error.kind()));
    view! {
        <Title text=heading />
        <section class="panel empty">
            <h1>{heading}</h1>
            <p>{format!("{}.", words::sentence(&error.to_string()))}</p>
            <a class="button" href=paths::to(paths::OVERVIEW)>"Back to the overview"</a>
        </section>
    }
    .into_any()
}

#[cfg(feature = "ssr")]
fn answer_with(status: u16) {
    if let (Some(response), Ok(status)) = (use_context::<leptos_axum::ResponseOptions>(), status.try_into()) {
        response.set_status(status);
    }
}

#[cfg(not(feature = "ssr"))]
fn answer_with(_status: u16) {}
