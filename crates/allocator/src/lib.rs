//! The binary's allocator. Every allocation passes through functions that are compiled where it is declared, so it has a
//! crate of its own, which is optimised even when the server is not.

/// A job is allocated on one thread and freed on another, which mimalloc does cheaply.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
