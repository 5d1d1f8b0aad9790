//! The cache of compiled kernels.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;
use std::sync::{Arc, Weak};

use crate::error::Setback;
use crate::queue::{Deferred, Queues};
use crate::sync::Mutex;
use crate::vendor::{Code, DeviceError, Handle};
use crate::{Language, Result, process};

/// How many programs are kept after their last kernel has gone, in case it is made again.
const MOST_UNCLAIMED: usize = 64;
/// What a program counts as while it waits to be freed. Drivers take up to 3 MiB for a small one.
const PROGRAM_BYTES: usize = 4 << 20;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    language: Language,
    text: String,
    entry_point: String,
    constants: Vec<(String, u64)>,
}

struct Entry {
    program: Arc<Handle>,
    /// Cloned by each [`Compiled`], to count them.
    claims: Arc<()>,
    /// The value of [`Cache::clock`] when it was last asked for.
    asked: u64,
}

#[derive(Default)]
struct Cache {
    entries: HashMap<Key, Entry>,
    clock: u64,
}

/// Programs by their source, so that a kernel which is made again is not compiled again.
#[derive(Default)]
pub(crate) struct Programs {
    cache: Mutex<Cache>,
    /// Those that have left the cache, and whose launches may not have finished.
    evicted: Deferred<Arc<Handle>>,
}

/// A kernel's claim on a program, which lasts while both the claim and the context do. The context
/// owns the program, so that a kernel does not keep a device open.
#[derive(Clone)]
pub(crate) struct Compiled {
    program: Weak<Handle>,
    _claim: Arc<()>,
}

impl Compiled {
    #[inline]
    pub(crate) fn program(&self) -> Option<Arc<Handle>> {
        self.program.upgrade()
    }
}

impl Cache {
    fn claim(&mut self, key: &Key) -> Option<Compiled> {
        let entry = self.entries.get_mut(key)?;
        self.clock += 1;
        Some(entry.claim(self.clock))
    }

    /// Keeps the program that is there, if another thread has just compiled the same.
    fn insert(&mut self, key: Key, program: Handle) -> Compiled {
        self.clock += 1;
        let entry = Entry { program: Arc::new(program), claims: Arc::default(), asked: 0 };
        self.entries.entry(key).or_insert(entry).claim(self.clock)
    }

    /// Removes the unclaimed programs, but for the `keep` that were asked for last.
    fn evict(&mut self, keep: usize) -> Vec<Arc<Handle>> {
        let unclaimed = self.entries.values().filter(|entry| entry.is_unclaimed());
        let mut times: Vec<_> = unclaimed.map(|entry| entry.asked).collect();
        times.sort_unstable();
        let Some(&last) = times.iter().rev().nth(keep) else { return Vec::new() };
        let old = self.entries.extract_if(|_, entry| entry.is_unclaimed() && entry.asked <= last);
        old.map(|(_, entry)| entry.program).collect()
    }
}

impl Entry {
    fn claim(&mut self, now: u64) -> Compiled {
        self.asked = now;
        Compiled { program: Arc::downgrade(&self.program), _claim: self.claims.clone() }
    }

    fn is_unclaimed(&self) -> bool {
        Arc::strong_count(&self.claims) == 1
    }
}

impl Programs {
    /// Frees all but `keep` unclaimed programs, each once the work queued so far has finished.
    fn shrink(&self, queues: &Queues, keep: usize) -> Result<()> {
        let evicted = self.cache.lock().evict(keep);
        // Pairs with the drop of the last claim, so that the tickets cover that kernel's launches.
        fence(Acquire);
        for program in evicted {
            self.evicted.push(program, PROGRAM_BYTES, queues.all_work());
        }
        self.evicted.take_polled(queues).map(drop)
    }

    /// Frees every program that no kernel claims.
    pub(crate) fn trim(&self, queues: &Queues) -> Result<()> {
        self.shrink(queues, 0)
    }

    /// Frees the evicted programs whose work is known to have finished.
    pub(crate) fn collect(&self, queues: &Queues) {
        self.evicted.take_passed(queues);
    }

    /// The program for `code`, which the driver is asked to compile only if it is not here.
    pub(crate) fn get(
        &self,
        queues: &Queues,
        code: &Code<'_>,
    ) -> Result<Compiled, Setback<DeviceError>> {
        let key = Key {
            language: code.language.clone(),
            text: code.text.into(),
            entry_point: code.entry_point.into(),
            constants: code
                .constants
                .iter()
                .map(|(id, value)| (id.clone(), value.to_bits()))
                .collect(),
        };
        if let Some(compiled) = self.cache.lock().claim(&key) {
            return Ok(compiled);
        }
        self.shrink(queues, MOST_UNCLAIMED)?;
        let program = queues.driver.attempt("compiling", |device| device.compile(code));
        process::watch_again();
        Ok(self.cache.lock().insert(key, program?))
    }
}
