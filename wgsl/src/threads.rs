//! Threads that borrow from their caller.
//!
//! `std::thread::scope` would give a C program's main thread a handle, which valgrind reports as lost.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::{Builder, JoinHandle};

use crate::Error;

/// naga recurses as deeply as a shader nests, which can overflow a thread's default stack.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on a thread of its own, which also turns a panic inside naga into an error.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    let thread = Builder::new().name("wgsl".into()).stack_size(STACK_BYTES);
    // SAFETY: the thread is joined before anything that `work` borrows can end.
    let running = unsafe { thread.spawn_unchecked(work) }
        .map_err(|error| Error::new(format!("cannot start a thread to read WGSL: {error}")))?;
    running.join().unwrap_or_else(|_| Err(Error::new("the WGSL compiler failed internally")))
}

/// Runs `help` on as many of `helpers` new threads as can start, and `own` on this one.
pub fn together<T: Send>(
    helpers: usize,
    help: impl Fn() -> T + Sync,
    own: impl FnOnce() -> T,
) -> Vec<T> {
    // SAFETY: each thread is joined below, before any panic goes on.
    let start = |_| unsafe { Builder::new().name("polydev".into()).spawn_unchecked(&help) }.ok();
    let threads: Vec<_> = (0..helpers).map_while(start).collect();
    let own = catch_unwind(AssertUnwindSafe(own));
    let outcomes: Vec<_> = threads.into_iter().map(JoinHandle::join).chain([own]).collect();
    outcomes.into_iter().map(|it| it.unwrap_or_else(|panic| resume_unwind(panic))).collect()
}
