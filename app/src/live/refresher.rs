use futures::StreamExt;
use futures::channel::mpsc;
use gloo_timers::future::TimeoutFuture;
use jobdeck_model::Result;
use leptos::prelude::*;
use leptos::task::spawn_local_scoped_with_cancellation;

use super::{Link, Live};

const GAP_MS: u32 = 10;
/// A load that is slow, such as a search, is repeated that much less often. One slow load after a quick one is
/// only a hiccup.
const GAPS_PER_LOAD: f64 = 4.0;
const QUICK_LOAD_MS: f64 = 100.0;
const LONGEST_GAP_MS: u32 = 10_000;
const RETRY_MS: u32 = 2000;

/// Loads something again on request: at once if it is idle, and never more than one load at a time.
#[derive(Clone, Copy)]
pub(crate) struct Refresher(StoredValue<Option<mpsc::Sender<()>>>);

impl Refresher {
    /// `load` says whether it worked. If not, it is tried again. It ends with the calling component.
    pub(crate) fn new<F: Future<Output = bool> + 'static>(load: impl Fn() -> F + Clone + 'static) -> Self {
        let refresher = Self(StoredValue::new(None));
        Effect::new(move || {
            let (sender, mut requests) = mpsc::channel(0);
            refresher.0.set_value(Some(sender));
            let load = load.clone();
            spawn_local_scoped_with_cancellation(async move {
                let mut last_ms = f64::INFINITY;
                while requests.next().await.is_some() {
                    let mut began = js_sys::Date::now();
                    while !load().await {
                        TimeoutFuture::new(RETRY_MS).await;
                        began = js_sys::Date::now();
                    }
                    let took_ms = js_sys::Date::now() - began;
                    let gap = (took_ms.min(last_ms) - QUICK_LOAD_MS) * GAPS_PER_LOAD;
                    last_ms = took_ms;
                    TimeoutFuture::new((gap as u32).clamp(GAP_MS, LONGEST_GAP_MS)).await;
                }
            });
        });
        refresher
    }

    /// Loads into `shown`.
    pub(crate) fn of<T, F>(shown: RwSignal<T>, load: impl Fn() -> F + Clone + 'static) -> Self
    where
        T: PartialEq + Send + Sync + 'static,
        F: Future<Output = Result<T>> + 'static,
    {
        Self::new(move || {
            let loading = load();
            async move {
                let Ok(loaded) = loading.await else { return false };
                shown.maybe_update(|shown| std::mem::replace(shown, loaded) != *shown);
                true
            }
        })
    }

    /// Requests a load every so many seconds, for data that changes with no event to say so.
    pub(crate) fn every(self, seconds: u32) -> Self {
        self.on_beat(seconds, || None::<()>)
    }

    /// Every so many seconds, requests a load if `sign` has changed, or is `None` because it cannot tell.
    pub(crate) fn on_beat<T: PartialEq + Send + Sync + 'static>(
        self,
        seconds: u32,
        sign: impl Fn() -> Option<T> + 'static,
    ) -> Self {
        let (live, last) = (Live::get(), StoredValue::new(untrack(&sign)));
        // Not while the server is away, when each try would be an error in the console.
        let beat = Memo::new(move |_| {
            (live.link.get() == Link::Live).then(|| live.now.get().timestamp() / i64::from(seconds))
        });
        let on_beat = move |beat: &Option<i64>, _: Option<&Option<i64>>, _: Option<()>| {
            let sign = untrack(&sign);
            if beat.is_some() && (sign.is_none() || sign != *last.read_value()) {
                last.set_value(sign);
                self.request();
            }
        };
        Effect::watch(move || beat.get(), on_beat, false);
        self
    }

    /// Requests a load whenever `sign` changes to something.
    pub(crate) fn when<T: Clone + Send + Sync + 'static>(self, sign: Memo<Option<T>>) {
        Effect::watch(move || sign.get(), move |sign, _, _| sign.iter().for_each(|_| self.request()), false);
    }

    pub(crate) fn request(self) {
        // If the channel is full, a load is already due.
        self.0.update_value(|sender| _ = sender.as_mut().map(|sender| sender.try_send(())));
    }
}
