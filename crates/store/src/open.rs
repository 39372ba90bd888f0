//! Picks the store for a location.

use std::path::Path;
use std::sync::Arc;

use jobdeck_model::{Error, Result};

use crate::{Location, Store};

/// Creates the store if it is missing, and brings its format up to date.
pub async fn open(location: &Location) -> Result<Arc<dyn Store>> {
    match location {
        #[cfg(feature = "sqlite")]
        Location::Sqlite(path) => Ok(Arc::new(crate::sqlite::Sqlite::open(path.clone()).await?)),
        #[cfg(feature = "rethinkdb")]
        Location::RethinkDb(address) => {
            Ok(Arc::new(crate::rethinkdb::RethinkDb::open(address.clone()).await?))
        }
        #[allow(unreachable_patterns, reason = "it is for a build that leaves a store out")]
        _ => Err(left_out(location)),
    }
}

/// Copies a SQLite store to a new file. It does not [`open`] the store, which would bring its format up to date.
pub async fn back_up(location: Location, to: &Path) -> Result<()> {
    match location {
        Location::RethinkDb(_) => {
            Err(Error::invalid("RethinkDB has a tool of its own for backups: rethinkdb dump"))
        }
        #[cfg(feature = "sqlite")]
        Location::Sqlite(path) => crate::sqlite::back_up(path, to.to_owned()).await,
        #[cfg(not(feature = "sqlite"))]
        _ => Err(left_out(&location)),
    }
}

fn left_out(location: &Location) -> Error {
    let feature = if matches!(location, Location::Sqlite(_)) { "sqlite" } else { "rethinkdb" };
    Error::invalid(format!("this program was built without the jobdeck crate's feature {feature}"))
        .within("store")
}
