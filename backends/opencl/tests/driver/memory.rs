use std::slice;

use polydev_core::Capability;
use polydev_core::vendor::{Arg, DeviceErrorKind, Direction};

use crate::rig::{Rig, region, skip};

#[test]
fn copies_and_fills_change_only_the_named_bytes() {
    let Some(rig) = Rig::open() else { return };
    let size = 4 * rig.alignment();
    let mut model: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
    let memory = rig.holding(&model);
    // The ends share an aligned block, lie in neighbouring blocks, and lie far apart.
    for (from, to) in [(1, 20), (size / 4 + 30, size / 4 - 3), (3, size - 7)] {
        let (target, source) = (region(&memory, to..to + 7), region(&memory, from..from + 7));
        unsafe { rig.copy(None, target, source) }.unwrap();
        model.copy_within(from..from + 7, to);
    }
    let filled = size / 2 + 4..size / 2 + 12;
    unsafe { rig.fill(None, region(&memory, filled.clone()), [1, 2, 3, 4]) }.unwrap();
    model[filled].copy_from_slice(&[1, 2, 3, 4, 1, 2, 3, 4]);
    assert_eq!(rig.read(&memory, 0..size), model);
    assert_eq!(rig.read(&memory, size - 9..size - 2), model[size - 9..size - 2]);
}

#[test]
fn pinned_memory_is_either_end_of_a_transfer() {
    let Some(rig) = Rig::open() else { return };
    let pinned = rig.allocate_pinned(200).unwrap();
    let memory = rig.holding(&[5; 100]);
    rig.move_bytes(Direction::Download, region(&memory, 0..100), pinned.address());
    let host = unsafe { slice::from_raw_parts_mut(pinned.address().as_ptr(), 100) };
    assert_eq!(host, [5; 100]);
    host.fill(6);
    rig.move_bytes(Direction::Upload, region(&memory, 0..100), pinned.address());
    assert_eq!(rig.read(&memory, 0..100), [6; 100]);
}

#[test]
fn unified_memory_is_the_same_bytes_to_host_kernels_and_commands() {
    let Some(rig) = Rig::open() else { return };
    if !rig.describe().capabilities.has(Capability::UnifiedMemory) {
        assert_eq!(rig.allocate_unified(8).unwrap_err().kind, DeviceErrorKind::Unsupported);
        return skip("the device has no unified memory");
    }
    let at = rig.alignment();
    let unified = rig.allocate_unified(at + 8).unwrap();
    let plain = rig.holding(&[9; 8]);
    unsafe { unified.address().write_bytes(1, at + 8) };
    let kernel =
        rig.kernel("kernel void k(global uchar *x) { x[get_global_id(0)] += 1; }").unwrap();
    for part in [region(unified.handle(), at..at + 4), region(&plain, 0..4)].repeat(2) {
        rig.run(&kernel, &[Arg::Write(part)], 4).unwrap();
    }
    rig.run(&kernel, &[Arg::Write(region(unified.handle(), 0..1))], 1).unwrap();
    unsafe { rig.fill(None, region(unified.handle(), at + 4..at + 8), [7; 4]) }.unwrap();
    rig.finish(None);
    let host = unsafe { slice::from_raw_parts(unified.address().as_ptr(), at + 8) };
    assert_eq!((host[0], &host[at - 1..]), (2, &[1, 3, 3, 3, 3, 7, 7, 7, 7][..]));
    assert_eq!(rig.read(unified.handle(), 0..at + 8), host);
    assert_eq!(rig.read(&plain, 3..5), [11, 9]);
}
