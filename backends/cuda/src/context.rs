//! A CUDA context, which is current only for the length of a call.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{CUcontext, CUdevice, CUevent};
use polydev_core::vendor::{DeviceResult, signals};

use crate::driver::{Driver, Raw, call};

/// Every object shares its context, since the driver frees them all with it, pinned memory too.
pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) raw: Raw<CUcontext>,
    pub(crate) device: CUdevice,
    /// Whether it is a caller's, and so must be left as it was found.
    pub(crate) adopted: bool,
    /// Fences whose wait timed out, and that have not passed since.
    pub(crate) overdue_fences: AtomicUsize,
    spare_events: Mutex<Vec<Raw<CUevent>>>,
}

/// Gives the thread its previous context back when dropped.
#[must_use]
pub(crate) struct Current(&'static Driver);

impl Current {
    /// # Safety
    /// `context` is alive.
    unsafe fn push(driver: &'static Driver, context: CUcontext) -> DeviceResult<Self> {
        // SAFETY: the caller vouches for the context.
        unsafe { call!(driver, cuCtxPushCurrent_v2(context)) }.map(|()| Self(driver))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: the result has room.
        let _ = unsafe { call!(self.0, cuCtxPopCurrent_v2(&mut null_mut())) };
    }
}

impl Context {
    /// The device's primary context, which the CUDA runtime and other libraries share.
    pub(crate) fn primary(driver: &'static Driver, device: CUdevice) -> DeviceResult<Self> {
        let mut raw = null_mut();
        // SAFETY: the result has room.
        let retain = || unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut raw, device)) };
        signals::contain("cuda", retain)?;
        Ok(Self::new(driver, raw, device, false))
    }

    /// # Safety
    /// `raw` outlives the result.
    pub(crate) unsafe fn adopt(driver: &'static Driver, raw: CUcontext) -> DeviceResult<Self> {
        let mut device = 0;
        // SAFETY: the caller vouches for the context, and the result has room.
        unsafe {
            let _current = Current::push(driver, raw)?;
            call!(driver, cuCtxGetDevice(&mut device))?;
        }
        Ok(Self::new(driver, raw, device, true))
    }

    fn new(driver: &'static Driver, raw: CUcontext, device: CUdevice, adopted: bool) -> Self {
        let (overdue_fences, spare_events) = Default::default();
        Self { driver, raw: Raw(raw), device, adopted, overdue_fences, spare_events }
    }

    pub(crate) fn enter(&self) -> DeviceResult<Current> {
        // SAFETY: the context lives as long as `self`.
        unsafe { Current::push(self.driver, self.raw.0) }
    }

    /// Runs a destructor's driver call, whose failure nobody could act on.
    ///
    /// The driver waits for the whole device before it frees anything. While some work may never
    /// end, the object is therefore leaked.
    pub(crate) fn release(&self, free: impl FnOnce(&Driver) -> DeviceResult<()>) {
        if !self.is_stalled()
            && let Ok(_current) = self.enter()
        {
            let _ = free(self.driver);
        }
    }

    fn is_stalled(&self) -> bool {
        self.overdue_fences.load(Ordering::Relaxed) > 0
    }

    /// Events without timing, which fences record again and again.
    pub(crate) fn spare_events(&self) -> MutexGuard<'_, Vec<Raw<CUevent>>> {
        self.spare_events.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn destroy_spare_events(&self) {
        let events = std::mem::take(&mut *self.spare_events());
        for event in events {
            // SAFETY: no fence has the event any more.
            self.release(|driver| unsafe { call!(driver, cuEventDestroy_v2(event.0)) });
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.destroy_spare_events();
        if !self.adopted && !self.is_stalled() {
            // SAFETY: this undoes the retain in `primary`, and nothing of ours is left in it.
            let _ = unsafe { call!(self.driver, cuDevicePrimaryCtxRelease_v2(self.device)) };
        }
    }
}

/// Calls a function of the driver inside a context, and gives a `DeviceResult<()>`.
macro_rules! call_in {
    ($context:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match $context.enter() {
            Ok(_current) => $crate::driver::call!($context.driver, $name($($argument),*)),
            Err(error) => Err(error),
        }
    };
}

pub(crate) use call_in;
