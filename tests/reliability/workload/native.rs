//! The steps of a program that calls the driver itself, beside polydev.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use polydev::vendor::{Device, Direction, Handle, Region, Transfer};
use polydev::{Result, Stream};
use polydev_mock::Mock;

use super::{LONGEST, Storage, Tensor, random_bytes};

/// Suits the copies of every device here.
const UNIT: usize = 8;

/// What the program's own uploads read. It lasts for as long as they may be queued.
static VALUES: [[u8; LONGEST]; 4] = [[1; LONGEST], [2; LONGEST], [3; LONGEST], [4; LONGEST]];

/// The device under a context. No call on it gets a ticket or a fault.
#[derive(Clone)]
pub(crate) struct Driver(pub(crate) Arc<dyn Device>);

impl Driver {
    fn mock(&self) -> Option<&Mock> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// Queues setting a region to `value`, from 1 to 4, on the default queue.
    fn set(&self, region: Region<'_>, value: u8) {
        let from = NonNull::from(&VALUES[usize::from(value) - 1]).cast();
        let upload = Transfer::new(Direction::Upload, region, from, Duration::from_secs(60));
        // SAFETY: the source is static, and the caller has the right to write the region.
        unsafe { self.0.transfer(None, upload) }.unwrap();
    }

    fn finish(&self) {
        let fence = self.0.fence(None).unwrap();
        assert!(self.0.wait(None, &fence, Duration::from_secs(60)).unwrap());
    }
}

/// Sets a part of the tensor through its native handle, and may forget the guard as C does.
pub(super) fn write(
    tensor: &mut Tensor<'_>,
    driver: &Driver,
    stream: &Stream,
    random: &mut Rng,
) -> Result<()> {
    let (forgets, value, units) = (random.bool(), random.u8(1..=4), tensor.len() / UNIT);
    if units == 0 || !matches!(tensor.storage, Storage::Owned(_)) {
        return Ok(());
    }
    let start = random.usize(..units) * UNIT;
    let len = random.usize(1..=units - start / UNIT) * UNIT;
    // Memory under a forgotten guard never spills, and so could fill a small device.
    let forgets = forgets && !tensor.context.options().spill;
    tensor.write(start, &vec![value; len], |view| {
        // Only the mock can be given a queue by its native handle.
        let view = if driver.mock().is_some() { view.on(stream) } else { view };
        let guard = view.device_overwrite()?;
        // SAFETY: the work is within the guard's memory, and on its queue before it is dropped.
        unsafe {
            let native = match guard.native() {
                Ok(native) => native,
                Err(error) => {
                    guard.cancel();
                    return Err(error);
                }
            };
            if let Some(mock) = driver.mock() {
                mock.set_native(&native, value);
            } else {
                let memory = driver.0.import_memory(&native.allocation, native.offset + len);
                driver.set(
                    Region { memory: &memory.unwrap(), offset: native.offset, bytes: len },
                    value,
                );
            }
        }
        if forgets {
            std::mem::forget(guard);
        }
        Ok(())
    })
}

/// Gives the tensor a device copy of the program's own, on which work is still queued.
pub(super) fn lend_device(
    tensor: &mut Tensor<'_>,
    driver: &Driver,
    random: &mut Rng,
) -> Result<()> {
    let Storage::Owned(memory) = &mut tensor.storage else { return Ok(()) };
    let (bytes, value) = (memory.capacity(), random.u8(1..=4));
    if !bytes.is_multiple_of(UNIT) {
        return Ok(());
    }
    let own: Arc<Handle> = Arc::new(driver.0.allocate(bytes).unwrap());
    driver.set(Region { memory: &own, offset: 0, bytes }, value);
    // SAFETY: the owner keeps the allocation, whose only work is on the default queue.
    let lent =
        unsafe { memory.borrow_device(&driver.0.export_memory(&own).unwrap(), 0, own.clone()) };
    lent.inspect_err(|_| driver.finish())?;
    tensor.expect(vec![value; tensor.len()]);
    Ok(())
}

/// Gives the tensor a host copy of the program's own.
pub(super) fn lend_host(tensor: &mut Tensor<'_>, random: &mut Rng) -> Result<()> {
    let Storage::Owned(memory) = &mut tensor.storage else { return Ok(()) };
    let mut own = random_bytes(random, memory.capacity());
    let contents = own[..memory.len()].to_vec();
    // SAFETY: the owner is the vector, whose elements do not move with it.
    unsafe { memory.borrow_host(NonNull::from(&mut own[..]).cast(), own) }?;
    tensor.expect(contents);
    Ok(())
}
