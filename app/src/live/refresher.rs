use futures::StreamExt;
use futures::channel::mpsc;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local_scoped_with_cancellation;

const GAP_MS: u32 = 60;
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
                while requests.next().await.is_some() {
                    while !load().await {
                        TimeoutFuture::new(RETRY_MS).await;
                    }
                    TimeoutFuture::new(GAP_MS).await;
                }
            });
        });
        refresher
    }

    pub(crate) fn request(self) {
        // If the channel is full, a load is already due.
        self.0.update_value(|sender| _ = sender.as_mut().map(|sender| sender.try_send(())));
    }
}
