//! The exact figures of `docs/performance.md` for the pool, on the recorded workloads.
//!
//! The buffers are never touched, so this takes little time and little real memory.

use polydev::planner::csv::Table;
use polydev::{Context, DeviceBuffer};
use polydev_test_support::{for_each_backend, open};

/// Each workload, with peak reserved over peak live bytes under a model of PyTorch's caching policy.
const WORKLOADS: [(&str, f64); 6] = [
    ("bert_base_infer_b4_s128", 2.545),
    ("bert_base_serve_30", 2.152),
    ("gpt2_decode_48", 1.331),
    ("gpt2_train_b2_s256", 1.465),
    ("resnet18_infer_b8", 1.143),
    ("resnet50_train_b8", 1.228),
];

/// Runs a workload once, and returns how many allocations it took from the driver.
fn replay(context: &Context, table: &Table) -> u64 {
    let buffers = table.problem().buffers();
    let mut steps: Vec<_> = (buffers.iter().enumerate())
        .flat_map(|(at, it)| [(it.lifetime.start, Some(it.size), at), (it.lifetime.end, None, at)])
        .collect();
    steps.sort_unstable();
    let mut live: Vec<_> = buffers.iter().map(|_| None).collect();
    let before = context.stats().driver_allocations;
    for (_, size, at) in steps {
        live[at] = size.map(|size| DeviceBuffer::new(context, size as usize).unwrap());
    }
    context.stats().driver_allocations - before
}

fn workload(name: &str) -> Table {
    Table::open(format!("{}/benches/workloads/{name}.csv", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn check_the_pool_on(backend: &str) {
    let mut product = 1.0;
    for (name, pytorch) in WORKLOADS {
        let Some(context) = open(backend, &[("disable", "unified-memory")]) else { return };
        let table = workload(name);
        let allocations = [(); 4].map(|()| replay(&context, &table));
        let stats = context.stats();
        assert_eq!(stats.peak_live_bytes, table.problem().lower_bound(), "{name}");
        let ratio = stats.peak_reserved_bytes as f64 / stats.peak_live_bytes as f64;
        println!("{backend}, {name}: {ratio:.3}, with {allocations:?} driver allocations");
        assert!(ratio <= pytorch && allocations[3] == 0, "{name}");
        product *= ratio;
    }
    let mean = product.powf(1.0 / WORKLOADS.len() as f64);
    println!("{backend}, geometric mean: {mean:.3}");
    assert!(mean <= 1.30);
}

#[test]
fn the_pool_stays_small_and_settles_on_opencl() {
    check_the_pool_on("opencl");
}

#[test]
fn the_pool_stays_small_and_settles_on_wgpu() {
    check_the_pool_on("wgpu");
}

#[test]
fn the_pool_stays_small_and_settles_on_cuda() {
    check_the_pool_on("cuda");
}

#[test]
fn each_workload_runs_under_a_limit_of_105_percent_of_its_peak() {
    for (name, _) in WORKLOADS {
        let table = workload(name);
        let limit = table.problem().lower_bound() * 105 / 100;
        for_each_backend(&[("memory_limit", &limit.to_string())], |context| {
            let allocations = [(); 2].map(|()| replay(context, &table));
            let (buffers, stats) = (table.problem().buffers().len(), context.stats());
            println!("{name}: {allocations:?} driver allocations for {buffers} buffers");
            assert!(stats.peak_reserved_bytes <= limit);
            assert_eq!([stats.bytes_copied, stats.bytes_downloaded, stats.spilled_bytes], [0; 3]);
        });
    }
}
