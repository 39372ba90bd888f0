//! Groups: their turns, their limits and their pauses.
//!
//! A queue that has groups, or a limit on its active jobs, does not use the dispatch. Each worker, and each server for its
//! remote workers, has [`Turns`] instead. That keeps a [rotation](rotation) of the lanes which have pending jobs, and
//! claims from them in turn, as far as their [slots](slots) and rate limits allow.

mod listing;
mod order;
mod picker;
mod rates;
mod rotation;
mod slots;
mod turns;

pub(crate) use self::listing::{list, set_paused};
pub(crate) use self::turns::Turns;
