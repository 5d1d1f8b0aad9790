//! Memory that one call needs between its steps.

use polydev_core::{Context, Result, SyncedMemory};
use polydev_opset::Layout;

use crate::Operand;

/// It comes from the pool at its first use, and can be dropped as soon as its work is queued.
pub(crate) struct Temporary {
    memory: SyncedMemory<u8>,
    layout: Layout,
}

impl Temporary {
    pub(crate) fn new(context: &Context, layout: Layout) -> Result<Self> {
        Ok(Self { memory: SyncedMemory::new(context, layout.bytes())?, layout })
    }

    /// One that holds the same bytes as `operand`, those between its elements too.
    pub(crate) fn copy_of(operand: &Operand<'_>) -> Result<Self> {
        Ok(Self { memory: operand.bytes.to_memory()?, layout: operand.layout })
    }

    pub(crate) fn operand(&mut self) -> Operand<'_> {
        Operand {
            bytes: polydev_core::internals::Bytes::writable((&mut self.memory).into()),
            layout: self.layout,
        }
    }
}
