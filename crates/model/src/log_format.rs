//! The stable format of a job's log: English messages, with a few fields beside them.
//!
//! The engine itself works with typed [events](crate::event). [`render()`] is the one place where an event becomes a
//! [`LogEntry`](crate::LogEntry), and [`decode()`] is the one place where meaning is read back out of an entry, whether
//! that comes from a store, from another program's row or from an import. Users' programs match on these messages, so
//! they never change.

mod decode;
pub mod message;
mod render;

pub use self::decode::{decode, error_after, holds_whole_job};
pub use self::render::{render, truncation};
