//! What happens to contexts that are still open when the process exits.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use super::Parts;
use crate::process;

/// A driver that is torn down under running work may crash, but exit must not hang on it either.
const PATIENCE: Duration = Duration::from_secs(2);

static OPEN: Mutex<Vec<Weak<Parts>>> = Mutex::new(Vec::new());

pub(super) fn enrol(context: &Arc<Parts>) {
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    open.retain(|other| other.strong_count() > 0);
    open.push(Arc::downgrade(context));
    drop(open);
    process::watch(settle_all);
}

fn settle_all() {
    let open: Vec<_> = match OPEN.try_lock() {
        Ok(open) => open.iter().filter_map(Weak::upgrade).collect(),
        Err(_) => return,
    };
    for context in open {
        if !context.queues.driver.is_forked() {
            let _ = context.queues.drain(PATIENCE);
            context.report_times();
            if let Some(report) = context.allocator.leak_report() {
                log::warn!(target: "polydev", "{}: at exit, {report}", context.queues.driver.id);
            }
        }
        std::mem::forget(context);
    }
}
