//! Which line allocated each live device buffer, in the pool's debug mode.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::panic::Location;

use super::Serial;
use crate::error::size;
use crate::sync::Mutex;

#[derive(Default)]
pub(super) struct Leaks(Mutex<HashMap<Serial, (usize, &'static Location<'static>)>>);

impl Leaks {
    pub(super) fn allocated(&self, serial: Serial, bytes: usize, at: &'static Location) {
        self.0.lock().insert(serial, (bytes, at));
    }

    pub(super) fn freed(&self, serial: Serial) {
        self.0.lock().remove(&serial);
    }

    pub(super) fn report(&self) -> Option<String> {
        let mut origins = BTreeMap::<_, (usize, usize)>::new();
        for &(bytes, at) in self.0.lock().values() {
            let (count, total) = origins.entry(at).or_default();
            (*count, *total) = (*count + 1, *total + bytes);
        }
        let mut report = String::from("these device buffers are still live:");
        for (at, (count, total)) in &origins {
            let _ = write!(report, "\n  {count} allocated at {at}: {}", size(*total));
        }
        (!origins.is_empty()).then_some(report)
    }
}
