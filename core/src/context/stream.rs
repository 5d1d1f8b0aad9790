//! Streams and events.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Context;
use crate::queue::{QueueId, Queues, Ticket};
use crate::vendor::{Handle, Native};
use crate::{Capability, Error, Result};

/// A queue of work that may run beside other streams'.
///
/// Memory remembers which streams use it, so work on different streams is ordered wherever it
/// touches the same memory. A stream can be dropped while its work runs.
#[derive(Clone)]
pub struct Stream {
    context: Context,
    pub(crate) queue: QueueId,
    _taken: Option<Arc<()>>,
}

impl Context {
    /// A new stream. Without the `streams` capability, it shares the default one's queue.
    pub fn stream(&self) -> Result<Stream> {
        self.driver().check()?;
        if self.has(Capability::Streams)
            && let Some((queue, taken)) = self.queues().open()?
        {
            return Ok(Stream { context: self.clone(), queue, _taken: Some(taken) });
        }
        self.degrade().missing(Capability::Streams)?;
        Ok(self.default_stream())
    }

    /// The stream that takes all work for which no other is named.
    pub fn default_stream(&self) -> Stream {
        Stream { context: self.clone(), queue: QueueId::DEFAULT, _taken: None }
    }

    /// The queue of `stream`, which must be this context's.
    #[inline]
    pub(crate) fn queue_of(&self, stream: Option<&Stream>) -> Result<QueueId> {
        match stream {
            None => Ok(QueueId::DEFAULT),
            Some(stream) if stream.context == *self => Ok(stream.queue),
            Some(stream) => Err(self.foreign("the stream", &stream.context)),
        }
    }

    #[cold]
    pub(crate) fn foreign(&self, what: &str, owner: &Context) -> Error {
        let (theirs, ours) = (owner.info().id(), self.info().id());
        Error::invalid(format!(
            "{what} belongs to another context (on {theirs}) than this (on {ours})"
        ))
    }
}

impl Stream {
    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    fn queues(&self) -> Result<&Queues> {
        let queues = self.context.queues();
        queues.driver.check().map(|()| queues)
    }

    /// Waits for its work.
    pub fn synchronize(&self) -> Result<()> {
        let queues = self.queues()?;
        queues.wait(queues.everything(self.queue))
    }

    /// Whether its work has finished, the caller's own driver calls included.
    ///
    /// This does not wait for polydev's work. OpenCL and plugins can be asked about the caller's
    /// work only through a fence, which gets up to 20 ms to pass.
    pub fn is_idle(&self) -> Result<bool> {
        self.queues()?.is_idle(self.queue)
    }

    /// An event at the end of its work so far.
    pub fn record(&self) -> Result<Event> {
        let queues = self.queues()?;
        queues.keep_pace(self.queue)?;
        let ticket = queues.everything(self.queue);
        queues.start(ticket)?;
        Ok(Event { time: Time::None, ticket, context: self.context.clone() })
    }

    /// An event that also tells the time. Without the `timestamps` capability, this waits for the
    /// stream and reads the host's clock.
    pub fn record_timed(&self) -> Result<Event> {
        let queues = self.queues()?;
        if self.context.has(Capability::Timestamps)
            && let Some(stamp) = queues
                .driver
                .optional("timing", |device| device.timestamp(queues.handle(self.queue)))?
        {
            queues.issue(self.queue);
            return Ok(Event { time: Time::Device(stamp), ..self.record()? });
        }
        self.context.degrade().missing(Capability::Timestamps)?;
        let event = self.record()?;
        event.wait()?;
        Ok(Event { time: Time::Host(Instant::now()), ..event })
    }

    /// Holds its later work until `event`. For another context's event, the host waits.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        if event.context != self.context {
            return event.wait();
        }
        self.queues()?.order(self.queue, &event.ticket.into())
    }

    /// The driver's own queue: a `CUstream`, a `cl_command_queue` or a `wgpu::Queue`.
    ///
    /// # Safety
    /// The caller does not destroy it, nor use it after the context has closed. Work on it touches
    /// polydev's memory only through a [`DeviceGuard`](crate::DeviceGuard).
    pub unsafe fn native(&self) -> Result<Native> {
        let queues = self.queues()?;
        let none = || queues.driver.unsupported("a native stream", "the backend has none".into());
        queues.export(self.queue)?.ok_or_else(none)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({} of {:?})", self.queue.0, self.context)
    }
}

/// A point in a stream's work. It can be awaited, on any executor.
#[derive(Debug)]
pub struct Event {
    time: Time,
    ticket: Ticket,
    /// Last, so that a timestamp is dropped before its device.
    context: Context,
}

#[derive(Debug)]
enum Time {
    None,
    Device(Handle),
    Host(Instant),
}

impl Event {
    /// Waits for the work before it.
    pub fn wait(&self) -> Result<()> {
        self.context.queues().wait(self.ticket)
    }

    /// Whether the work before it has finished. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        self.context.driver().check_process()?;
        self.context.queues().poll(self.ticket)
    }

    /// Waits for both events, and gives the time from `start` to this one. Both come from
    /// [`Stream::record_timed`] on one context.
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        if start.context != self.context {
            return Err(self.context.foreign("the first event", &start.context));
        }
        start.wait()?;
        self.wait()?;
        match (&start.time, &self.time) {
            (Time::Host(start), Time::Host(end)) => Ok(end.saturating_duration_since(*start)),
            (Time::Device(start), Time::Device(end)) => {
                self.context.driver().call("timing", |device| device.elapsed(start, end))
            }
            _ => Err(Error::invalid("only events from `record_timed` tell the time")),
        }
    }
}

type Waiting<'a> = Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>>;

impl<'a> IntoFuture for &'a Event {
    type Output = Result<()>;
    type IntoFuture = Waiting<'a>;

    /// As [`Event::wait`], without blocking.
    fn into_future(self) -> Waiting<'a> {
        Box::pin(self.context.watcher().wait(self.ticket))
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Waiting<'static>;

    fn into_future(self) -> Waiting<'static> {
        Box::pin(async move { (&self).await })
    }
}
