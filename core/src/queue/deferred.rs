//! Things that are finished with, but that queued work may still touch.

use std::collections::BTreeMap;

use super::{QueueId, Queues, Ticket, Tickets};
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
pub(crate) struct Deferred<T>(Mutex<Waiting<T>>);

struct Waiting<T> {
    /// For each queue, the entries that wait for it next, by the number that they wait for.
    by_queue: Vec<BTreeMap<u64, Vec<Entry<T>>>>,
    bytes: usize,
    /// These cover every entry.
    latest: Tickets,
}

impl<T> Waiting<T> {
    fn file(&mut self, Ticket { queue, number }: Ticket, entry: Entry<T>) {
        if self.by_queue.len() <= queue.0 {
            self.by_queue.resize_with(queue.0 + 1, BTreeMap::new);
        }
        self.by_queue[queue.0].entry(number).or_default().push(entry);
    }
}

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Self(Mutex::new(Waiting { by_queue: Vec::new(), bytes: 0, latest: Tickets::default() }))
    }
}

impl<T> Deferred<T> {
    /// There is at least one ticket.
    pub(crate) fn push(&self, item: T, bytes: usize, tickets: Tickets) {
        let first = tickets.iter().next().expect("something is waited for");
        let mut waiting = self.0.lock();
        waiting.bytes += bytes;
        waiting.latest.add_all(&tickets);
        waiting.file(first, Entry { item, bytes, tickets });
    }

    /// The items whose work is already known to have finished.
    pub(crate) fn take_passed(&self, queues: &Queues) -> Vec<T> {
        let (mut waiting, mut items) = (self.0.lock(), Vec::new());
        for queue in (0..waiting.by_queue.len()).map(QueueId) {
            while let Some(first) = waiting.by_queue[queue.0].first_entry()
                && queues.has_passed(Ticket { queue, number: *first.key() })
            {
                for entry in first.remove() {
                    let next = entry.tickets.iter().find(|&ticket| !queues.has_passed(ticket));
                    if let Some(ticket) = next {
                        waiting.file(ticket, entry);
                    } else {
                        waiting.bytes -= entry.bytes;
                        items.push(entry.item);
                    }
                }
            }
        }
        items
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
        let waiting = self.0.lock();
        (waiting.latest.clone(), waiting.bytes)
    }
}

impl<T> Drop for Deferred<T> {
    fn drop(&mut self) {
        let entries = self.0.get_mut().by_queue.drain(..).flat_map(BTreeMap::into_values).flatten();
        entries.for_each(|entry| std::mem::forget(entry.item));
    }
}
