//! The two moments after which a driver must not be called: a fork, and the start of exit.
//!
//! A forked child has none of the driver's threads, and at exit the driver may tear itself down
//! before our objects are dropped. In both cases calls fail and handles are leaked.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

static BEFORE_EXIT: OnceLock<fn()> = OnceLock::new();
static FORKS: AtomicU32 = AtomicU32::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);
static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// The process in which something was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(u32);

impl Process {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self == Self::current()
    }
}

/// A driver call under way. Exit waits for it.
pub(crate) struct DriverCall(());

impl DriverCall {
    /// `None` once the process is exiting.
    #[inline]
    pub(crate) fn begin() -> Option<Self> {
        CALLS_UNDER_WAY.fetch_add(1, SeqCst);
        let call = Self(());
        (!EXITING.load(SeqCst)).then_some(call)
    }
}

impl Drop for DriverCall {
    #[inline]
    fn drop(&mut self) {
        CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
    }
}

/// A value whose destructor calls a driver, and so runs only while that is safe.
pub(crate) struct Owned<T> {
    value: ManuallyDrop<T>,
    process: Process,
}

impl<T> Owned<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), process: Process::current() }
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.process.is_current()
            && let Some(_call) = DriverCall::begin()
        {
            // SAFETY: the value is not used again.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}

/// Exit handlers run latest first, and a driver adds its own when it starts and when it first
/// compiles. Calling this after each puts ours ahead of them.
pub(crate) fn watch_again() {
    BEFORE_EXIT.get().copied().into_iter().for_each(watch);
}

/// Arranges to notice forks and exit. `before_exit` is the last code that may call a driver.
pub(crate) fn watch(before_exit: fn()) {
    use std::time::{Duration, Instant};

    const MOST_HANDLERS: u32 = 256;
    const PATIENCE: Duration = Duration::from_secs(5);
    static HANDLERS: AtomicU32 = AtomicU32::new(0);

    #[cfg(unix)]
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        CALLS_UNDER_WAY.store(0, SeqCst);
    }

    extern "C" fn at_exit() {
        if EXITING.load(SeqCst) {
            return;
        }
        if let Some(before_exit) = BEFORE_EXIT.get() {
            let _ = std::panic::catch_unwind(before_exit);
        }
        EXITING.store(true, SeqCst);
        let start = Instant::now();
        while CALLS_UNDER_WAY.load(SeqCst) != 0 && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    BEFORE_EXIT.get_or_init(|| {
        // SAFETY: the handler only touches atomics, which a forked child may do.
        #[cfg(unix)]
        unsafe {
            libc::pthread_atfork(None, None, Some(in_child))
        };
        before_exit
    });
    if HANDLERS.fetch_update(Relaxed, Relaxed, |n| (n < MOST_HANDLERS).then_some(n + 1)).is_ok() {
        // SAFETY: the handler does not unwind, and does not call `exit`.
        unsafe { atexit(at_exit) };
    }
}

#[cfg(not(target_env = "msvc"))]
use libc::atexit;

/// In a DLL, the usual `atexit` runs its handler as the DLL is unloaded, when the drivers' threads are
/// dead. This one joins the program's own handlers, and so must keep the DLL loaded.
#[cfg(target_env = "msvc")]
unsafe fn atexit(handler: extern "C" fn()) {
    use std::ffi::c_void;

    const PIN_THE_MODULE_AT_THIS_ADDRESS: u32 = 1 | 4;
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, at: *const c_void, module: *mut *mut c_void) -> i32;
    }
    unsafe extern "C" {
        fn _crt_atexit(handler: extern "C" fn()) -> i32;
    }
    // SAFETY: the address is in this module, and the result has room.
    unsafe {
        GetModuleHandleExW(PIN_THE_MODULE_AT_THIS_ADDRESS, handler as _, &mut std::ptr::null_mut());
        _crt_atexit(handler);
    }
}
