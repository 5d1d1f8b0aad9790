//! Workgroup memory, and barriers in every kind of place.

use super::numbers;
use crate::case::{Case, exactly};

pub(super) fn cases() -> Vec<Case> {
    vec![zeroed_memory(), uniform_load(), storage_barrier(), early_return(), uneven_loop()]
}

/// Each workgroup dirties the memory that the next one may be given.
fn zeroed_memory() -> Case {
    let source = "
        struct Cell { flag: bool, count: atomic<u32>, points: array<vec3u, 3> }
        var<workgroup> cells: array<array<Cell, 5>, 3>;
        var<workgroup> single: u32;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(5, 3) fn main(
            @builtin(local_invocation_id) at: vec3u,
            @builtin(global_invocation_id) id: vec3u,
        ) {
            let cell = &cells[at.y][at.x];
            var found = single + u32(cell.flag) + atomicAdd(&cell.count, 1);
            for (var k = 0; k < 3; k++) { found += dot(cell.points[k], vec3(1)); cell.points[k] = vec3(1); }
            cell.flag = true;
            workgroupBarrier();
            if all(at == vec3(0)) { single = 1; }
            out[id.y * 40 + id.x] = found + 1;
        }";
    Case::new("zeroed_memory", source, 1).grid([40, 3, 1]).output(exactly(&[1_u32; 120]))
}

fn uniform_load() -> Case {
    let source = "
        var<workgroup> turns: u32;
        var<workgroup> ring: array<u32, 8>;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        fn rotate(i: u32) {
            let next = ring[(i + 1) % 8];
            workgroupBarrier();
            ring[i] = next;
            workgroupBarrier();
        }
        @compute @workgroup_size(8)
        fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) group: vec3u) {
            ring[i] = i;
            if i == 5 { turns = group.x; }
            let count = workgroupUniformLoad(&turns);
            if count == 2 { return; }
            for (var turn = 0u; turn < count; turn++) { rotate(i); }
            out[group.x * 8 + i] = ring[i];
        }";
    let expected: Vec<u32> =
        (0..32).map(|n| if n / 8 == 2 { 9 } else { (n + n / 8) % 8 }).collect();
    Case::new("uniform_load", source, 32).update(&[9_u32; 32], exactly(&expected)).in_range()
}

fn storage_barrier() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {
            let opposite = x[15 - i];
            storageBarrier();
            x[i] = opposite;
        }";
    let x = numbers(16, 1000);
    let reversed: Vec<_> = x.iter().rev().copied().collect();
    Case::new("storage_barrier", source, 16).update(&x, exactly(&reversed)).in_range()
}

/// WGSL forbids this, but naga accepts it and people write it.
fn early_return() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        var<workgroup> staged: array<u32, 16>;
        fn neighbour(i: u32) -> u32 { workgroupBarrier(); return staged[i ^ 1]; }
        @compute @workgroup_size(16)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32) {
            if id.x >= arrayLength(&x) { return; }
            staged[i] = x[id.x];
            x[id.x] = neighbour(i);
        }";
    let x = numbers(21, 1000);
    let swapped: Vec<_> = (0..21).map(|i| x.get(i ^ 1).copied().unwrap_or(0)).collect();
    Case::new("early_return", source, 32).update(&x, exactly(&swapped))
}

/// The invocations leave the loop one by one, and those that stay still see each other's writes.
fn uneven_loop() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        var<workgroup> present: atomic<u32>;
        @compute @workgroup_size(6) fn main(@builtin(local_invocation_index) i: u32) {
            for (var turn = 0u; turn <= i; turn++) {
                atomicAdd(&present, 1);
                workgroupBarrier();
                out[i] = atomicLoad(&present);
                workgroupBarrier();
            }
        }";
    Case::new("uneven_loop", source, 6)
        .output(exactly(&[6_u32, 11, 15, 18, 20, 21]))
        .only_translated()
}
