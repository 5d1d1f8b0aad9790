//! Points in a queue's work.

use smallvec::SmallVec;

/// One of a context's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct QueueId(pub(crate) usize);

impl QueueId {
    pub(crate) const DEFAULT: Self = Self(0);
}

/// The first `number` pieces of work on a queue. It costs no driver call: a real fence is made
/// only when something has to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) queue: QueueId,
    pub(crate) number: u64,
}

/// The latest ticket of each queue that has used something. The one added last comes last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tickets(SmallVec<[Ticket; 1]>);

impl Tickets {
    #[inline]
    pub(crate) fn add(&mut self, ticket: Ticket) {
        let Some(at) = self.0.iter().rposition(|known| known.queue == ticket.queue) else {
            return self.0.push(ticket);
        };
        let last = self.0.len() - 1;
        self.0[at].number = self.0[at].number.max(ticket.number);
        self.0.swap(at, last);
    }

    #[inline]
    pub(crate) fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|ticket| self.add(ticket));
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Ticket> {
        self.0.iter().copied()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}

impl From<Ticket> for Tickets {
    #[inline]
    fn from(ticket: Ticket) -> Self {
        Self(SmallVec::from_buf([ticket]))
    }
}

impl FromIterator<Ticket> for Tickets {
    fn from_iter<I: IntoIterator<Item = Ticket>>(tickets: I) -> Self {
        let mut all = Self::default();
        tickets.into_iter().for_each(|ticket| all.add(ticket));
        all
    }
}
