//! Loss, timeouts and refused imports.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use polydev::vendor::{Arg, DeviceErrorKind, Direction, Handle, Native, Transfer};
use polydev::wgpu::wgpu::{self, BufferUsages};

use super::rig::{Rig, TIMEOUT, at};
use crate::framework::USAGE;

fn buffer(rig: &Rig, size: u64, usage: BufferUsages, mapped_at_creation: bool) -> wgpu::Buffer {
    rig.raw.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation })
}

#[test]
fn a_download_pending_on_a_destroyed_device_is_lost_and_never_arrives() {
    for submitted in [false, true] {
        let Some(rig) = Rig::new() else { return };
        let (memory, mut word) = (rig.words(1), 7_u32);
        let host = NonNull::from(&mut word).cast();
        let transfer = Transfer::new(Direction::Download, at(&memory, 0, 1), host, TIMEOUT);
        // SAFETY: the word outlives the device.
        unsafe { rig.device.transfer(None, transfer) }.unwrap();
        let fence = submitted.then(|| rig.device.fence(None).unwrap());
        rig.raw.destroy();

        let waited = fence.map_or_else(|| rig.finish(), |f| rig.device.wait(None, &f, TIMEOUT));
        assert_eq!(waited.unwrap_err().kind, DeviceErrorKind::Lost);
        assert_eq!(rig.device.allocate(4).unwrap_err().kind, DeviceErrorKind::Lost);
        rig.device.trim();
        drop((memory, rig));
        assert_eq!(word, 7);
    }
}

#[test]
fn a_batch_that_wgpu_refuses_never_passes_a_fence() {
    let Some(rig) = Rig::new() else { return };
    let theirs = buffer(&rig, 4, USAGE, false);
    let native = Native::Object(Arc::new(theirs.clone()));
    // SAFETY: wgpu checks every use of a buffer.
    let memory = unsafe { rig.device.import_memory(&native, 4) }.unwrap();
    rig.fill(at(&memory, 0, 1), 3);
    theirs.destroy();
    for _ in 0..2 {
        let error = rig.finish().unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::Lost);
        assert!(error.message.contains("destroyed"), "{error}");
    }
}

/// Queues work that is still running when the next few calls have returned.
fn keep_busy(rig: &Rig, memory: &Handle) {
    let source = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            for (var n = 0u; n < 1000; n++) { y[i] = y[i] * 3 + n; }
        }";
    let slow = rig.compile(source).unwrap();
    rig.launch(&slow, &[Arg::Write(at(memory, 0, 64))], [64 * 2000, 1, 1]).unwrap();
}

#[test]
fn a_fence_has_not_passed_while_its_work_runs() {
    let Some(rig) = Rig::new() else { return };
    let memory = rig.words(64);
    keep_busy(&rig, &memory);
    let fence = rig.device.fence(None).unwrap();
    assert!(!rig.device.wait(None, &fence, Duration::ZERO).unwrap());
    assert!(rig.device.wait(None, &fence, Duration::MAX).unwrap());
}

#[test]
fn a_transfer_that_times_out_loses_the_device_and_its_downloads() {
    let Some(rig) = Rig::new() else { return };
    let (memory, mut word) = (rig.words(64), 7_u32);
    keep_busy(&rig, &memory);
    let host = NonNull::from(&mut word).cast();
    let [download, upload] = [Direction::Download, Direction::Upload].map(|direction| {
        let transfer = Transfer::new(direction, at(&memory, 0, 1), host, Duration::ZERO);
        // SAFETY: the word outlives the device.
        unsafe { rig.device.transfer(None, transfer) }.map_err(|error| error.kind)
    });
    assert_eq!((download, upload), (Ok(()), Err(DeviceErrorKind::Lost)));
    rig.raw.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    assert_eq!(rig.finish().unwrap_err().kind, DeviceErrorKind::Lost);
    rig.device.trim();
    assert_eq!(word, 7);
}

#[test]
fn an_unusable_buffer_is_refused_at_import() {
    let (Some(rig), Some(other)) = (Rig::new(), Rig::new()) else { return };
    let destroyed = buffer(&rig, 8, USAGE, false);
    destroyed.destroy();
    for (buffer, cause) in [
        (buffer(&rig, 8, BufferUsages::STORAGE, false), "COPY_DST"),
        (buffer(&rig, 6, USAGE, false), "needs 8"),
        (buffer(&rig, 8, USAGE, true), "mapped"),
        (buffer(&other, 8, USAGE, false), "match"),
        (destroyed, "destroyed"),
    ] {
        // SAFETY: wgpu checks every use of a buffer.
        let imported = unsafe { rig.device.import_memory(&Native::Object(Arc::new(buffer)), 6) };
        let error = imported.unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::InvalidArgument);
        assert!(error.message.contains(cause), "{error}");
    }
    assert!(rig.finish().unwrap());
}

#[test]
fn another_devices_queue_is_not_adopted() {
    let (Some(rig), Some(other)) = (Rig::new(), Rig::new()) else { return };
    let error = polydev::wgpu::adopt(rig.raw.clone(), other.raw.queue()).err().unwrap();
    assert_eq!(error.kind, DeviceErrorKind::InvalidArgument);
}
