//! The code of every page but the overview is in a bundle, which the browser fetches when it first needs it.

use jobdeck_model::{Error, ErrorKind};
use leptos::prelude::*;
use leptos_router::ChooseView;
use leptos_router::hooks::use_location;
use wasm_split_helpers::{SplitLoaderError, wasm_split};

use crate::components::ErrorPage;
use crate::live::{Link, Live};
use crate::pages;

#[derive(Clone, Copy)]
pub(crate) enum Bundled {
    Queue,
    Job,
    Add,
    Errors,
    Operations,
    Operation,
    Workers,
    Schedules,
    Audit,
}

type Fetched = Result<fn() -> AnyView, SplitLoaderError>;

#[wasm_split(queue, fallible)]
fn queue_bundle() -> Fetched {
    Ok(pages::QueuePage)
}

#[wasm_split(job, fallible)]
fn job_bundle() -> Fetched {
    Ok(pages::JobPage)
}

#[wasm_split(others, fallible)]
fn other_bundle(page: Bundled) -> Fetched {
    Ok(match page {
        Bundled::Add => pages::AddPage,
        Bundled::Errors => pages::ErrorsPage,
        Bundled::Operations => pages::OperationsPage,
        Bundled::Operation => pages::OperationPage,
        Bundled::Workers => pages::WorkersPage,
        Bundled::Schedules => pages::SchedulesPage,
        _ => pages::AuditPage,
    })
}

impl Bundled {
    /// Ready at once on the server, and for a bundle that has been fetched.
    async fn fetch(self) -> Fetched {
        match self {
            Self::Queue => queue_bundle().await,
            Self::Job => job_bundle().await,
            other => other_bundle(other).await,
        }
    }
}

/// Hydration cannot wait for a bundle, so the first page's comes before it. Says whether it came.
#[cfg(feature = "hydrate")]
pub(crate) async fn fetch_first() -> bool {
    let path = location().pathname().unwrap_or_default();
    let below_base = path.strip_prefix(crate::paths::base()).unwrap_or_default();
    let page = match below_base.split('/').filter(|step| !step.is_empty()).collect::<Vec<&str>>()[..] {
        [] => return true,
        ["queues", _] => Bundled::Queue,
        ["queues", ..] => Bundled::Job,
        _ => Bundled::Add,
    };
    page.fetch().await.is_ok()
}

impl ChooseView for Bundled {
    async fn choose(self) -> AnyView {
        self.fetch().await.unwrap_or(Unfetched)()
    }

    /// The page that is showing stays until this returns.
    async fn preload(&self) {
        // `choose` tries again, and shows a failure.
        let _ = self.fetch().await;
    }
}

/// The server is away, or is a new version with other bundles. Loading the address afresh mends both.
#[component]
fn Unfetched() -> AnyView {
    let (live, here) = (Live::get(), use_location());
    Effect::new(move || {
        if live.link.get() == Link::Live {
            let address = format!("{}?{}", here.pathname.get_untracked(), here.search.get_untracked());
            location().set_href(address.trim_end_matches('?')).unwrap_or_default();
        }
    });
    let error = Error::new(ErrorKind::Unavailable, "this page will open when the server answers again");
    view! { <ErrorPage error /> }.into_any()
}
