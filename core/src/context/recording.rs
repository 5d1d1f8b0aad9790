//! Recording a run, to plan its memory.

use super::Context;
use crate::{Lifetime, Result};

/// Notes every device buffer that its context allocates, until it is finished or dropped.
#[derive(Debug)]
#[must_use]
pub struct Recording(Option<Context>);

impl Recording {
    /// The buffers that were allocated, in that order. Synced memory allocates at its first use.
    pub fn finish(mut self) -> Vec<Lifetime> {
        self.0.take().map(|context| context.allocator().recorder.finish()).unwrap_or_default()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(context) = &self.0 {
            context.allocator().recorder.finish();
        }
    }
}

impl Context {
    /// Starts recording the lifetimes of device buffers, to plan them. One recording runs at a time.
    pub fn record(&self) -> Result<Recording> {
        self.allocator().recorder.start().map(|()| Recording(Some(self.clone())))
    }
}
