//! Timing queued work for the trace and the totals. A failure here never fails the work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::queue::{QueueId, Queues, Ticket};
use crate::sync::Mutex;
use crate::totals::Totals;
use crate::vendor::Handle;

/// Timestamps are a scarce resource in some drivers, so the host waits once this many are out.
const MOST_PENDING: usize = 256;

pub(super) struct Stopwatch {
    totals: Option<Arc<Totals>>,
    /// One moment by both clocks. Without it, work is timed by the host's calls.
    epoch: Option<(Handle, Instant)>,
    pending: Mutex<Vec<Pending>>,
}

/// The moment before some work was queued.
pub(super) struct Lap {
    called: Instant,
    stamp: Option<Handle>,
    /// The kernel whose totals get the time.
    kernel: Option<String>,
}

struct Pending {
    event: Value,
    kernel: Option<String>,
    ticket: Ticket,
    by_host: (Instant, Duration),
    stamps: Option<[Handle; 2]>,
}

fn stamp(queues: &Queues, queue: QueueId) -> Option<Handle> {
    queues.driver.call("timing", |device| device.timestamp(queues.handle(queue))).ok()
}

impl Stopwatch {
    /// `None` if nothing wants the times.
    pub(super) fn new(
        queues: &Queues,
        totals: Option<Arc<Totals>>,
        device_clock: bool,
    ) -> Option<Self> {
        if queues.track.is_none() && totals.is_none() {
            return None;
        }
        let epoch = device_clock.then(|| {
            let stamp = stamp(queues, QueueId::DEFAULT)?;
            queues.wait(queues.issue(QueueId::DEFAULT)).ok()?;
            Some((stamp, Instant::now()))
        });
        Some(Self { totals, epoch: epoch.flatten(), pending: Mutex::default() })
    }

    /// `kernel` is the name of what is about to be launched, if anything is.
    pub(super) fn start(
        &self,
        queues: &Queues,
        queue: QueueId,
        kernel: Option<&str>,
    ) -> Option<Lap> {
        let kernel = kernel.filter(|_| self.totals.is_some()).map(String::from);
        if kernel.is_none() && queues.track.is_none() {
            return None;
        }
        self.drain_for(kernel.as_ref(), queues, queue);
        let stamp = self.epoch.as_ref().and_then(|_| stamp(queues, queue));
        Some(Lap { stamp, kernel, called: Instant::now() })
    }

    /// Without the device's clock, a kernel's time is the host's between two waits.
    fn drain_for(&self, kernel: Option<&String>, queues: &Queues, queue: QueueId) {
        if kernel.is_some() && self.epoch.is_none() {
            let _ = queues.wait(queues.latest(queue));
        }
    }

    /// `event` describes the work that has been queued since `lap`.
    pub(super) fn stop(&self, queues: &Queues, queue: QueueId, lap: Lap, event: Value) {
        self.drain_for(lap.kernel.as_ref(), queues, queue);
        let by_host = (lap.called, lap.called.elapsed());
        let stamps = lap.stamp.and_then(|start| Some([start, stamp(queues, queue)?]));
        let ticket = queues.issue(queue);
        let mut pending = self.pending.lock();
        pending.push(Pending { event, kernel: lap.kernel, ticket, by_host, stamps });
        let oldest = (pending.len() >= MOST_PENDING).then(|| pending[0].ticket);
        drop(pending);
        if let Some(oldest) = oldest {
            let _ = queues.wait(oldest);
            self.flush(queues);
        }
    }

    /// Writes out the work that has finished, and all of it if the device is lost.
    pub(super) fn flush(&self, queues: &Queues) {
        let lost = queues.driver.check().is_err();
        let finished = |work: &mut Pending| lost || queues.has_passed(work.ticket);
        let finished: Vec<_> = self.pending.lock().extract_if(.., finished).collect();
        for Pending { event, kernel, ticket, by_host, stamps } in finished {
            let by_device = stamps.and_then(|stamps| self.read(queues, &stamps));
            let (began, took) = by_device.unwrap_or(by_host);
            if let Some((totals, kernel)) = self.totals.as_ref().zip(kernel) {
                totals.update(&kernel, |totals| totals.seconds += took.as_secs_f64());
            }
            if let Some(track) = &queues.track {
                track.work(ticket.queue.0, event, began, took);
            }
        }
        queues.track.iter().for_each(|track| track.flush());
    }

    fn read(&self, queues: &Queues, [start, end]: &[Handle; 2]) -> Option<(Instant, Duration)> {
        let (epoch, moment) = self.epoch.as_ref()?;
        let between =
            |from, to| queues.driver.call("timing", |device| device.elapsed(from, to)).ok();
        Some((moment.checked_add(between(epoch, start)?)?, between(start, end)?))
    }
}
