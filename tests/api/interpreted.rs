//! WGSL on the host: as the host backend's own way, and in another device's place.

use polydev::{Capability, Error, Kernel, SyncedMemory};
use polydev_test_support::{for_each_backend, open};

const ADD: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> unwritten: array<u32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += unwritten[0]; }";

fn add_one(ctx: &polydev::Context, kernel: &Kernel) -> polydev::Result<u32> {
    let (mut x, mut one) =
        (SyncedMemory::from_slice(ctx, &[5u32])?, SyncedMemory::from_slice(ctx, &[1u32])?);
    ctx.launch(kernel).read_write(&mut x).read_write(&mut one).run(1)?;
    Ok(x.to_vec()?[0])
}

#[test]
fn the_host_runs_wgsl_with_no_degradation_and_a_closure_wins() {
    let Some(ctx) = open("host", &[("on_unsupported", "deny")]) else { return };
    let kernel = Kernel::new("add").wgsl(ADD);
    assert_eq!(add_one(&ctx, &kernel).unwrap(), 6);
    let with_closure = kernel.host(|call| call.write::<u32>(0).map(|x| x[0] = 99));
    assert_eq!(add_one(&ctx, &with_closure).unwrap(), 99);
    assert_eq!((ctx.stats().launches, ctx.stats().fallback_launches), (2, 0));
}

#[test]
fn a_fallback_is_recorded_or_denied_and_makes_nothing_stale_that_it_only_reads() {
    let kernel = Kernel::new("add").wgsl(ADD);
    for_each_backend(&[("disable", "kernels,unified-memory")], |ctx| {
        let (mut x, mut one) = (
            SyncedMemory::<u32>::new(ctx, 3).unwrap(),
            SyncedMemory::on_device(ctx, &[1u32]).unwrap(),
        );
        ctx.launch(&kernel).read_write(&mut x).read_write(&mut one).run(3).unwrap();
        assert_eq!((x.to_vec().unwrap(), one.head()), (vec![1; 3], polydev::Head::Synced));
        assert_eq!(ctx.degradations().last().unwrap().capability, "kernels");
        assert!(matches!(
            add_one(ctx, &kernel.clone().device_only()),
            Err(Error::Unsupported { .. })
        ));
    });
    for_each_backend(&[("disable", "kernels"), ("on_unsupported", "deny")], |ctx| {
        assert!(matches!(add_one(ctx, &kernel), Err(Error::Unsupported { .. })));
    });
}

#[test]
fn bytes_at_any_offset_and_of_any_length_keep_their_neighbours() {
    let kernel = Kernel::new("add").wgsl(ADD);
    for settings in [&[][..], &[("force_fallback", "*")]] {
        let Some(ctx) = open("host", settings) else { return };
        let mut bytes = SyncedMemory::from_slice(&ctx, &[1u8; 12]).unwrap();
        let step = SyncedMemory::from_slice(&ctx, &[0x0202_0202u32]).unwrap();
        ctx.launch(&kernel).read_write(bytes.slice_mut(1..7).unwrap()).read(&step).run(64).unwrap();
        assert_eq!(bytes.to_vec().unwrap(), [1, 3, 3, 3, 3, 3, 3, 1, 1, 1, 1, 1]);
    }
}

#[test]
fn every_workgroup_of_a_large_grid_runs_once() {
    let Some(ctx) = open("host", &[]) else { return };
    let kernel = Kernel::new("count").wgsl(
        "@group(0) @binding(0) var<storage, read_write> hits: array<u32>;
        @group(0) @binding(1) var<storage, read_write> total: atomic<u32>;
        @compute @workgroup_size(3, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
            hits[(id.z * 202 + id.y) * 303 + id.x] += 1;
            atomicAdd(&total, 1);
        }",
    );
    let len = 303 * 202 * 7;
    let (mut hits, mut total) =
        (SyncedMemory::<u32>::new(&ctx, len).unwrap(), SyncedMemory::<u32>::new(&ctx, 1).unwrap());
    ctx.launch(&kernel).read_write(&mut hits).read_write(&mut total).run([301, 201, 7]).unwrap();
    assert!(
        hits.host().unwrap().iter().all(|&it| it == 1) && total.to_vec().unwrap() == [len as u32]
    );
}

#[test]
fn a_loop_that_never_ends_is_stopped_by_the_timeout() {
    let Some(ctx) = open("host", &[("timeout", "50ms")]) else { return };
    let kernel = Kernel::new("spin").wgsl("@compute @workgroup_size(1) fn main() { loop {} }");
    let error = ctx.launch(&kernel).run(1000).unwrap_err().to_string();
    assert!(error.contains("`spin`") && error.contains("timeout"), "{error}");
}

#[test]
fn autocompare_holds_a_native_version_to_the_wgsl() {
    let Some(ctx) = open("opencl", &[("autocompare", "*")]) else { return };
    let wrong = "kernel void add(global uint *x, global uint *one) { x[0] += 3 * one[0]; }";
    // SAFETY: it touches one element of each argument.
    add_one(&ctx, &unsafe { Kernel::new("add").wgsl(ADD).opencl_c(wrong) }).unwrap();
    assert_eq!((ctx.comparisons()[0].device_value, ctx.comparisons()[0].host_value), (8.0, 6.0));
}

#[test]
fn subgroups_run_on_the_host_where_the_device_lacks_them() {
    let kernel = Kernel::new("sum").wgsl(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(4) fn main() { x[0] = subgroupAdd(7u); }",
    );
    for settings in [&[][..], &[("disable", "subgroups")]] {
        for_each_backend(settings, |ctx| {
            let mut x = SyncedMemory::<u32>::new(ctx, 1).unwrap();
            ctx.launch(&kernel).write(&mut x).run(4).unwrap();
            assert_eq!(x.to_vec().unwrap(), [28]);
            let is_recorded = ctx.degradations().iter().any(|it| it.capability == "subgroups");
            assert_eq!(is_recorded, !ctx.capabilities().has(Capability::Subgroups));
            assert_eq!(ctx.stats().fallback_launches, u64::from(is_recorded));
        });
    }
}
