//! The mock's allocations, which are host memory that starts as rubbish.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use polydev_core::vendor::{
    DeviceError, DeviceErrorKind, DeviceResult, Handle, HostAllocation, Pageable,
};

use super::machine::{Machine, State};

const RUBBISH: u8 = 0xA5;
const FREED: u8 = 0xDD;

/// Which quota an allocation counts against.
pub(crate) type Account = fn(&mut State) -> &mut usize;

pub(crate) struct Allocation {
    pub(crate) addresses: Range<usize>,
    /// `None` for a caller's memory.
    storage: Option<(Pageable, Account)>,
    machine: Arc<Machine>,
}

impl Allocation {
    pub(crate) fn allocate(
        machine: &Arc<Machine>,
        bytes: usize,
        account: Account,
        quota: usize,
    ) -> DeviceResult<HostAllocation> {
        let mut state = machine.lock();
        let fits = account(&mut state).saturating_add(bytes) <= quota;
        let storage = fits.then(|| Pageable::zeroed(bytes, 256)).flatten();
        let storage = storage
            .ok_or_else(|| DeviceError::new(DeviceErrorKind::OutOfMemory, "the mock is full"))?;
        *account(&mut state) += bytes;
        let address = storage.address();
        let (addresses, storage) = (addresses(address, bytes), Some((storage, account)));
        let block = Self { addresses, storage, machine: machine.clone() };
        // SAFETY: the block owns these bytes.
        unsafe {
            address.write_bytes(RUBBISH, bytes);
            Ok(HostAllocation::sized(Handle::new(block), address, bytes))
        }
    }

    pub(crate) fn borrow(machine: &Arc<Machine>, addresses: Range<usize>) -> Handle {
        Handle::new(Self { addresses, storage: None, machine: machine.clone() })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut state = self.machine.lock();
        state.assert_unused(&self.addresses);
        if let Some((storage, account)) = &self.storage {
            *account(&mut state) -= self.addresses.len();
            // SAFETY: the block owns these bytes.
            unsafe { storage.address().write_bytes(FREED, self.addresses.len()) };
        }
    }
}

pub(crate) fn addresses(start: NonNull<u8>, bytes: usize) -> Range<usize> {
    let start = start.as_ptr().expose_provenance();
    start..start + bytes
}

pub(crate) fn slice(addresses: &Range<usize>) -> NonNull<[u8]> {
    let start = NonNull::new(ptr::with_exposed_provenance_mut(addresses.start));
    NonNull::slice_from_raw_parts(start.expect("memory is never at 0"), addresses.len())
}
