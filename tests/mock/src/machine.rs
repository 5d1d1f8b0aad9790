//! The queues, and the work that waits on them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// So many polls of a queue count as a wait, since a poller too must see its work finish.
const POLLS_PER_WAIT: u32 = 4;

/// The first `count` pieces of work on a queue.
#[derive(Clone, Copy)]
pub(crate) struct Fence {
    queue: usize,
    count: u64,
}

pub(crate) enum Work {
    /// With the addresses that it touches.
    Run(Vec<Range<usize>>, Box<dyn FnOnce() + Send>),
    Await(Fence),
}

#[derive(Default)]
struct Queue {
    pending: VecDeque<Work>,
    done: u64,
    polls: u32,
}

#[derive(Default)]
pub(crate) struct State {
    queues: Vec<Queue>,
    held: bool,
    pub(crate) device_bytes: usize,
    pub(crate) pinned_bytes: usize,
}

impl State {
    pub(crate) fn add_queue(&mut self) -> usize {
        self.queues.push(Queue::default());
        self.queues.len() - 1
    }

    pub(crate) fn push(&mut self, queue: usize, work: Work) {
        self.queues[queue].pending.push_back(work);
    }

    pub(crate) fn fence(&self, queue: usize) -> Fence {
        let Queue { pending, done, .. } = &self.queues[queue];
        Fence { queue, count: done + pending.len() as u64 }
    }

    pub(crate) fn pending(&self) -> usize {
        self.queues.iter().map(|queue| queue.pending.len()).sum()
    }

    /// Panics if queued work touches `freed`, which the caller is about to give back.
    pub(crate) fn assert_unused(&mut self, freed: &Range<usize>) {
        let overlaps = |used: &Range<usize>| used.start < freed.end && freed.start < used.end;
        let uses = |work: &Work| matches!(work, Work::Run(used, _) if used.iter().any(overlaps));
        if self.queues.iter().flat_map(|queue| &queue.pending).any(uses) {
            self.held = true;
            assert!(std::thread::panicking(), "memory was freed while queued work uses it");
        }
    }

    fn has_passed(&self, fence: Fence) -> bool {
        self.queues[fence.queue].done >= fence.count
    }

    fn run_to(&mut self, fence: Fence) {
        while !self.has_passed(fence) {
            match self.queues[fence.queue].pending.pop_front().expect("a fence follows its work") {
                Work::Run(_, run) => run(),
                Work::Await(other) => self.run_to(other),
            }
            self.queues[fence.queue].done += 1;
        }
    }
}

#[derive(Default)]
pub(crate) struct Machine {
    state: Mutex<State>,
    released: Condvar,
}

impl Machine {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn hold(&self, held: bool) {
        self.lock().held = held;
        self.released.notify_all();
    }

    pub(crate) fn wait(&self, fence: Fence, timeout: Duration) -> bool {
        let blocked = |state: &mut State| state.held && !state.has_passed(fence);
        let waited = self.released.wait_timeout_while(self.lock(), timeout, blocked);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let polls = &mut state.queues[fence.queue].polls;
        *polls = if timeout.is_zero() { (*polls + 1) % POLLS_PER_WAIT } else { 0 };
        if *polls == 0 && !state.held {
            state.run_to(fence);
        }
        state.has_passed(fence)
    }
}
