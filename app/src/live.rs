//! What keeps a page current: the board, the clock, and the changes to the jobs that it shows.

mod local_time;
mod refresher;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures::channel::mpsc;
use jobdeck_model::{JobState, Overview, QueueName, QueueOverview, Watch};
use leptos::prelude::*;

pub(crate) use self::local_time::{from_local_input, local_clock, local_date, local_tick, local_zone};
pub(crate) use self::refresher::Refresher;
use crate::protocol::{Frame, Opening, Rights};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    Connecting,
    Live,
    /// The connection is open, and the server has been silent for too long.
    Stalled,
    Reconnecting,
}

/// Whether `job` should replace `shown`. Frames and loads can arrive out of order. Progress alone raises no
/// revision, but it renews the lease.
pub(crate) fn is_newer(job: &JobState, shown: &JobState) -> bool {
    let age = |job: &JobState| (job.date_created, job.process_count, job.revision, job.date_enable);
    job != shown && age(job) >= age(shown)
}

type Listener = Arc<dyn Fn(&Frame) + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) struct Live {
    pub(crate) board: RwSignal<Overview>,
    pub(crate) link: RwSignal<Link>,
    /// The store's time. It ticks.
    pub(crate) now: RwSignal<DateTime<Utc>>,
    /// False on the server and while hydrating, when both must render the same thing.
    pub(crate) in_browser: RwSignal<bool>,
    pub(crate) origin: StoredValue<String>,
    pub(crate) rights: StoredValue<Rights>,
    /// The store's time less the browser's.
    clock_offset: StoredValue<TimeDelta>,
    /// What the page that is showing watches, and its listener.
    following: StoredValue<Option<(Watch, Listener)>>,
    watch_changed: StoredValue<Option<mpsc::UnboundedSender<()>>>,
}

impl Live {
    pub(crate) fn provide() -> Self {
        let opening: Opening = SharedValue::new(|| use_context::<Opening>().unwrap_or_default()).into_inner();
        let live = Self {
            board: RwSignal::new(opening.board),
            link: RwSignal::new(Link::Connecting),
            now: RwSignal::new(opening.now),
            in_browser: RwSignal::new(false),
            origin: StoredValue::new(opening.origin),
            rights: StoredValue::new(opening.rights),
            clock_offset: StoredValue::new(TimeDelta::zero()),
            following: StoredValue::new(None),
            watch_changed: StoredValue::new(None),
        };
        provide_context(live);
        Effect::new(move || live.start(opening.now));
        live
    }

    pub(crate) fn get() -> Self {
        expect_context()
    }

    fn start(self, opened: DateTime<Utc>) {
        self.clock_offset.set_value(opened - local_time::browser_now());
        self.in_browser.set(true);
        set_interval(move || self.tick(), Duration::from_secs(1));
        let (sender, changes) = mpsc::unbounded();
        self.watch_changed.set_value(Some(sender));
        leptos::task::spawn_local(socket::stay_connected(self, changes));
    }

    /// The store's time at this instant, without following it.
    pub(crate) fn exact_now(self) -> DateTime<Utc> {
        if self.in_browser.get_untracked() {
            local_time::browser_now() + self.clock_offset.get_value()
        } else {
            self.now.get_untracked()
        }
    }

    /// The store's time, for a view that should be drawn again at each tick. Fresh between ticks too, so that
    /// a job which was added a moment ago is not taken for one that is still to come.
    pub(crate) fn ticking_now(self) -> DateTime<Utc> {
        self.now.track();
        self.exact_now()
    }

    fn tick(self) {
        self.now.set(self.exact_now());
    }

    fn receive(self, mut frame: Frame) {
        // A frame is a little old when it arrives, so the latest reading wins unless it is far off.
        let offset = frame.now - local_time::browser_now();
        self.clock_offset.update_value(|known| {
            if offset > *known || *known - offset > TimeDelta::seconds(2) {
                *known = offset;
            }
        });
        if let Some(board) = frame.board.take() {
            let is_back = board.outage.is_none() && self.board.read_untracked().outage.is_some();
            frame.resync |= is_back;
            self.board.set(board);
        }
        if let Some((_, listener)) = self.following.get_value() {
            listener(&frame);
        }
    }

    fn watch(self) -> Watch {
        self.following.read_value().as_ref().map(|(watch, _)| watch.clone()).unwrap_or_default()
    }

    /// Calls `listener` with each frame about these jobs, for as long as the calling component lives.
    pub(crate) fn follow(self, watch: Watch, listener: impl Fn(&Frame) + Send + Sync + 'static) {
        let listener: Listener = Arc::new(listener);
        let replace = move |following: Option<(Watch, Listener)>| {
            self.following.set_value(following);
            // Until the socket has started there is nobody to tell, and then it asks.
            let _ = self.watch_changed.read_value().as_ref().map(|sender| sender.unbounded_send(()));
        };
        Effect::new(move || {
            replace(Some((watch.clone(), listener.clone())));
            let own = listener.clone();
            // The next page may have taken over before this one is cleaned up.
            on_cleanup(move || {
                if self.following.get_value().is_some_and(|(_, current)| Arc::ptr_eq(&current, &own)) {
                    replace(None);
                }
            });
        });
    }

    pub(crate) fn card(self, name: QueueName) -> Memo<Option<QueueOverview>> {
        Memo::new(move |_| self.board.read().queues.iter().find(|card| card.summary.name == name).cloned())
    }
}
