//! Making, sizing, adopting and copying synced memory.

use std::ptr::NonNull;
use std::sync::Arc;

use polydev::{Capability, Context, DeviceBuffer, Error, Head, SyncedMemory};
use polydev_test_support::{BACKENDS, for_each_backend, open};

use crate::kernels::add;

const TWO_COPIES: (&str, &str) = ("disable", "unified-memory");

fn moved(ctx: &Context) -> (u64, u64) {
    (ctx.stats().bytes_uploaded, ctx.stats().bytes_downloaded)
}

#[test]
fn contexts_and_memory_cross_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Context, SyncedMemory<f32>, polydev::Stream, polydev::Event, polydev::Kernel)>();
    shareable::<(
        DeviceBuffer,
        polydev::Slice<u8>,
        polydev::SliceMut<u8>,
        polydev::PlannedArena,
        Error,
    )>();
}

#[test]
fn a_writable_view_also_reads_and_its_guard_passes_for_a_slice() {
    for_each_backend(&[TWO_COPIES], |ctx| {
        let mut x = SyncedMemory::<u8>::new(ctx, 8).unwrap();
        let (mut view, mut copy) = (x.slice_mut(4..).unwrap(), [0; 4]);
        view.fill(7).unwrap();
        view.copy_to_slice(&mut copy).unwrap();
        view.prefetch_host(&ctx.default_stream()).unwrap();
        assert_eq!((copy, moved(ctx)), ([7; 4], (0, 8)));
        let read = std::io::read_to_string(std::io::Cursor::new(view.host().unwrap()));
        assert_eq!(read.unwrap().as_bytes(), [7; 4]);
    });
}

#[test]
fn new_memory_allocates_nothing_and_follows_caffes_states() {
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::<f32>::new(ctx, 1000).unwrap();
        assert_eq!((x.head(), ctx.stats().reserved_bytes), (Head::Uninitialized, 0));
        assert_eq!(x.host().unwrap()[..], [0.0; 1000]);
        assert_eq!(x.head(), Head::Host);
        x.device().unwrap();
        assert_eq!((x.head(), ctx.stats().live_bytes), (Head::Synced, 4000));
        x.device_mut().unwrap();
        assert_eq!(x.head(), Head::Device);
        x.host_mut().unwrap();
        assert_eq!(x.head(), Head::Host);
        drop(x);
        assert_eq!(ctx.stats().live_bytes, 0);
    });
}

#[test]
fn empty_memory_works_without_the_driver() {
    for_each_backend(&[], |ctx| {
        let calls = ctx.stats().driver_calls;
        let (mut x, y) =
            (SyncedMemory::<u64>::pinned(ctx, 0).unwrap(), SyncedMemory::new(ctx, 0).unwrap());
        x.device_mut().unwrap();
        x.fill(1).unwrap();
        x.copy_from(&y).unwrap();
        x.prefetch(&ctx.default_stream()).unwrap();
        assert!(x.host_mut().unwrap().is_empty());
        let mut nothings = SyncedMemory::from_slice(ctx, &[(); 5]).unwrap();
        nothings.fill(()).unwrap();
        assert_eq!(nothings.to_vec().unwrap().len(), 5);
        assert_eq!(ctx.stats().driver_calls, calls);
    });
}

#[test]
fn bad_ranges_and_lengths_are_errors_that_change_nothing() {
    let Some(ctx) = open("host", &[]) else { return };
    let mut x = SyncedMemory::from_slice(&ctx, &[1u32, 2, 3]).unwrap();
    #[expect(clippy::reversed_empty_ranges)]
    let errors = [
        x.slice(2..4).map(drop),
        x.slice(2..1).map(drop),
        x.slice_mut(..=usize::MAX).map(drop),
        x.split_at_mut(4).map(drop),
        x.copy_from_slice(&[9; 2]),
        x.resize(4),
        x.extend_from_slice(&[9]),
        SyncedMemory::<u64>::new(&ctx, usize::MAX / 4).map(drop),
    ];
    for error in errors {
        assert!(matches!(error, Err(Error::InvalidArgument(_))), "{error:?}");
    }
    assert_eq!(x.to_vec().unwrap(), [1, 2, 3]);
    let vast = SyncedMemory::<u8>::new(&ctx, 1 << 60).unwrap();
    assert!(matches!(vast.host(), Err(Error::OutOfHostMemory { .. })));
}

#[test]
fn over_aligned_elements_are_aligned() {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, align(1024))]
    struct Page([u8; 1024]);

    for_each_backend(&[], |ctx| {
        let _skew = SyncedMemory::<u8>::pinned(ctx, 1).unwrap();
        for make in [SyncedMemory::<Page>::new, SyncedMemory::pinned] {
            let mut x = make(ctx, 3).unwrap();
            x.fill(Page([5; 1024])).unwrap();
            assert!(x.host().unwrap().as_ptr().is_aligned());
            assert_eq!(x.host().unwrap()[2].0, [5; 1024]);
        }
    });
}

#[test]
fn rows_arrive_one_at_a_time_and_the_last_is_short() {
    for_each_backend(&[TWO_COPIES], |ctx| {
        let (all, mut x): (Vec<u16>, _) =
            ((0..23).collect(), SyncedMemory::with_capacity(ctx, 25).unwrap());
        for row in all.chunks(5) {
            x.extend_from_slice(row).unwrap();
            x.device().unwrap();
        }
        x.device_mut().unwrap();
        assert_eq!((x.to_vec().unwrap(), moved(ctx)), (all, (46, 46)));
    });
}

#[test]
fn shrunk_memory_moves_only_what_is_left_and_regrows_as_zeros() {
    for_each_backend(&[TWO_COPIES], |ctx| {
        let mut x = SyncedMemory::from_slice(ctx, &vec![7u32; 1 << 16]).unwrap();
        x.resize(100).unwrap();
        ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(100).unwrap();
        x.resize(200).unwrap();
        assert_eq!(moved(ctx), (400, 0));
        assert_eq!(x.to_vec().unwrap(), [[8; 100], [0; 100]].concat());
    });
}

#[test]
fn one_percent_changed_is_one_percent_moved() {
    for_each_backend(&[TWO_COPIES], |ctx| {
        let len = 64 << 20;
        let mut x = SyncedMemory::<u8>::new(ctx, len).unwrap();
        x.device().unwrap();
        let part = 12_345..12_345 + len / 100;
        x.slice_mut(part.clone()).unwrap().host_mut().unwrap().fill(1);
        x.device().unwrap();
        x.slice_mut(part.clone()).unwrap().device_mut().unwrap();
        assert_eq!(x.host().unwrap()[part.start - 1..=part.start], [0, 1]);
        assert_eq!(moved(ctx), (part.len() as u64, part.len() as u64));
    });
}

#[test]
fn a_vector_is_adopted_without_a_copy() {
    for_each_backend(&[], |ctx| {
        let elements = vec![1u32; 5000];
        let address = elements.as_ptr();
        let mut x = SyncedMemory::from_vec(ctx, elements).unwrap();
        let pinned = x.pin().unwrap();
        assert_eq!(pinned, ctx.capabilities().has(Capability::HostRegister));
        assert_eq!(ctx.degradations().len(), usize::from(!pinned));
        ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(5000).unwrap();
        assert_eq!((x.host().unwrap().as_ptr(), x.to_vec().unwrap()), (address, vec![2; 5000]));
    });
}

#[test]
fn lent_host_memory_has_the_devices_result_when_the_closure_returns() {
    for_each_backend(&[], |ctx| {
        let mut elements = [1u32; 100];
        SyncedMemory::with_host(ctx, &mut elements, |x| {
            ctx.launch(&add()).read_write(x).scalar(4u32).run(100)
        })
        .unwrap();
        assert_eq!(elements, [5; 100]);
    });
}

#[test]
fn the_owner_of_borrowed_memory_is_dropped_with_the_synced_memory() {
    for_each_backend(&[], |ctx| {
        let (mut elements, owner) = ([3u32; 64], Arc::new(()));
        let mut x = SyncedMemory::<u32>::new(ctx, 64).unwrap();
        x.fill(9).unwrap();
        // SAFETY: the array outlives `x`, and is not touched meanwhile.
        unsafe { x.borrow_host(NonNull::from(&mut elements).cast(), owner.clone()) }.unwrap();
        x.device_mut().unwrap();
        assert_eq!((x.to_vec().unwrap(), Arc::strong_count(&owner)), (vec![3; 64], 2));
        drop(x);
        assert_eq!(Arc::strong_count(&owner), 1);
    });
}

#[test]
fn borrowed_device_memory_becomes_the_contents_and_the_host_address_stays() {
    for_each_backend(&[], |ctx| {
        let mut theirs = SyncedMemory::from_slice(ctx, &[6u32; 64]).unwrap();
        let mut x = SyncedMemory::from_slice(ctx, &[1u32; 64]).unwrap();
        let (address, guard) = (x.host().unwrap().as_ptr(), theirs.device_mut().unwrap());
        // SAFETY: `x` is dropped before the guard, and uses the same default stream.
        unsafe {
            let native = guard.native().unwrap();
            x.borrow_device(&native.allocation, native.offset, ()).unwrap();
        }
        ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(64).unwrap();
        assert_eq!((x.host().unwrap().as_ptr(), x.to_vec().unwrap()), (address, vec![7; 64]));
        drop(x);
        drop(guard);
        assert_eq!(theirs.to_vec().unwrap(), [7; 64]);
    });
}

#[test]
fn a_device_buffer_is_written_read_and_adopted() {
    for_each_backend(&[], |ctx| {
        let (mut buffer, mut out) = (DeviceBuffer::new(ctx, 11).unwrap(), [9; 5]);
        buffer.write(3, &[1, 2, 3]).unwrap();
        buffer.read(2, &mut out).unwrap();
        assert_eq!(out, [0, 1, 2, 3, 0]);
        assert!(matches!(buffer.write(9, &out), Err(Error::InvalidArgument(_))));
        buffer.fill([1, 2, 3, 4]).unwrap();
        let adopted = SyncedMemory::<u8>::from_buffer(buffer).unwrap();
        assert_eq!(adopted.to_vec().unwrap(), [1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3]);
    });
}

#[test]
fn halves_are_used_by_two_threads_at_once() {
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::<u8>::new(ctx, 1001).unwrap();
        let (left, right) = x.split_at_mut(501).unwrap();
        std::thread::scope(|scope| {
            for (mut half, step) in [(left, 1), (right, 2)] {
                scope.spawn(move || {
                    for _ in 0..50 {
                        half.reborrow().host_mut().unwrap().iter_mut().for_each(|it| *it += step);
                        half.reborrow().device_mut().unwrap();
                    }
                });
            }
        });
        assert_eq!(x.to_vec().unwrap(), [vec![50; 501], vec![100; 500]].concat());
    });
}

#[test]
fn device_data_is_copied_between_every_pair_of_backends() {
    let contexts = || BACKENDS.into_iter().filter_map(|backend| open(backend, &[TWO_COPIES]));
    let values: Vec<u32> = (0..1_500_001).collect();
    for source in contexts() {
        let mut x = SyncedMemory::from_slice(&source, &values).unwrap();
        x.device_mut().unwrap();
        for destination in contexts() {
            let mut y = SyncedMemory::new(&destination, values.len()).unwrap();
            y.copy_from(&x).unwrap();
            let direct = destination.stats().bytes_copied > 0;
            assert_eq!((x.head(), y.head()), (Head::Device, Head::Device));
            assert_eq!(
                destination.degradations().iter().any(|it| it.capability == "peer-copy"),
                !direct
            );
            assert!(destination.stats().staging_bytes <= 32 << 20);
            assert!(y.host().unwrap()[..] == values, "{source:?} to {destination:?}");
        }
    }
}

#[test]
fn a_slice_can_be_cast_where_its_place_and_length_allow() {
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::<u8>::new(ctx, 24).unwrap();
        let words = x.slice_mut(8..16).unwrap().cast::<u32>().unwrap();
        ctx.launch(&crate::kernels::add()).read_write(words).scalar(0x0101_0101u32).run(2).unwrap();
        let all = x.slice(..).unwrap();
        assert_eq!(all.cast::<u64>().unwrap().host().unwrap()[..], [0, 0x0101_0101_0101_0101, 0]);

        let refusal = |range| x.slice(range).unwrap().cast::<u32>().unwrap_err().to_string();
        assert!(refusal(0..6).ends_with("cannot cast 6 bytes to `u32`: each has 4"));
        assert!(refusal(2..6).ends_with("they do not start at a multiple of 4"));
        assert!(all.cast::<()>().is_err());
    });
}
