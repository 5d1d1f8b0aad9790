//! The one queue: when a batch is submitted, and when its work counts as finished.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use polydev_core::vendor::{DeviceResult, Direction};

use crate::batch::Batch;
use crate::bind_groups::BindGroups;
use crate::copy::Scratch;
use crate::driver::{Driver, Submission, lock};
use crate::staging::Ring;
use crate::timestamp::Clock;

/// A batch this long is submitted with no fence, so that the device has work.
const BATCH_COMMANDS: usize = 128;
/// With more submissions unfinished than this, the host waits, which bounds their memory.
const MOST_IN_FLIGHT: usize = 64;
/// The longest such wait. A slow kernel is not a fault, so the host then goes on.
const BACKLOG_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct BatchedQueue {
    /// Never held during a wait for the device.
    state: Mutex<State>,
    pub(crate) driver: Driver,
}

pub(crate) struct State {
    pub(crate) batch: Batch,
    pub(crate) uploads: Ring,
    pub(crate) downloads: Ring,
    pub(crate) scratch: Scratch,
    pub(crate) clock: Option<Clock>,
    in_flight: VecDeque<Submission>,
    /// Whether the user may have put work of their own on the queue.
    shared: bool,
}

impl BatchedQueue {
    pub(crate) fn new(driver: Driver) -> Self {
        let state = State {
            batch: Batch::default(),
            uploads: Ring::new(Direction::Upload),
            downloads: Ring::new(Direction::Download),
            scratch: Scratch::default(),
            clock: None,
            in_flight: VecDeque::new(),
            shared: false,
        };
        Self { state: Mutex::new(state), driver }
    }

    /// Lets `add` put commands in the batch. It must not fail once it has added one.
    pub(crate) fn record<T>(
        &self,
        add: impl FnOnce(&mut State, &Driver) -> DeviceResult<T>,
    ) -> DeviceResult<T> {
        let mut state = lock(&self.state);
        self.driver.alive()?;
        let value = add(&mut state, &self.driver)?;
        if state.batch.commands.len() >= BATCH_COMMANDS {
            state.submit(&self.driver)?;
        }
        let excess = state.in_flight.len().saturating_sub(MOST_IN_FLIGHT);
        let overdue = state.in_flight.drain(..excess).next_back();
        drop(state);
        if let Some(submission) = overdue {
            self.driver.wait(submission, BACKLOG_PATIENCE)?;
        }
        Ok(value)
    }

    /// Submits all work so far, and returns the submission that ends it.
    pub(crate) fn fence(&self) -> DeviceResult<Submission> {
        self.record(|state, driver| {
            if state.shared || !state.batch.commands.is_empty() {
                state.submit(driver)?;
            }
            Ok(driver.latest())
        })
    }

    /// Puts all work so far ahead of the user's own, and makes later fences cover theirs.
    pub(crate) fn share(&self) -> DeviceResult<()> {
        self.record(|state, driver| {
            state.shared = true;
            if state.batch.commands.is_empty() { Ok(()) } else { state.submit(driver) }
        })
    }

    /// Returns whether `submission` has finished and its downloads are in host memory.
    pub(crate) fn wait(&self, submission: Submission, timeout: Duration) -> DeviceResult<bool> {
        let start = Instant::now();
        while self.driver.wait(submission, timeout.saturating_sub(start.elapsed()))? {
            let mut state = lock(&self.state);
            state.in_flight.retain(|&other| other > submission);
            state.downloads.reclaim(&self.driver, submission)?;
            if state.downloads.oldest().is_none_or(|oldest| oldest > submission) {
                return Ok(true);
            }
            drop(state);
            // Another thread's poll has taken the mapping's callback, and is about to run it.
            if start.elapsed() >= timeout {
                break;
            }
            std::thread::yield_now();
        }
        Ok(false)
    }

    pub(crate) fn is_idle(&self) -> DeviceResult<bool> {
        let is_submitted = lock(&self.state).batch.commands.is_empty();
        Ok(is_submitted && self.driver.is_idle()?)
    }

    pub(crate) fn staging_bytes(&self) -> usize {
        let state = lock(&self.state);
        let rings = state.uploads.held_bytes() + state.downloads.held_bytes();
        rings + state.scratch.held_bytes() + state.batch.held_bytes()
    }

    /// Frees the buffers that no work is using.
    pub(crate) fn trim(&self, bind_groups: &BindGroups) {
        // A failure here is a loss, which the next call reports.
        let _ = self.driver.wait(self.driver.latest(), Duration::ZERO);
        let mut state = lock(&self.state);
        state.uploads.trim(&self.driver);
        state.downloads.trim(&self.driver);
        state.scratch = Scratch::default();
        if state.batch.commands.is_empty() {
            state.batch = Batch::default();
            // They name the batch's value buffer.
            bind_groups.clear();
        }
    }
}

impl State {
    /// Submits the batch. Its commands were accepted, so a failure loses the device.
    pub(crate) fn submit(&mut self, driver: &Driver) -> DeviceResult<()> {
        let submitted = driver.checked(|_| {
            self.uploads.before_submit();
            self.downloads.before_submit();
            let submission = driver.submit(self.batch.finish(driver))?;
            self.uploads.after_submit(submission);
            self.downloads.after_submit(submission);
            Some(submission)
        });
        let submission = submitted.map_err(|error| driver.lose(error))?;
        self.in_flight.push_back(submission.ok_or_else(|| driver.lose("wgpu refused a batch"))?);
        Ok(())
    }

    /// Makes sure that the batch can take `bytes` of values, and returns their buffer.
    pub(crate) fn reserve_values(
        &mut self,
        driver: &Driver,
        bytes: usize,
    ) -> DeviceResult<&wgpu::Buffer> {
        if !self.batch.has_room_for(bytes) {
            self.submit(driver)?;
        }
        self.batch.value_buffer(driver)
    }
}
