//! Timing queued work for the trace. A failure here never fails the work.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::queue::{QueueId, Queues, Ticket};
use crate::sync::Mutex;
use crate::trace::Track;
use crate::vendor::Handle;

/// Timestamps are a scarce resource in some drivers, so the host waits once this many are out.
const MOST_PENDING: usize = 256;

pub(super) struct Stopwatch {
    track: Track,
    /// One moment by both clocks. Without it, work is timed by the host's calls.
    epoch: Option<(Handle, Instant)>,
    pending: Mutex<Vec<Pending>>,
}

/// The moment before some work was queued.
pub(super) struct Lap {
    called: Instant,
    stamp: Option<Handle>,
}

struct Pending {
    event: Value,
    ticket: Ticket,
    by_host: (Instant, Duration),
    stamps: Option<[Handle; 2]>,
}

fn stamp(queues: &Queues, queue: QueueId) -> Option<Handle> {
    queues.driver.call("timing", |device| device.timestamp(queues.handle(queue))).ok()
}

impl Stopwatch {
    pub(super) fn new(track: Track, queues: &Queues, device_clock: bool) -> Self {
        let epoch = device_clock.then(|| {
            let stamp = stamp(queues, QueueId::DEFAULT)?;
            queues.wait(queues.issue(QueueId::DEFAULT)).ok()?;
            Some((stamp, Instant::now()))
        });
        Self { track, epoch: epoch.flatten(), pending: Mutex::default() }
    }

    pub(super) fn start(&self, queues: &Queues, queue: QueueId) -> Lap {
        Lap {
            stamp: self.epoch.as_ref().and_then(|_| stamp(queues, queue)),
            called: Instant::now(),
        }
    }

    /// `event` describes the work that has been queued since `lap`.
    pub(super) fn stop(&self, queues: &Queues, queue: QueueId, lap: Lap, event: Value) {
        let by_host = (lap.called, lap.called.elapsed());
        let stamps = lap.stamp.and_then(|start| Some([start, stamp(queues, queue)?]));
        let ticket = queues.issue(queue);
        let mut pending = self.pending.lock();
        pending.push(Pending { event, ticket, by_host, stamps });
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
        for Pending { event, ticket, by_host, stamps } in finished {
            let by_device = stamps.and_then(|stamps| self.read(queues, &stamps));
            let (began, took) = by_device.unwrap_or(by_host);
            self.track.work(ticket.queue.0, event, began, took);
        }
        self.track.flush();
    }

    fn read(&self, queues: &Queues, [start, end]: &[Handle; 2]) -> Option<(Instant, Duration)> {
        let (epoch, moment) = self.epoch.as_ref()?;
        let between =
            |from, to| queues.driver.call("timing", |device| device.elapsed(from, to)).ok();
        Some((moment.checked_add(between(epoch, start)?)?, between(start, end)?))
    }
}
