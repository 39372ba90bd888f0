//! Jobdeck's dashboard: pages that the server renders and the browser keeps live.
//! It is part of the `jobdeck` binary, and promises nothing to other users.

#![recursion_limit = "256"]

mod actions;
pub mod calls;
mod keys;
mod live;
mod pages;
mod parts;
pub mod paths;
pub mod protocol;
mod shell;
mod words;

#[cfg(feature = "ssr")]
pub use shell::{Assets, document};

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_body(shell::App);
}
