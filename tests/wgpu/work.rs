//! Work that meets one of wgpu's restrictions.

use polydev::{DeviceBuffer, Kernel, SyncedMemory};
use polydev_test_support::{open, skip};

#[test]
fn an_upload_does_not_overtake_an_earlier_copy() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    let [mut x, mut y, mut z] = [(); 3].map(|()| SyncedMemory::<u32>::new(&ctx, 100).unwrap());
    for (value, copy) in [(0xa, &mut y), (0xb, &mut z)] {
        x.host_overwrite().unwrap().fill(value);
        drop((x.device().unwrap(), copy.device().unwrap()));
        copy.copy_from(&x).unwrap();
    }
    assert_eq!(ctx.stats().device_copies, 2);
    assert_eq!((y.to_vec().unwrap(), z.to_vec().unwrap()), (vec![0xa; 100], vec![0xb; 100]));
}

#[test]
fn a_buffer_can_exceed_wgpus_default_limit_of_256_mib() {
    const BYTES: usize = 300 << 20;
    let Some(ctx) = open("wgpu", &[]) else { return };
    if ctx.info().limits.max_buffer_bytes < BYTES && !ctx.info().name.starts_with("llvmpipe") {
        return skip("300 MiB buffers", "the adapter's limit is lower");
    }
    let mut buffer = DeviceBuffer::new(&ctx, BYTES).unwrap();
    buffer.fill([1, 2, 3, 4]).unwrap();
    buffer.write(BYTES - 3, &[9, 9]).unwrap();
    let mut end = [0; 8];
    buffer.read(BYTES - 8, &mut end).unwrap();
    assert_eq!(end, [1, 2, 3, 4, 1, 9, 9, 4]);
}

#[test]
fn a_grid_above_65535_workgroups_runs_on_the_device_along_each_axis() {
    const GROUPS: usize = 2 * 65535 + 7;
    let Some(ctx) = open("wgpu", &[]) else { return };
    let kernel = Kernel::new("number").wgsl(
        "@group(0) @binding(0) var<storage, read_write> y: array<vec2u>;
         @compute @workgroup_size(1) fn main(
             @builtin(global_invocation_id) id: vec3u,
             @builtin(workgroup_id) group: vec3u,
             @builtin(num_workgroups) count: vec3u,
         ) { y[id.x + id.y + id.z] += vec2(group.x + group.y + group.z, count.x * count.y * count.z); }",
    );
    let expected: Vec<_> = (0..GROUPS as u32).flat_map(|group| [group, GROUPS as u32]).collect();
    for grid in [[GROUPS, 1, 1], [1, GROUPS, 1], [1, 1, GROUPS]] {
        let mut y = SyncedMemory::<u32>::new(&ctx, 2 * GROUPS).unwrap();
        ctx.launch(&kernel).read_write(&mut y).run(grid).unwrap();
        assert!(y.to_vec().unwrap() == expected, "{grid:?}");
    }
}
