//! Real stores for Jobdeck's own tests.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a broken set-up should fail its test")]

mod proxy;
mod redis;
mod rethinkdb;
mod store;

use std::time::Duration;

pub use self::proxy::{Lose, Proxy};
pub use self::redis::Redis;
pub use self::rethinkdb::RethinkDb;
pub use self::store::TestStore;

/// A table as rethinkdb-job-queue 3.1.7 wrote it on RethinkDB 2.4.4, from made-up jobs.
pub fn node_written_rows() -> Vec<serde_json::Value> {
    serde_json::from_str(include_str!("../fixtures/node-written-table.json")).unwrap()
}

/// Runs a test. The limit only turns a hang into a failure; no test asserts how fast anything is.
pub fn run(test: impl Future<Output = ()>) {
    run_within(Duration::from_secs(400), test);
}

pub fn run_within(limit: Duration, test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let ended = runtime.block_on(async { tokio::time::timeout(limit, test).await });
    runtime.shutdown_background();
    ended.expect("the test hung");
}

/// Makes two tests of each `async fn(TestStore)`, one for each store.
#[macro_export]
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                $crate::run(super::$test($crate::TestStore::sqlite()));
            }

            $crate::needs_rethinkdb! {
                fn rethinkdb() {
                    $crate::run(super::$test($crate::TestStore::rethinkdb()));
                }
            }
        }
    )+};
}

/// Makes a test of each `async fn(TestStore)`, for RethinkDB alone.
#[macro_export]
macro_rules! on_rethinkdb {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            $crate::needs_rethinkdb! {
                fn rethinkdb() {
                    $crate::run(super::$test($crate::TestStore::rethinkdb()));
                }
            }
        }
    )+};
}

/// Makes a test of a function.
#[cfg(rethinkdb)]
#[macro_export]
macro_rules! needs_rethinkdb {
    ($test:item) => {
        #[test]
        $test
    };
}

/// Makes a skipped test of a function.
#[cfg(not(rethinkdb))]
#[macro_export]
macro_rules! needs_rethinkdb {
    ($test:item) => {
        #[test]
        #[ignore = "SKIPPED: there is no rethinkdb on PATH"]
        $test
    };
}
