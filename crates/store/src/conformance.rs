//! One suite that every store passes. Each test is a rule of the [contract](crate::contract), and is named for it.
//! Time is given to the store, and never waited for.

pub(crate) mod fixture;
mod key_values;
mod lists;
mod lookups;
mod state_machine;
mod writes;
