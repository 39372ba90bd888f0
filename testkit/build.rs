//! Decides whether the RethinkDB tests run or are skipped. The test harness can only skip at compile time.

use std::env;
use std::path::PathBuf;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(rethinkdb)");
    println!("cargo::rerun-if-env-changed=PATH");
    println!("cargo::rerun-if-env-changed=JOBDECK_REQUIRE_RETHINKDB");
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let found = folders.iter().map(|folder| folder.join("rethinkdb")).find(|file| file.is_file());
    let watched = found.clone().map_or(folders, |file| vec![file]);
    for path in watched.iter().filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    if found.is_some() || env::var("JOBDECK_REQUIRE_RETHINKDB").is_ok_and(|value| value == "1") {
        println!("cargo::rustc-cfg=rethinkdb");
    } else {
        println!("cargo::warning=*** NO rethinkdb ON PATH: EVERY RETHINKDB TEST IS SKIPPED ***");
    }
}
