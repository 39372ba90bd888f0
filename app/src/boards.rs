//! Picks what one page shows from the figures of all queues, and finds what has changed in that.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use chrono::{DateTime, Utc};
use jobdeck_model::{
    Operation, OperationState, Overview, Period, QueueName, QueueOverview, StatusFilter, time,
};

use crate::concerns::Concern;
use crate::protocol::{
    Attention, Board, Column, Listing, OverviewQuery, Paging, Scope, StoreStatus, Throughput, Totals,
};
use crate::words;

/// The others are behind a link.
const MOST_CONCERNS: usize = 8;
/// An attempt takes this long to be saved and read again. A newer step would always look like a fall in throughput.
const SECONDS_TO_BE_COUNTED: i64 = 8;

impl Board {
    pub fn of(all: &Overview, scope: &Scope, now: DateTime<Utc>) -> Self {
        let mut board = Self { store: Some(store_status(all)), ..Self::default() };
        match scope {
            Scope::NoQueue => {}
            Scope::Queue(name) => match all.queues.iter().find(|card| card.summary.name == *name) {
                Some(card) => board.cards.push(card.clone()),
                None => board.missing = Some(name.clone()),
            },
            Scope::Overview(query) => {
                let (listing, attention) = (listing(all, query, now), attention(all, query, now));
                let shown: HashSet<&QueueName> =
                    listing.queues.iter().chain(attention.concerns.iter().map(|(_, name)| name)).collect();
                board.cards =
                    all.queues.iter().filter(|card| shown.contains(&card.summary.name)).cloned().collect();
                (board.listing, board.attention) = (Some(listing), Some(attention));
                (board.totals, board.throughput) = (Some(totals(all)), Some(throughput(all, now)));
            }
        }
        board
    }

    pub fn shows(&self, queue: &QueueName) -> bool {
        self.cards.iter().any(|card| card.summary.name == *queue)
    }

    /// The parts that differ from those of `earlier`, if any do.
    pub fn since(&self, earlier: &Self) -> Option<Self> {
        fn if_new<T: Clone + PartialEq>(part: &Option<T>, earlier: &Option<T>) -> Option<T> {
            part.as_ref().filter(|_| part != earlier).cloned()
        }
        let known: HashMap<&QueueName, &QueueOverview> =
            earlier.cards.iter().map(|card| (&card.summary.name, card)).collect();
        let is_new = |card: &&QueueOverview| known.get(&card.summary.name) != Some(card);
        let changes = Self {
            store: if_new(&self.store, &earlier.store),
            cards: self.cards.iter().filter(is_new).cloned().collect(),
            missing: if_new(&self.missing, &earlier.missing),
            listing: if_new(&self.listing, &earlier.listing),
            attention: if_new(&self.attention, &earlier.attention),
            totals: if_new(&self.totals, &earlier.totals),
            throughput: if_new(&self.throughput, &earlier.throughput),
        };
        (changes != Self::default()).then_some(changes)
    }
}

fn store_status(all: &Overview) -> StoreStatus {
    let operations = serde_json::to_string(&all.operations).unwrap_or_default();
    StoreStatus {
        url: all.store.clone(),
        outage: all.outage.clone(),
        running_operations: operations_in(all, OperationState::Running).count(),
        operations_digest: BuildHasherDefault::<DefaultHasher>::new().hash_one(operations),
    }
}

fn operations_in(all: &Overview, state: OperationState) -> impl Iterator<Item = &Operation> {
    all.operations.iter().filter(move |operation| operation.state == state)
}

/// What a queue is sorted by, in descending order.
fn weight(card: &QueueOverview, by: Column, now: DateTime<Utc>) -> (usize, u64) {
    let figure = match by {
        Column::Trouble => {
            let rank = |concern: Concern| (Concern::ALL.len() - concern as usize, concern.size(card));
            return Concern::worst(card, now).map(rank).unwrap_or_default();
        }
        Column::Name => 0,
        Column::Count(list) => card.summary.counts.of(list),
        Column::Throughput => words::last_minute(card.throughput.iter().copied()),
        Column::OldestReady => {
            card.oldest_ready.map_or(0, |since| 1 + (now - since).num_milliseconds().unsigned_abs())
        }
        Column::Workers => card.workers as u64,
    };
    (0, figure)
}

fn listing(all: &Overview, query: &OverviewQuery, now: DateTime<Utc>) -> Listing {
    let part = query.filter.trim().to_lowercase();
    let has_part = |card: &&QueueOverview| card.summary.name.as_str().to_lowercase().contains(&part);
    // They come in the order of their names, which a stable sort keeps among equals.
    let mut cards: Vec<&QueueOverview> = all.queues.iter().filter(has_part).collect();
    cards.sort_by_cached_key(|card| Reverse(weight(card, query.order.by, now)));
    if query.order.is_reversed {
        cards.reverse();
    }
    let (queues, paging) =
        Paging::cut(cards.iter().map(|card| card.summary.name.clone()).collect(), query.page);
    let preparing = all.preparing.iter().take(Paging::ROWS).cloned().collect();
    Listing { query: query.clone(), queues, paging, has_queues: !all.queues.is_empty(), preparing }
}

fn totals(all: &Overview) -> Totals {
    let jobs = |list: StatusFilter| (list, all.queues.iter().map(|card| card.summary.counts.of(list)).sum());
    Totals {
        queues: all.queues.len() as u64,
        jobs: words::LISTS.map(jobs).into(),
        workers: all.queues.iter().map(|card| card.workers as u64).sum(),
        per_minute: all.queues.iter().map(|card| words::last_minute(card.throughput.iter().copied())).sum(),
    }
}

fn throughput(all: &Overview, now: DateTime<Utc>) -> Throughput {
    let (length, step) = (Period::TenMinutes.seconds(), Period::TenMinutes.step_seconds());
    let (end, count) = ((now.timestamp() - SECONDS_TO_BE_COUNTED) / step, length / step - 2);
    let (first, mut steps) = (end - count, vec![(0_u64, 0_u64); count as usize]);
    for point in all.queues.iter().flat_map(|card| &*card.busy_steps) {
        if let Some(sums) =
            usize::try_from(point.date.timestamp() / step - first).ok().and_then(|at| steps.get_mut(at))
        {
            *sums = (sums.0 + point.completed, sums.1 + point.failed);
        }
    }
    Throughput { since: time::from_ms(first * step * 1000), steps }
}

fn attention(all: &Overview, query: &OverviewQuery, now: DateTime<Utc>) -> Attention {
    let of_kind = |concern: Concern| {
        let mut affected: Vec<&QueueOverview> =
            all.queues.iter().filter(|card| concern.describe(card, now).is_some()).collect();
        affected.sort_by_key(|card| Reverse(concern.size(card)));
        affected.into_iter().map(move |card| (concern, card.summary.name.clone()))
    };
    let mut found = Concern::ALL.into_iter().flat_map(of_kind);
    let concerns = found.by_ref().take(if query.all_concerns { usize::MAX } else { MOST_CONCERNS }).collect();
    let halt = |operation: &Operation| {
        let (left, cause) = (words::counted(operation.left(), "job"), operation.cause.as_deref());
        let cause = format!("A bulk {} has {left} left. {}", operation.action, cause.unwrap_or_default());
        (operation.id, operation.queue.clone(), cause)
    };
    let halted = operations_in(all, OperationState::Halted).map(halt).collect();
    Attention { halted, concerns, left_out: found.count() }
}
