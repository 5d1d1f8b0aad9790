//! Choosing the memory to move to the host when the device is full.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Bound::{Excluded, Unbounded};
use std::panic::Location;
use std::sync::Weak;
use std::time::{Duration, Instant};

use super::Context;
use crate::Result;
use crate::sync::{Mutex, yield_now};

/// How long to keep trying memory whose lock another thread holds.
const PATIENCE: Duration = Duration::from_secs(1);

/// Memory that can give up its device copy.
pub(crate) trait Spill: Send + Sync {
    /// Must not block on the memory's lock: its holder may be the one that needs the room.
    fn spill(&self, at: &'static Location) -> Result<Spilled>;
}

pub(crate) enum Spilled {
    Bytes(usize),
    /// Another thread holds its lock just now.
    Busy,
    InUse,
}

/// Memory that may be spilled, least recently used first.
#[derive(Default)]
pub(crate) struct IdleList(Mutex<(u64, ByLastUse)>);

type ByLastUse = BTreeMap<NonZeroU64, Weak<dyn Spill>>;

impl IdleList {
    /// Moves memory from its `old` place to the end, and returns the new place.
    pub(crate) fn touch(&self, old: Option<NonZeroU64>, memory: Weak<dyn Spill>) -> NonZeroU64 {
        let (clock, list) = &mut *self.0.lock();
        old.and_then(|old| list.remove(&old));
        let place = NonZeroU64::MIN.saturating_add(*clock);
        *clock += 1;
        list.insert(place, memory);
        place
    }

    pub(crate) fn remove(&self, place: NonZeroU64) {
        self.0.lock().1.remove(&place);
    }

    fn after(&self, place: Option<NonZeroU64>) -> Option<(NonZeroU64, Weak<dyn Spill>)> {
        let list = &self.0.lock().1;
        let mut later = list.range((place.map_or(Unbounded, Excluded), Unbounded));
        later.next().map(|(&place, memory)| (place, memory.clone()))
    }
}

impl Context {
    /// Spills the least recently used memory that is not in use, and says whether there was any.
    /// The trace blames `at`, the line that needs the room.
    pub(crate) fn spill_one(&self, at: &'static Location) -> Result<bool> {
        let began = Instant::now();
        let (mut place, mut any_busy) = (None, false);
        loop {
            let Some((next, memory)) = self.0.idle.after(place) else {
                if !any_busy || began.elapsed() > PATIENCE {
                    return Ok(false);
                }
                (place, any_busy) = (None, false);
                yield_now();
                continue;
            };
            place = Some(next);
            // Memory that is being dropped will make room too.
            let Some(memory) = memory.upgrade() else { return Ok(true) };
            match memory.spill(at)? {
                Spilled::Bytes(bytes) => {
                    self.0.counters.spilled_bytes.add(bytes);
                    let fallback = "host memory for the least recently used data";
                    self.0.degradations.note("device-memory", "", "the device is full", fallback);
                    return Ok(true);
                }
                Spilled::Busy => any_busy = true,
                Spilled::InUse => {}
            }
        }
    }
}
