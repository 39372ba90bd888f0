//! Picks what one page shows from the figures of all queues, and finds what has changed in that.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use chrono::{DateTime, Utc};
use jobdeck_model::{Operation, OperationState, Overview, QueueName, QueueOverview};

use crate::concerns::Concern;
use crate::protocol::{Attention, Board, Listing, OverviewQuery, Paging, Scope, StoreStatus};
use crate::words;

/// The others are behind a link.
const MOST_CONCERNS: usize = 8;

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
                let (listing, attention) = (listing(all, query), attention(all, query, now));
                let shown: HashSet<&QueueName> =
                    listing.queues.iter().chain(attention.concerns.iter().map(|(_, name)| name)).collect();
                board.cards =
                    all.queues.iter().filter(|card| shown.contains(&card.summary.name)).cloned().collect();
                (board.listing, board.attention) = (Some(listing), Some(attention));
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

fn listing(all: &Overview, query: &OverviewQuery) -> Listing {
    let part = query.filter.trim().to_lowercase();
    let has_part = |name: &&QueueName| name.as_str().to_lowercase().contains(&part);
    let names = all.queues.iter().map(|card| &card.summary.name).filter(has_part).cloned().collect();
    let (queues, paging) = Paging::cut(names, query.page);
    let preparing = all.preparing.iter().take(Paging::ROWS).cloned().collect();
    Listing { queues, paging, has_queues: !all.queues.is_empty(), preparing }
}

fn attention(all: &Overview, query: &OverviewQuery, now: DateTime<Utc>) -> Attention {
    let of_kind = |concern: Concern| {
        let affected = all.queues.iter().filter(move |card| concern.describe(card, now).is_some());
        affected.map(move |card| (concern, card.summary.name.clone()))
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
