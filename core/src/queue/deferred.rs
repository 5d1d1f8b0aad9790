//! Things that are finished with, but that queued work may still touch.

use super::{Queues, Tickets};
use crate::Result;
use crate::sync::Mutex;

/// Once this much is waiting to be freed, it is better to wait than to allocate more.
const MOST_BYTES: usize = 256 << 20;

struct Entry<T> {
    item: T,
    bytes: usize,
    tickets: Tickets,
}

/// Holds each item until its tickets have passed. Items that never get there are leaked.
pub(crate) struct Deferred<T>(Mutex<Vec<Entry<T>>>);

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Deferred<T> {
    pub(crate) fn push(&self, item: T, bytes: usize, tickets: Tickets) {
        self.0.lock().push(Entry { item, bytes, tickets });
    }

    /// The items whose work is already known to have finished.
    pub(crate) fn take_passed(&self, queues: &Queues) -> Vec<T> {
        let mut entries = self.0.lock();
        let passed = entries.extract_if(.., |entry| queues.have_passed(&entry.tickets));
        passed.map(|entry| entry.item).collect()
    }

    /// Asks the device which items are free. It waits only if too many bytes are held.
    pub(crate) fn take_polled(&self, queues: &Queues) -> Result<Vec<T>> {
        let (tickets, bytes) = self.outstanding();
        if bytes > MOST_BYTES {
            queues.wait_all(&tickets)?;
        } else {
            tickets.iter().try_for_each(|ticket| queues.poll(ticket).map(drop))?;
        }
        Ok(self.take_passed(queues))
    }

    /// Waits for every item.
    pub(crate) fn take_all(&self, queues: &Queues) -> Result<Vec<T>> {
        queues.wait_all(&self.outstanding().0)?;
        Ok(self.take_passed(queues))
    }

    fn outstanding(&self) -> (Tickets, usize) {
        let (mut tickets, mut bytes) = (Tickets::default(), 0);
        for entry in self.0.lock().iter() {
            tickets.add_all(&entry.tickets);
            bytes += entry.bytes;
        }
        (tickets, bytes)
    }
}

impl<T> Drop for Deferred<T> {
    fn drop(&mut self) {
        self.0.get_mut().drain(..).for_each(|entry| std::mem::forget(entry.item));
    }
}
