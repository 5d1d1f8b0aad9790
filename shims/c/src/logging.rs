//! Passing the log to a callback.

use std::ffi::{c_char, c_void};

use log::{LevelFilter, Log, Metadata, Record};

use crate::registry::{self, Sink};
use crate::status::{Failure, Status, c_string, call};

/// Failures that no call could report.
pub const POLYDEV_LOG_ERROR: u32 = 1;
/// Degradations.
pub const POLYDEV_LOG_WARN: u32 = 2;
/// Which device was chosen, and why.
pub const POLYDEV_LOG_INFO: u32 = 3;
/// Everything else.
pub const POLYDEV_LOG_DEBUG: u32 = 4;

/// Takes one message, on any thread. It must not call polydev, nor keep `message`.
pub type LogCallback =
    Option<unsafe extern "C" fn(user: *mut c_void, level: u32, message: *const c_char)>;

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("polydev") || log::max_level() >= LevelFilter::Debug
    }

    fn log(&self, record: &Record<'_>) {
        let sink = registry::read().log.filter(|_| self.enabled(record.metadata()));
        if let Some(Sink { callback: Some(callback), user }) = sink {
            let message = c_string(&record.args().to_string());
            // SAFETY: the caller gave the callback and its pointer together.
            unsafe { callback(user as *mut c_void, record.level() as u32, message.as_ptr()) };
        }
    }

    fn flush(&self) {}
}

/// Sends messages up to the `POLYDEV_LOG_` level `most` to `callback`. With none, as at the start,
/// nothing is logged. A message that another thread has begun may still go to the old callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_set_log_callback(
    callback: LogCallback,
    user: *mut c_void,
    most: u32,
) -> Status {
    call(|| {
        let filter = match most {
            _ if callback.is_none() => LevelFilter::Off,
            POLYDEV_LOG_ERROR => LevelFilter::Error,
            POLYDEV_LOG_WARN => LevelFilter::Warn,
            POLYDEV_LOG_INFO => LevelFilter::Info,
            POLYDEV_LOG_DEBUG => LevelFilter::Debug,
            _ => return Err(Failure::invalid(format!("{most} is not a POLYDEV_LOG_ level"))),
        };
        registry::write().log = Some(Sink { callback, user: user as usize });
        // Only the first call installs it.
        let _ = log::set_logger(&Logger);
        log::set_max_level(filter);
        Ok(())
    })
}
