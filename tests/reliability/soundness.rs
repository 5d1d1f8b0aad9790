//! A device with no `unsafe` block, and safe calls on a backend, give errors and corrupt nothing.

use std::sync::Arc;
use std::time::Duration;

use polydev::vendor::{
    Device, DeviceError, DeviceErrorKind, DeviceResult, Handle, HostAllocation, Queue, Region,
    Transfer,
};
use polydev::{Context, DeviceBuffer, DeviceInfo, Error, Options, SyncedMemory};
use polydev_conformance::{Faults, Kit};
use polydev_mock::Mock;
use polydev_test_support::BACKENDS;

use crate::rigs::select;

/// Passes on a thousandth of the host memory that it is asked for.
struct Miser(Arc<dyn Device>);

impl Device for Miser {
    fn describe(&self) -> DeviceInfo {
        self.0.describe()
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        self.0.allocate(bytes)
    }

    fn allocate_pinned(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        self.0.allocate_pinned(bytes / 1024)
    }

    fn allocate_unified(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        self.0.allocate_unified(bytes / 1024)
    }

    unsafe fn transfer(&self, _: Queue<'_>, _: Transfer<'_>) -> DeviceResult<()> {
        Err(DeviceError::unsupported())
    }

    fn wait(&self, _: Queue<'_>, _: &Handle, _: Duration) -> DeviceResult<bool> {
        Ok(true)
    }
}

fn devices() -> impl Iterator<Item = Arc<dyn Device>> {
    BACKENDS.into_iter().filter_map(select).map(|it| it.open_raw().unwrap().into())
}

#[test]
fn a_short_host_allocation_is_never_used() {
    for device in devices().flat_map(|it| [Faults::new().wrap(it.clone()).into(), it]) {
        let context = Context::new(Box::new(Miser(device)), &Options::default()).unwrap();
        let mut memory = SyncedMemory::<u8>::pinned(&context, 16 << 20).unwrap();
        memory.host_mut().unwrap().fill(1);
        assert!(!memory.is_pinned());
        if context.capabilities().has(polydev::Capability::UnifiedMemory) {
            let error = DeviceBuffer::new(&context, 16 << 20).unwrap_err().to_string();
            assert!(error.contains("gave 16384 bytes where 16777216 were asked for"), "{error}");
        }
    }
}

#[test]
fn the_kit_reports_a_short_host_allocation() {
    let report = Kit::new(|| Ok(Box::new(Miser(Arc::new(Mock::unified()))))).run().to_string();
    assert!(report.contains("gave 256 bytes where 262144 were asked for"), "{report}");
}

#[test]
fn an_alignment_that_would_overrun_the_staging_ring_is_refused() {
    let opened = Context::new(Box::new(Mock::discrete().aligned(4 << 20, 1)), &Options::default());
    assert!(matches!(opened, Err(Error::Unavailable(why)) if why.contains("alignment is above")));
}

#[test]
fn no_backend_takes_one_kind_of_handle_for_another() {
    for device in devices().filter(|device| device.describe().backend != "host") {
        let (memory, fence) = (device.allocate(256).unwrap(), device.fence(None).unwrap());
        assert!(device.wait(None, &memory, Duration::ZERO).is_err());
        assert!(device.queue_wait(None, &memory).is_err());
        assert!(device.elapsed(&memory, &fence).is_err());
        assert!(device.export_memory(&fence).is_err());
    }
}

#[test]
fn a_region_beyond_its_allocation_is_refused_where_the_driver_would_not() {
    for selection in ["host", "cuda"].into_iter().filter_map(select) {
        let device = selection.open_raw().unwrap();
        let memory = device.allocate(256).unwrap();
        let beyond = Region { memory: &memory, offset: 252, bytes: 8 };
        // SAFETY: the fill is refused.
        let error = unsafe { device.fill(None, beyond, [0; 4]) }.unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::InvalidArgument);
    }
}

#[test]
fn opencl_refuses_another_contexts_queue_and_fence() {
    let Some(selection) = select("opencl") else { return };
    let [ours, theirs] = [(); 2].map(|()| selection.open_raw().unwrap());
    let (queue, fence) = (theirs.create_queue().unwrap(), theirs.fence(None).unwrap());
    let errors = [
        ours.queue_wait(None, &fence),
        ours.wait(None, &fence, Duration::ZERO).map(drop),
        ours.timestamp(Some(&queue)).map(drop),
    ];
    assert!(
        errors.into_iter().all(|it| it.unwrap_err().message.contains("another OpenCL context"))
    );
}
