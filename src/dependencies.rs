//! Jobs that wait for jobs.
//!
//! A blocked job names its predecessors, and each of those has a mark that names the blocked job's queue. Whoever ends a
//! marked job has the [`Resolver`] look up what waits for it. Whoever adds a blocked job marks its predecessors first, and
//! resolves it afterwards. So if the two race, at least one of them sees the other's write.
//!
//! A process may die between a write and its consequences, and another program may end a job with none. So the review
//! [sweeps](Sweep) the blocked jobs too.

mod commit;
mod dependants;
mod inputs;
mod linking;
mod needed;
mod predecessors;
mod resolver;
mod sweep;

pub(crate) use self::inputs::inputs;
pub(crate) use self::linking::{link_to, refuse_waiting_for_itself};
pub(crate) use self::needed::{is_on_its_own, needed_among};
pub(crate) use self::predecessors::or_empty;
pub use self::predecessors::standings;
pub(crate) use self::resolver::Resolver;
pub(crate) use self::sweep::Sweep;
