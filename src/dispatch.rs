//! The disposable queue of due jobs that stands between the store and the workers.
//!
//! An [`Entry`] is only a hint: the claim in the store decides. So a dispatch may lose, repeat or forget
//! entries at any moment, and no job is lost. It is loaded again from the store.

pub mod conformance;
mod contract;
mod memory;
#[cfg(feature = "redis")]
mod redis;

pub use self::contract::{Dispatch, Entry, Rank, WINDOW};
pub use self::memory::MemoryDispatch;
#[cfg(feature = "redis")]
pub use self::redis::RedisDispatch;
