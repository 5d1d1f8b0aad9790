//! Waking futures when their work has finished. One thread does it, and only while some are waiting.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use futures_channel::oneshot;

use super::{Queues, Ticket, Tickets};
use crate::process::Owned;
use crate::{Error, Result};

/// How long the thread waits for the oldest work before it looks at the rest.
const SLICE: Duration = Duration::from_millis(1);

pub(crate) struct Watcher {
    state: Owned<Arc<Mutex<State>>>,
    queues: Arc<Queues>,
}

#[derive(Default)]
struct State {
    /// What the thread has yet to take on.
    arrivals: Vec<Awaited>,
    thread: Option<JoinHandle<()>>,
    is_running: bool,
    is_closed: bool,
}

struct Awaited {
    ticket: Ticket,
    since: Instant,
    outcome: oneshot::Sender<Result<()>>,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watcher {
    pub(crate) fn new(queues: Arc<Queues>) -> Self {
        Self { state: Owned::new(Arc::default()), queues }
    }

    /// As [`Queues::wait`], without blocking.
    pub(crate) async fn wait(&self, ticket: Ticket) -> Result<()> {
        self.queues.driver.check_process()?;
        if self.queues.poll(ticket)? {
            return Ok(());
        }
        let (outcome, receiver) = oneshot::channel();
        self.watch(Awaited { ticket, since: Instant::now(), outcome })?;
        // The thread gives up only when the process is exiting.
        receiver.await.unwrap_or_else(|_| self.queues.wait(ticket))
    }

    pub(crate) async fn wait_all(&self, tickets: &Tickets) -> Result<()> {
        for ticket in tickets.iter() {
            self.wait(ticket).await?;
        }
        Ok(())
    }

    fn watch(&self, awaited: Awaited) -> Result<()> {
        let mut state = lock(&self.state);
        if !state.is_running {
            let (shared, queues) = (Arc::clone(&self.state), self.queues.clone());
            let builder = thread::Builder::new().name("polydev-futures".into());
            let spawned = builder.spawn(move || run(&shared, &queues));
            // The only thing that a thread can lack is room for its stack.
            let thread = spawned.map_err(|_| Error::OutOfHostMemory { requested: 2 << 20 })?;
            state.thread.replace(thread).map(JoinHandle::join);
            state.is_running = true;
        }
        state.arrivals.push(awaited);
        Ok(())
    }

    /// Ends the thread, so that it does not outlive the driver.
    pub(crate) fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        // An executor may run a task, and so close the context, on the thread that wakes it.
        let other = state.thread.take().filter(|it| it.thread().id() != thread::current().id());
        drop(state);
        other.map(JoinHandle::join);
    }
}

fn run(state: &Mutex<State>, queues: &Queues) {
    let mut waiting = Vec::<Awaited>::new();
    loop {
        let mut state = lock(state);
        waiting.append(&mut state.arrivals);
        waiting.retain(|awaited| !awaited.outcome.is_canceled());
        if waiting.is_empty() || state.is_closed {
            return state.is_running = false;
        }
        drop(state);
        for (place, awaited) in std::mem::take(&mut waiting).into_iter().enumerate() {
            let Awaited { ticket, since, .. } = awaited;
            let passed = if since.elapsed() > queues.driver.timeout {
                queues.wait_within(ticket, Duration::ZERO).map(|()| true)
            } else {
                queues.reaches(ticket, if place == 0 { SLICE } else { Duration::ZERO })
            };
            match passed {
                Ok(false) => waiting.push(awaited),
                passed => drop(awaited.outcome.send(passed.map(drop))),
            }
        }
    }
}
