//! The commands whose outcome nobody has seen yet.
//!
//! A driver may fail one command and complete the next, so a fence's own event proves nothing
//! about earlier work. Every command stays here until it is known to have succeeded. One list
//! serves all queues, because work on one may have waited for failed work on another.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use cl3::types::{cl_command_queue, cl_int};

use crate::event::Event;
use crate::object::lock;

/// A program that never waits has its finished commands dropped after this many new ones.
/// Sweeping more often contends with the driver for the event of the running command, and sweeping
/// less often slows its allocator.
const SWEEP_EVERY: u32 = 256;

#[derive(Default)]
pub(crate) struct Unconfirmed(Mutex<State>);

#[derive(Default)]
struct State {
    /// The address of each queue that has such commands, and their events, oldest first.
    queues: Vec<(usize, VecDeque<Arc<Event>>)>,
    since_sweep: u32,
    failure: Option<cl_int>,
}

impl Unconfirmed {
    pub(crate) fn record(&self, queue: cl_command_queue, event: Arc<Event>) {
        let mut state = lock(&self.0);
        match state.queues.iter_mut().find(|(address, _)| *address == queue.addr()) {
            Some((_, events)) => events.push_back(event),
            None => state.queues.push((queue.addr(), [event].into())),
        }
        state.since_sweep += 1;
        if state.since_sweep >= SWEEP_EVERY {
            state.sweep();
        }
    }

    /// Counts the unfinished commands. Fails, now and ever after, if any has ended in failure.
    pub(crate) fn check(&self) -> Result<usize, cl_int> {
        let mut state = lock(&self.0);
        state.sweep();
        state.failure.map_or(Ok(state.queues.iter().map(|(_, events)| events.len()).sum()), Err)
    }
}

impl State {
    fn sweep(&mut self) {
        self.since_sweep = 0;
        self.queues.retain_mut(|(_, events)| {
            while let Some(oldest) = events.front() {
                match oldest.is_complete() {
                    Ok(false) => return true,
                    Ok(true) => {}
                    Err(code) => self.failure = self.failure.or(Some(code)),
                }
                events.pop_front();
            }
            false
        });
    }
}
