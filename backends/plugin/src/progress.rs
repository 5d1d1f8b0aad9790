//! How far a plugin's queues have got. The header promises `trim` idle queues, and `elapsed`
//! finished readings, whoever calls them and whatever other threads are doing.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

/// Counts the work of one queue.
#[derive(Default)]
pub(crate) struct Progress {
    queued: AtomicU64,
    finished: AtomicU64,
}

/// The end of a queue's work at some moment.
pub(crate) struct Point {
    queue: Arc<Progress>,
    count: u64,
}

impl Progress {
    /// Call once the plugin has accepted a piece of work.
    #[inline]
    pub(crate) fn add_work(&self) {
        self.queued.fetch_add(1, AcqRel);
    }

    pub(crate) fn end(self: &Arc<Self>) -> Point {
        Point { queue: self.clone(), count: self.queued.load(Acquire) }
    }

    fn is_idle(&self) -> bool {
        self.finished.load(Acquire) >= self.queued.load(Acquire)
    }
}

impl Point {
    pub(crate) fn is_on(&self, queue: &Arc<Progress>) -> bool {
        Arc::ptr_eq(&self.queue, queue)
    }

    pub(crate) fn mark_passed(&self) {
        self.queue.finished.fetch_max(self.count, AcqRel);
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.queue.finished.load(Acquire) >= self.count
    }
}

/// The progress of all of a device's queues.
#[derive(Default)]
pub(crate) struct Queues {
    pub(crate) default: Arc<Progress>,
    others: Mutex<Vec<Arc<Progress>>>,
    /// Read for the length of each call that names a queue.
    calls: RwLock<()>,
}

impl Queues {
    pub(crate) fn add(&self) -> Arc<Progress> {
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        others.retain(|queue| Arc::strong_count(queue) > 1);
        others.push_mut(Arc::default()).clone()
    }

    #[inline]
    pub(crate) fn begin_call(&self) -> RwLockReadGuard<'_, ()> {
        self.calls.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` if no queue is in use or has work left, and keeps them so until it returns. The
    /// queues of a `synchronous` plugin never have work left.
    pub(crate) fn if_idle(&self, synchronous: bool, work: impl FnOnce()) {
        let Ok(_alone) = self.calls.try_write() else { return };
        let others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        if synchronous || others.iter().chain([&self.default]).all(|queue| queue.is_idle()) {
            work();
        }
    }
}
