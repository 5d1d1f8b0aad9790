//! Making a device fail on demand: the faults, and which call each one strikes.

mod device;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use polydev_core::vendor::{Device, DeviceError, DeviceErrorKind, DeviceResult};

/// A way for a driver to fail. A call that fails does not reach the real device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Any call fails, and the device stays usable.
    Passing,
    /// A call that allocates, compiles or queues work runs out of memory.
    OutOfMemory,
    /// Allocating pinned memory, or pinning in place, is refused.
    FailedPinning,
    /// No fence passes until so long after this strikes.
    Late(Duration),
    /// No fence passes from then on. To save time, a wait ends at once as if it had timed out.
    Hang,
    /// This call and every later one report the device lost.
    Lost,
}

/// Injects faults into the devices that it wraps. Clones share their state.
///
/// ```
/// use polydev_conformance::{Fault, Faults};
/// use polydev_core::vendor::Backend;
/// use polydev_core::{Context, DeviceBuffer, Error, Options};
///
/// let faults = Faults::new();
/// let device = faults.wrap(polydev_host::Host.open(0).unwrap());
/// let ctx = Context::new(device, &Options::default())?;
///
/// faults.inject_from(0, Fault::OutOfMemory);
/// assert!(matches!(DeviceBuffer::new(&ctx, 64), Err(Error::OutOfMemory { .. })));
/// faults.clear();
/// DeviceBuffer::new(&ctx, 64)?;
///
/// drop(ctx);
/// assert_eq!(faults.live_handles(), 0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Faults {
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    plan: Option<Plan>,
    strikes: u64,
    /// Each live handle holds a clone.
    census: Arc<()>,
    lost: bool,
    hung: bool,
    /// Since when, and for how long.
    late: Option<(Instant, Duration)>,
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    fault: Fault,
    /// How many more calls get through.
    spared: u64,
    repeats: bool,
}

/// The calls that faults tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Call {
    Pin,
    NeedsMemory,
    Other,
}

impl Faults {
    /// No fault yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A device that is `device` until a fault strikes. Many wrappers can share one `Arc`.
    pub fn wrap(&self, device: impl Into<Arc<dyn Device>>) -> Box<dyn Device> {
        Box::new(device::Faulty { inner: device.into(), faults: self.clone() })
    }

    /// Strikes once, after `spared` more calls of the kind that `fault` can strike. This replaces
    /// any fault that has yet to strike.
    pub fn inject_at(&self, spared: u64, fault: Fault) {
        self.state().plan = Some(Plan { fault, spared, repeats: false });
    }

    /// As [`inject_at`](Self::inject_at), and then strikes every such call until it is cleared.
    pub fn inject_from(&self, spared: u64, fault: Fault) {
        self.state().plan = Some(Plan { fault, spared, repeats: true });
    }

    /// Ends every fault. A context that has seen its device lost or hung stays lost.
    pub fn clear(&self) {
        let mut state = self.state();
        (state.plan, state.lost, state.hung, state.late) = (None, false, false, None);
    }

    /// How many times a fault has struck.
    pub fn strikes(&self) -> u64 {
        self.state().strikes
    }

    /// How many allocations, registrations, queues, fences, timestamps and programs are alive.
    pub fn live_handles(&self) -> usize {
        Arc::strong_count(&self.state().census) - 1
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Decides whether a call reaches the device.
    fn admit(&self, call: Call) -> DeviceResult<()> {
        let mut state = self.state();
        let fail = |kind| Err(DeviceError::new(kind, "an injected fault"));
        match state.strike(call) {
            Some(Fault::Passing | Fault::FailedPinning) => return fail(DeviceErrorKind::Other),
            Some(Fault::OutOfMemory) => return fail(DeviceErrorKind::OutOfMemory),
            Some(Fault::Late(delay)) => state.late = Some((Instant::now(), delay)),
            Some(Fault::Hang) => state.hung = true,
            Some(Fault::Lost) => state.lost = true,
            None => {}
        }
        if state.lost { fail(DeviceErrorKind::Lost) } else { Ok(()) }
    }

    /// Spends the part of a wait in which no fence may pass. `None` if that is all of it, else what
    /// is left of the timeout.
    fn stall(&self, timeout: Duration) -> Option<Duration> {
        let state = self.state();
        let delay = state.late.map(|(since, delay)| delay.saturating_sub(since.elapsed()));
        let delay = (!state.hung).then(|| delay.unwrap_or_default())?;
        drop(state);
        std::thread::sleep(delay.min(timeout));
        timeout.checked_sub(delay)
    }
}

impl State {
    fn strike(&mut self, call: Call) -> Option<Fault> {
        let plan = self.plan.as_mut().filter(|plan| match plan.fault {
            Fault::OutOfMemory => call != Call::Other,
            Fault::FailedPinning => call == Call::Pin,
            _ => true,
        })?;
        if plan.spared > 0 {
            plan.spared -= 1;
            return None;
        }
        let fault = plan.fault;
        self.plan.take_if(|plan| !plan.repeats);
        self.strikes += 1;
        Some(fault)
    }
}
