//! Plans on a device: leases, recordings and dry runs.

use polydev::planner::{Buffer, Graph, Options, Problem};
use polydev::vendor::{Backend, Device, DeviceResult, Handle, Queue, Transfer};
use polydev::{Arena, Context, DeviceInfo, DevicePlan, Error, PlannedArena, Result, SyncedMemory};
use polydev_test_support::for_each_backend;

use crate::kernels::{add, triple};

const MIB: u64 = 1 << 20;

fn plan(ctx: &Context, buffers: Vec<Buffer>) -> Result<DevicePlan> {
    DevicePlan::new(ctx, Problem::new(buffers).unwrap(), &Options::new())
}

fn chain(ctx: &Context) -> PlannedArena {
    let buffers =
        vec![Buffer::new("a", 0..2, 400), Buffer::new("b", 1..3, 400), Buffer::new("c", 2..4, 400)];
    plan(ctx, buffers).unwrap().allocate().unwrap()
}

#[test]
fn a_buffer_that_grows_or_outlives_its_plan_is_refused() {
    for_each_backend(&[], |ctx| {
        let arena = chain(ctx);
        assert!(arena.lease::<u32>(0, 101).unwrap_err().to_string().contains("cannot grow to 404"));
        let mut a = arena.lease::<u32>(0, 100).unwrap();
        a.fill(5).unwrap();
        assert!(a.resize(101).is_err() && arena.lease::<u8>(3, 0).is_err());
        let error = arena.lease::<u32>(2, 100).unwrap_err().to_string();
        assert!(error.contains("\"c\"") && error.contains("still live"), "{error}");
        assert_eq!(a.to_vec().unwrap(), [5; 100]);
    });
}

#[test]
fn a_lease_starts_as_zeros_after_the_work_of_the_last_one_on_another_stream() {
    for_each_backend(&[], |ctx| {
        let (arena, stream) = (chain(ctx), ctx.stream().unwrap());
        let [mut a, mut b] = [0, 1].map(|buffer| arena.lease::<u32>(buffer, 100).unwrap());
        a.fill(5).unwrap();
        ctx.launch(&triple()).on(&stream).read(&a).write(&mut b).run(100).unwrap();
        drop(a);
        let mut c = arena.lease::<u32>(2, 100).unwrap();
        ctx.launch(&add()).read_write(&mut c).scalar(1u32).run(100).unwrap();
        drop(arena);
        assert_eq!([c.to_vec().unwrap(), b.to_vec().unwrap()], [[1; 100], [15; 100]]);
    });
}

#[test]
fn in_place_reuse_keeps_the_bytes_and_frees_the_end() {
    for_each_backend(&[], |ctx| {
        let (arena, step) = (Arena::new(ctx, 8192).unwrap(), Arena::alignment(ctx));
        let mut input = arena.lease::<u32>(0, 2048).unwrap();
        input.host_mut().unwrap().fill(0x0101_0101);
        assert!(arena.lease::<u8>(step, 1).is_err());
        let output = arena.reuse::<u32, u8>(input, 0, 7).unwrap();
        let mut neighbour = arena.lease::<u8>(step, 9).unwrap();
        neighbour.fill(2).unwrap();
        assert_eq!(output.to_vec().unwrap(), [1; 7]);
        assert!(
            arena.reuse::<u8, u8>(neighbour, 0, 1).is_err() && arena.lease::<u8>(1, 1).is_err()
        );
    });
}

#[test]
fn odd_sizes_and_empty_buffers_can_be_planned_and_bound() {
    for_each_backend(&[], |ctx| {
        let mut graph = Graph::new();
        let buffers = [0, 7, 12, 12].map(|size| graph.buffer(size.to_string(), size));
        graph.step(&buffers[..3], &buffers[3..]);
        let arena = DevicePlan::new(ctx, graph.problem().unwrap(), &Options::new())
            .unwrap()
            .allocate()
            .unwrap();
        let _others = [(0, 0), (1, 7)].map(|(buffer, len)| arena.lease::<u8>(buffer, len).unwrap());
        let [mut x, mut y] = [2, 3].map(|buffer| arena.lease::<u32>(buffer, 3).unwrap());
        x.copy_from_slice(&[1, 2, 3]).unwrap();
        ctx.launch(&triple()).read(&x).write(&mut y).run(3).unwrap();
        assert_eq!((y.to_vec().unwrap(), ctx.stats().device_copies), (vec![3, 6, 9], 0));
    });
}

#[test]
fn a_recorded_run_can_be_run_again_from_an_arena() {
    let run = |ctx: &Context, fresh: &dyn Fn(usize) -> SyncedMemory<u32>| {
        let (kernel, mut x) = (triple(), fresh(0));
        x.fill(1).unwrap();
        for step in 1..6 {
            let mut y = fresh(step);
            ctx.launch(&kernel).read(&x).write(&mut y).run(256).unwrap();
            x = y;
        }
        x.to_vec().unwrap()
    };
    for_each_backend(&[], |ctx| {
        let recording = ctx.record().unwrap();
        assert!(ctx.record().is_err());
        let unplanned = run(ctx, &|_| SyncedMemory::new(ctx, 256).unwrap());
        let plan = DevicePlan::from_recording(ctx, &recording.finish(), &Options::new()).unwrap();
        assert_eq!((plan.problem().buffers().len(), plan.bytes()), (6, 2048));
        let arena = plan.allocate().unwrap();
        assert_eq!(
            [run(ctx, &|buffer| arena.lease(buffer, 256).unwrap()), unplanned],
            [[243; 256]; 2]
        );
    });
}

#[test]
fn a_dry_run_says_whether_it_fits_and_allocates_nothing() {
    for_each_backend(&[("memory_limit", "4MiB")], |ctx| {
        let [fitting, over] =
            [4, 5].map(|size| plan(ctx, vec![Buffer::new("x", 0..1, size * MIB)]).unwrap());
        assert_eq!(
            (fitting.fits(), over.fits(), ctx.stats().reserved_bytes),
            (Some(true), Some(false), 0)
        );
        assert!(matches!(over.allocate(), Err(Error::OutOfMemory { .. })));
        fitting.allocate().unwrap();
    });
}

/// The host, with buffers of at most 16 MiB.
struct Capped(Box<dyn Device>);

impl Device for Capped {
    fn describe(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new("capped", "capped", polydev::DeviceKind::Software);
        info.limits.max_buffer_bytes = 16 << 20;
        info
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        assert!(bytes <= 16 << 20);
        self.0.allocate(bytes)
    }

    unsafe fn transfer(&self, queue: Queue<'_>, transfer: Transfer<'_>) -> DeviceResult<()> {
        // SAFETY: the contracts are the same.
        unsafe { self.0.transfer(queue, transfer) }
    }

    fn wait(
        &self,
        queue: Queue<'_>,
        fence: &Handle,
        timeout: std::time::Duration,
    ) -> DeviceResult<bool> {
        self.0.wait(queue, fence, timeout)
    }
}

#[test]
fn a_small_largest_buffer_gives_several_arenas_and_never_splits_a_tensor() {
    let ctx =
        Context::new(Box::new(Capped(polydev::host::Host.open(0).unwrap())), &Default::default())
            .unwrap();
    let five =
        plan(&ctx, (0..5).map(|id| Buffer::new(id.to_string(), 0..1, 10 * MIB)).collect()).unwrap();
    assert_eq!(five.plan().arena_sizes(), [10 * MIB; 5]);
    let arena = five.allocate().unwrap();
    let _all_live = [0, 1, 2, 3, 4].map(|buffer| arena.lease::<u8>(buffer, 10 << 20).unwrap());
    let error = plan(&ctx, vec![Buffer::new("big", 0..1, 17 * MIB)]).unwrap_err();
    assert!(
        matches!(error, Error::TooLarge { requested: 17_825_792, largest: 16_777_216, .. }),
        "{error}"
    );
}
