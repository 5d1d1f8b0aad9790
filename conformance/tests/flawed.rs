//! Proof that the kit bites: devices with one flaw each, and the check that must catch it.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use polydev_conformance::{Faults, Kit, Report, Verdict};
use polydev_core::vendor::{
    Arg, Device, DeviceError, DeviceErrorKind, DeviceResult, Direction, Handle, HostAllocation,
    Launch, Queue, Region, Transfer,
};
use polydev_core::{Capability, DeviceInfo};
use polydev_mock::Mock;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    /// No flaw: before a poll, the driver gets a turn that is long enough for a few commands.
    SharedCore,
    EarlyFence,
    EarlyPoll,
    EndlessWait,
    IgnoredOffset,
    RoundedUpload,
    RoundedDownload,
    TruncatedTransfer,
    OvertakingUpload,
    LeakedMemory,
    MisnamedOutOfMemory,
    FalsePinning,
    FalseUnifiedMemory,
    FalseAsyncCopy,
    IgnoredQueueWait,
    RoundedCopy,
    ByteFill,
    TrustedPeer,
    WrongClockUnit,
    IgnoredBindingOffset,
    FlatGrid,
}

struct Flawed {
    mock: Mock,
    flaw: Flaw,
    /// Where overtaking uploads go.
    express: Mutex<Option<Handle>>,
    /// The transfers and fills since the last wait.
    commands: AtomicUsize,
}

impl Flawed {
    fn drain(&self, queue: Queue<'_>) -> DeviceResult<()> {
        self.mock.wait(queue, &self.mock.fence(queue)?, Duration::MAX).map(drop)
    }
}

impl Device for Flawed {
    fn describe(&self) -> DeviceInfo {
        self.mock.describe()
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        if self.flaw == Flaw::LeakedMemory {
            std::mem::forget(self.mock.allocate(bytes));
        }
        // The slack keeps rounding within the allocation, where only the kit can notice it.
        match (self.flaw, self.mock.allocate(bytes.next_multiple_of(64) + 64)) {
            (Flaw::MisnamedOutOfMemory, Err(_)) => {
                Err(DeviceError::new(DeviceErrorKind::Other, ""))
            }
            (_, answer) => answer,
        }
    }

    unsafe fn transfer(&self, queue: Queue<'_>, mut transfer: Transfer<'_>) -> DeviceResult<()> {
        self.commands.fetch_add(1, Ordering::Relaxed);
        let region = &mut transfer.device;
        match (self.flaw, transfer.direction) {
            (Flaw::IgnoredOffset, _) => region.offset = 0,
            (Flaw::TruncatedTransfer, _) => region.bytes = region.bytes.min(16 << 20),
            (Flaw::RoundedUpload, Direction::Upload)
            | (Flaw::RoundedDownload, Direction::Download) => {
                region.bytes = region.bytes.next_multiple_of(4);
            }
            (Flaw::OvertakingUpload, Direction::Upload) => {
                let mut express = self.express.lock().unwrap();
                let express = &*express.get_or_insert_with(|| self.mock.create_queue().unwrap());
                // SAFETY: the contracts are the same.
                unsafe { self.mock.transfer(Some(express), transfer) }?;
                return self.drain(Some(express));
            }
            _ => {}
        }
        // SAFETY: the kit's host memory has margins, and the mock checks the device's end.
        unsafe { self.mock.transfer(queue, transfer) }?;
        if self.flaw == Flaw::FalseAsyncCopy { self.drain(queue) } else { Ok(()) }
    }

    fn wait(&self, queue: Queue<'_>, fence: &Handle, timeout: Duration) -> DeviceResult<bool> {
        let commands = self.commands.swap(0, Ordering::Relaxed);
        match self.flaw {
            Flaw::SharedCore if commands < 16 => self.mock.wait(queue, fence, Duration::MAX),
            Flaw::EarlyFence => Ok(true),
            Flaw::EarlyPoll if timeout.is_zero() => Ok(true),
            Flaw::EndlessWait => loop {
                std::thread::park();
            },
            _ => self.mock.wait(queue, fence, timeout),
        }
    }

    fn fence(&self, queue: Queue<'_>) -> DeviceResult<Handle> {
        self.mock.fence(queue)
    }

    fn allocate_pinned(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        match self.flaw {
            Flaw::FalsePinning => Err(DeviceError::unsupported()),
            _ => self.mock.allocate_pinned(bytes),
        }
    }

    fn allocate_unified(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        if self.flaw != Flaw::FalseUnifiedMemory {
            return self.mock.allocate_unified(bytes);
        }
        let shadow = Box::leak(vec![0u8; bytes].into_boxed_slice());
        // SAFETY: the shadow is never freed.
        Ok(unsafe { HostAllocation::new(self.allocate(bytes)?, NonNull::from(shadow).cast()) })
    }

    unsafe fn register(&self, host: NonNull<u8>, bytes: usize) -> DeviceResult<Handle> {
        // SAFETY: the contracts are the same.
        unsafe { self.mock.register(host, bytes) }
    }

    fn create_queue(&self) -> DeviceResult<Handle> {
        self.mock.create_queue()
    }

    fn queue_wait(&self, queue: Queue<'_>, fence: &Handle) -> DeviceResult<()> {
        match self.flaw {
            Flaw::IgnoredQueueWait => Ok(()),
            _ => self.mock.queue_wait(queue, fence),
        }
    }

    unsafe fn copy(&self, queue: Queue<'_>, to: Region<'_>, from: Region<'_>) -> DeviceResult<()> {
        let bytes = to.bytes.next_multiple_of(if self.flaw == Flaw::RoundedCopy { 4 } else { 1 });
        // SAFETY: the mock checks both ranges.
        unsafe { self.mock.copy(queue, Region { bytes, ..to }, Region { bytes, ..from }) }
    }

    unsafe fn copy_from_peer(
        &self,
        queue: Queue<'_>,
        to: Region<'_>,
        peer: &dyn Device,
        from: Region<'_>,
    ) -> DeviceResult<()> {
        let peer: &dyn Device = match (peer as &dyn Any).downcast_ref::<Self>() {
            Some(peer) => &peer.mock,
            None if self.flaw == Flaw::TrustedPeer => &self.mock,
            None => peer,
        };
        // SAFETY: the contracts are the same.
        unsafe { self.mock.copy_from_peer(queue, to, peer, from) }
    }

    unsafe fn fill(&self, queue: Queue<'_>, to: Region<'_>, pattern: [u8; 4]) -> DeviceResult<()> {
        self.commands.fetch_add(1, Ordering::Relaxed);
        let pattern = if self.flaw == Flaw::ByteFill { [pattern[0]; 4] } else { pattern };
        // SAFETY: the contracts are the same.
        unsafe { self.mock.fill(queue, to, pattern) }
    }

    fn timestamp(&self, queue: Queue<'_>) -> DeviceResult<Handle> {
        self.mock.timestamp(queue)
    }

    fn elapsed(&self, start: &Handle, end: &Handle) -> DeviceResult<Duration> {
        let scale = if self.flaw == Flaw::WrongClockUnit { 1000 } else { 1 };
        Ok(self.mock.elapsed(start, end)? * scale)
    }

    unsafe fn launch(&self, queue: Queue<'_>, launch: &Launch<'_>) -> DeviceResult<()> {
        let (mut args, mut launch) = (launch.args.to_vec(), *launch);
        if let (Flaw::IgnoredBindingOffset, Arg::Read(region)) = (self.flaw, &mut args[0]) {
            region.offset -= region.offset % 256;
        } else if self.flaw == Flaw::FlatGrid {
            launch.grid[2] = 1;
        }
        launch.args = &args;
        // SAFETY: the mock checks each range.
        unsafe { self.mock.launch(queue, &launch) }
    }
}

fn check(flaw: Flaw) -> Report {
    let kit = Kit::new(move || {
        let mut mock = Mock::unified();
        mock.info.memory_bytes = Some(80 << 20);
        Ok(Box::new(Flawed { mock, flaw, express: Mutex::default(), commands: 0.into() }))
    });
    kit.timeout(Duration::from_secs(if flaw == Flaw::EndlessWait { 1 } else { 60 })).run()
}

macro_rules! caught {
    ($($test:ident: $flaw:ident by $check:ident,)*) => {$(
        #[test]
        fn $test() {
            let report = check(Flaw::$flaw);
            let outcome = report.checks.iter().find(|it| it.name == stringify!($check)).unwrap();
            assert!(matches!(outcome.verdict, Verdict::Failed(_)), "{outcome}\n{report}");
        }
    )*};
}

caught! {
    an_early_fence_is_caught: EarlyFence by each_fence_covers_the_work_before_it,
    an_early_poll_is_caught: EarlyPoll by polling_alone_sees_work_finish,
    an_endless_wait_is_caught: EndlessWait by what_goes_up_comes_down,
    an_ignored_offset_is_caught: IgnoredOffset by an_upload_changes_only_its_range,
    a_rounded_upload_is_caught: RoundedUpload by an_upload_changes_only_its_range,
    a_rounded_download_is_caught: RoundedDownload by a_download_changes_only_its_range,
    a_truncated_transfer_is_caught: TruncatedTransfer by a_large_transfer_arrives_whole,
    reordered_work_is_caught: OvertakingUpload by transfers_take_effect_in_order,
    a_leak_is_caught: LeakedMemory by dropping_a_handle_frees_its_memory,
    a_misnamed_error_is_caught: MisnamedOutOfMemory by an_impossible_allocation_is_out_of_memory,
    false_pinning_is_caught: FalsePinning by pinned_memory_serves_both_directions,
    false_unified_memory_is_caught: FalseUnifiedMemory by unified_memory_is_one_allocation_for_both_sides,
    false_async_copy_is_caught: FalseAsyncCopy by copies_run_while_the_host_goes_on,
    an_ignored_queue_wait_is_caught: IgnoredQueueWait by a_queue_waits_for_another_queues_fence,
    a_rounded_copy_is_caught: RoundedCopy by a_copy_changes_only_its_range,
    a_fill_of_one_byte_is_caught: ByteFill by a_fill_changes_only_its_range,
    a_trusted_peer_is_caught: TrustedPeer by a_peer_of_another_backend_is_unsupported,
    a_wrong_clock_unit_is_caught: WrongClockUnit by timestamps_measure_real_time,
    an_ignored_binding_offset_is_caught: IgnoredBindingOffset by a_kernel_stays_within_the_parts_that_it_is_given,
    a_flat_grid_is_caught: FlatGrid by a_grid_has_three_axes,
}

#[test]
fn the_same_device_with_no_flaw_passes_with_each_capability_off() {
    let report = check(Flaw::None);
    report.assert_passed();
    for without in Capability::ALL.iter().map(|it| it.name()).chain(["any capability"]) {
        assert!(report.checks.iter().any(|it| it.group == format!("without {without}")));
    }
    assert!(report.checks.iter().all(|it| it.verdict != Verdict::Skipped(String::new())));
}

#[test]
fn a_driver_that_shares_the_hosts_core_passes() {
    check(Flaw::SharedCore).assert_passed();
}

#[test]
fn the_fault_injector_changes_nothing_until_it_strikes() {
    let faults = Faults::new();
    let wrapper = faults.clone();
    let mock = || -> Box<dyn Device> { Box::new(Mock::discrete().aligned(8, 256)) };
    Kit::new(move || Ok(wrapper.wrap(mock()))).run().assert_passed();
    assert_eq!(faults.live_handles(), 0);
}

#[test]
fn a_device_that_does_not_open_fails_with_its_reason() {
    let report = Kit::new(|| Err(DeviceError::new(DeviceErrorKind::Other, "unplugged"))).run();
    assert_eq!((report.passed, report.failed), (0, 1));
    assert!(report.to_string().contains("unplugged"), "{report}");
}
