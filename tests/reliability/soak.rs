//! The workload for many steps, to show that memory stays flat. `tests/README.md` has the command
//! for a long run.

use polydev_conformance::{Fault, Faults};
use polydev_test_support::Child;

use crate::rigs::Rig;
use crate::workload::Workload;

const SAMPLES: u64 = 20;
const STEPS_PER_ROUND: u64 = 200;
/// What the heap may grow by, however long the run is. The drivers' own tables vary this much.
const SLACK_BYTES: usize = 16 << 10;
/// What a context may cache for tensors of 48 kB in all. wgpu's staging takes most of it.
const MOST_CACHED_BYTES: u64 = 8 << 20;

/// What `malloc` has out, to Rust and to the driver. Unlike resident memory, it is exact.
fn heap_bytes() -> usize {
    // SAFETY: it takes nothing, and only reads the allocator's counts.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

/// How much the heap grew from the second quarter of the run to the last, if each round also leaks
/// `planted` bytes.
fn growth(backend: &str, planted: usize) -> Option<usize> {
    let steps = std::env::var("POLYDEV_SOAK_STEPS").map_or(20_000, |value| value.parse().unwrap());
    let (rig, faults) = (Rig::backend(backend)?, Faults::new());
    let contexts = [(); 2].map(|()| rig.open_with_driver(&faults));
    let mut workload = Workload::new(&contexts, 16);
    workload.trims = false;
    workload.open_streams().unwrap();
    let (mut seeds, mut samples) = (0.., Vec::with_capacity(SAMPLES as usize));
    for _ in 0..SAMPLES {
        for round in 0..steps / SAMPLES / STEPS_PER_ROUND {
            faults.inject_at(round * 7 % 50, Fault::Passing);
            for seed in seeds.by_ref().take(STEPS_PER_ROUND as usize) {
                workload.step(seed).or_else(|_| workload.step(seed)).unwrap();
            }
            std::hint::black_box(vec![1u8; planted].leak());
        }
        faults.clear();
        workload.verify().unwrap();
        workload.renew();
        for (context, _) in &contexts {
            let stats = context.stats();
            let cached = stats.reserved_bytes + stats.pinned_bytes + stats.staging_bytes;
            assert!(cached <= MOST_CACHED_BYTES, "{stats:?}");
            context.trim().unwrap();
        }
        samples.push(heap_bytes());
    }
    println!("{backend}: {steps} steps, {} faults, heap {samples:?}", faults.strikes());
    let least = |quarter: usize| samples.chunks(samples.len() / 4).nth(quarter)?.iter().min();
    Some(least(3)?.saturating_sub(*least(1)?))
}

/// A process whose `malloc` holds no freed blocks back, and with no validation layers, which grow.
fn child() -> Child {
    Child::new().env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0").env("WGPU_VALIDATION", "0")
}

fn assert_flat(backend: &str) {
    let output = child().run(|| {
        let grown = growth(backend, 0).unwrap_or(0);
        assert!(grown < SLACK_BYTES, "the heap grew by {grown} bytes");
    });
    output.inspect(|output| print!("{}", String::from_utf8_lossy(&output.stdout)));
}

#[test]
fn memory_stays_flat_on_host() {
    assert_flat("host");
}

#[test]
fn memory_stays_flat_on_pocl() {
    assert_flat("opencl");
}

#[test]
fn memory_stays_flat_on_wgpu() {
    assert_flat("wgpu");
}

#[test]
fn memory_stays_flat_on_cuda() {
    assert_flat("cuda");
}

#[test]
fn a_leak_of_two_bytes_a_step_is_caught() {
    child().run(|| {
        let grown = growth("host", 2 * STEPS_PER_ROUND as usize);
        assert!(grown.is_none_or(|grown| grown >= SLACK_BYTES), "{grown:?}");
    });
}
