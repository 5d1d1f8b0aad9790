//! Choosing the memory to move to the host when the device is full.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Bound::{Excluded, Unbounded};
use std::panic::Location;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::Result;
use crate::degrade::Degradations;
use crate::stats::Counter;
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

pub(crate) struct Spiller {
    /// A clock, and the memory that may be spilled, least recently used first.
    idle: Mutex<(u64, ByLastUse)>,
    pub(crate) bytes: Counter,
    degradations: Arc<Degradations>,
}

type ByLastUse = BTreeMap<NonZeroU64, Weak<dyn Spill>>;

impl Spiller {
    pub(super) fn new(degradations: Arc<Degradations>) -> Self {
        Self { idle: Mutex::default(), bytes: Counter::default(), degradations }
    }

    /// Moves memory from its `old` turn to the end, and returns the new turn.
    pub(crate) fn touch(&self, old: Option<NonZeroU64>, memory: Weak<dyn Spill>) -> NonZeroU64 {
        let (clock, list) = &mut *self.idle.lock();
        old.and_then(|old| list.remove(&old));
        let turn = NonZeroU64::MIN.saturating_add(*clock);
        *clock += 1;
        list.insert(turn, memory);
        turn
    }

    pub(crate) fn remove(&self, turn: NonZeroU64) {
        self.idle.lock().1.remove(&turn);
    }

    fn after(&self, turn: Option<NonZeroU64>) -> Option<(NonZeroU64, Weak<dyn Spill>)> {
        let list = &self.idle.lock().1;
        let mut later = list.range((turn.map_or(Unbounded, Excluded), Unbounded));
        later.next().map(|(&turn, memory)| (turn, memory.clone()))
    }

    /// Spills the least recently used memory that is not in use, and says whether there was any.
    /// The trace blames `at`, the line that needs the room.
    pub(super) fn spill_one(&self, at: &'static Location) -> Result<bool> {
        let began = Instant::now();
        let (mut turn, mut any_busy) = (None, false);
        loop {
            let Some((next, memory)) = self.after(turn) else {
                if !any_busy || began.elapsed() > PATIENCE {
                    return Ok(false);
                }
                (turn, any_busy) = (None, false);
                yield_now();
                continue;
            };
            turn = Some(next);
            // Memory that is being dropped will make room too.
            let Some(memory) = memory.upgrade() else { return Ok(true) };
            match memory.spill(at)? {
                Spilled::Bytes(bytes) => {
                    self.bytes.add(bytes);
                    let fallback = "host memory for the least recently used data";
                    self.degradations.note("device-memory", "", "the device is full", fallback);
                    return Ok(true);
                }
                Spilled::Busy => any_busy = true,
                Spilled::InUse => {}
            }
        }
    }
}
