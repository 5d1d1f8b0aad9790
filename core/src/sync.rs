//! The core's locks. In `tests/interleavings`, they are scheduled by the model checker shuttle.
//!
//! Locks are taken in this order: a synced memory, a pool's growth, the edge lock, then any one of
//! the rest. Spilling goes against that order, and so only ever tries a memory's lock.

use std::sync::{PoisonError, TryLockError};

#[cfg(shuttle)]
pub(crate) use shuttle::{sync as imp, thread::yield_now};
#[cfg(not(shuttle))]
pub(crate) use std::{sync as imp, thread::yield_now};

pub(crate) use imp::MutexGuard;

/// A mutex that ignores poison, so that one thread's panic cannot make every `Drop` panic too.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(imp::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(shuttle)]
pub(crate) type Latch<T> = Mutex<T>;

/// A lock for short work that calls no driver. Nobody has to be woken when it is released, so it
/// costs one atomic operation where a mutex costs two.
#[cfg(not(shuttle))]
pub(crate) struct Latch<T>(spin::mutex::SpinMutex<T>);

#[cfg(not(shuttle))]
impl<T> Latch<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline]
    pub(crate) fn lock(&self) -> spin::mutex::SpinMutexGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| self.contend())
    }

    /// In the end it sleeps, since yielding never lets a holder of lower priority run.
    #[cold]
    fn contend(&self) -> spin::mutex::SpinMutexGuard<'_, T> {
        let mut tries = 0u64;
        loop {
            match tries {
                ..16 => std::hint::spin_loop(),
                16..64 => std::thread::yield_now(),
                _ => std::thread::sleep(std::time::Duration::from_micros(50)),
            }
            if !self.0.is_locked()
                && let Some(guard) = self.0.try_lock()
            {
                return guard;
            }
            tries += 1;
        }
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }
}
