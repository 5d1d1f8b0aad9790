//! Preparing kernels, and keeping them on disk.

use std::fs;
use std::path::{Path, PathBuf};

use polydev::{Context, Error, Kernel, Language, RunsOn, SyncedMemory};
use polydev_test_support::{for_each_backend, open};

fn constant(value: u32) -> Kernel {
    Kernel::new(format!("constant {value}"))
        .wgsl(
            "override VALUE: u32; @group(0) @binding(0) var<storage, read_write> x: u32;
            @compute @workgroup_size(1) fn main() { x = VALUE; }",
        )
        .constant("VALUE", value)
}

fn result(ctx: &Context, kernel: &Kernel) -> u32 {
    let mut x = SyncedMemory::new(ctx, 1).unwrap();
    ctx.launch(kernel).write(&mut x).run(1).unwrap();
    x.to_vec().unwrap()[0]
}

#[test]
fn prepared_kernels_are_not_compiled_again_and_a_bad_one_stops_no_other() {
    let mut kernels: Vec<_> = (0..5).map(constant).collect();
    kernels[2] = Kernel::new("bad").wgsl("fn");
    for_each_backend(&[], |ctx| {
        let mut outcomes = ctx.prepare_all(&kernels);
        assert!(
            matches!(outcomes.remove(2), Err(Error::Compile { kernel, .. }) if kernel == "bad")
        );
        let compilations = if ctx.info().backend == "host" { 0 } else { 4 };
        assert_eq!((ctx.stats().compilations, ctx.stats().launches), (compilations, 0));
        for (outcome, value) in outcomes.into_iter().zip([0, 1, 3, 4]) {
            let found = outcome.unwrap();
            assert_eq!(
                (found.kernel, found.runs_on, found.version),
                (format!("constant {value}"), RunsOn::Device, Language::WGSL)
            );
            assert_eq!(result(ctx, &kernels[value as usize]), value);
        }
        assert_eq!(ctx.stats().compilations, compilations);
    });
}

#[test]
fn prepare_says_why_a_kernel_would_fall_back_and_fails_where_a_launch_would() {
    for_each_backend(&[("disable", "kernels")], |ctx| {
        let found = ctx.prepare(&constant(1).host(|_| Ok(()))).unwrap();
        assert_eq!(
            found.to_string(),
            "kernel `constant 1` runs its host version on the host: it needs `kernels`, and it is disabled by config"
        );
        assert!(ctx.degradations().is_empty() && ctx.prepare(&constant(1).device_only()).is_err());
    });
    for_each_backend(&[("disable", "kernels"), ("on_unsupported", "deny")], |ctx| {
        assert!(matches!(ctx.prepare(&constant(1)), Err(Error::Unsupported { .. })));
    });
}

/// Runs `test` for each backend that keeps kernels, with an empty folder.
fn with_cache(test: impl Fn(&dyn Fn(&str, &[u32]) -> [u64; 2], &Path)) {
    for backend in ["opencl", "cuda"].into_iter().filter(|it| open(it, &[]).is_some()) {
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("a cache");
        // A new context runs the kernels, and gives its compilations and its hits.
        let run = |limit: &str, values: &[u32]| {
            let ctx =
                open(backend, &[("cache_dir", cache.to_str().unwrap()), ("cache_limit", limit)])
                    .unwrap();
            values.iter().for_each(|&value| assert_eq!(result(&ctx, &constant(value)), value));
            [ctx.stats().compilations, ctx.stats().cache_hits]
        };
        test(&run, &cache);
    }
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(cache.join("kernels")).unwrap().map(|it| it.unwrap().path());
    files.filter(|it| it.extension().is_some_and(|it| it == "kernel")).collect()
}

#[test]
fn contexts_share_a_cache_at_once_and_a_later_one_compiles_nothing() {
    for backend in ["opencl", "cuda"].into_iter().filter(|it| open(it, &[]).is_some()) {
        let folder = tempfile::tempdir().unwrap();
        let run = || {
            let ctx = open(backend, &[("cache_dir", folder.path().to_str().unwrap())]).unwrap();
            (1..=3).for_each(|value| assert_eq!(result(&ctx, &constant(value)), value));
            [ctx.stats().compilations, ctx.stats().cache_hits]
        };
        std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(run)).map(|it| it.join().unwrap()));
        assert_eq!((run(), entries(folder.path()).len()), ([0, 3], 3));
    }
}

#[test]
fn a_damaged_entry_is_compiled_again_and_replaced() {
    with_cache(|run, cache| {
        assert_eq!(run("", &[1, 2]), [2, 0]);
        let [first, second] = entries(cache).try_into().unwrap();
        let good = fs::read(&first).unwrap();
        let mut flipped = good.clone();
        flipped[good.len() - 9] ^= 1;
        for damaged in [&[][..], &good[..good.len() / 2], &flipped, &fs::read(&second).unwrap()] {
            fs::write(&first, damaged).unwrap();
            assert_eq!([run("", &[1, 2]), run("", &[1, 2])], [[1, 1], [0, 2]]);
        }
    });
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_time() {
    with_cache(|run, cache| {
        fs::write(cache, "a file, where a folder should be").unwrap();
        assert_eq!([run("", &[1]), run("", &[1])], [[1, 0]; 2]);
    });
}

#[test]
fn a_full_cache_drops_what_was_used_longest_ago_and_nothing_of_the_users() {
    with_cache(|run, cache| {
        run("", &[1, 2]);
        let size =
            |cache| entries(cache).iter().map(|it| it.metadata().unwrap().len()).sum::<u64>();
        let (limit, notes) = (size(cache) * 5 / 4, cache.join("kernels/notes.txt"));
        fs::write(&notes, vec![0; limit as usize]).unwrap();
        assert_eq!(run(&limit.to_string(), &[1, 3]), [1, 1]);
        assert!(size(cache) <= limit && notes.exists());
        assert_eq!(
            [run("", &[1, 3]), run("", &[2]), run("1", &[4]), run("1", &[4])],
            [[0, 2], [1, 0], [1, 0], [1, 0]]
        );
    });
}

#[test]
fn source_that_includes_a_file_sees_it_change() {
    let folder = tempfile::tempdir().unwrap();
    let header = folder.path().join("value.h");
    let opencl = format!("#include {header:?}\nkernel void k(global uint *x) {{ *x = VALUE; }}");
    // SAFETY: it writes one element.
    let kernel = unsafe { Kernel::new("k").opencl_c(opencl) };
    for value in [1, 2] {
        fs::write(&header, format!("#define VALUE {value}")).unwrap();
        let Some(ctx) = open("opencl", &[("cache_dir", folder.path().to_str().unwrap())]) else {
            return;
        };
        assert_eq!(result(&ctx, &kernel), value);
    }
}

#[test]
fn a_binary_runs_before_any_source_and_only_on_its_own_device() {
    let (opencl, cuda) = (
        "kernel void k(global uint *x) { *x = 7; }",
        r#"extern "C" __global__ void k(unsigned *x) { *x = 7; }"#,
    );
    for (backend, language) in [("opencl", Language::OPENCL_BINARY), ("cuda", Language::CUBIN)] {
        let folder = tempfile::tempdir().unwrap();
        let Some(ctx) = open(backend, &[("cache_dir", folder.path().to_str().unwrap())]) else {
            continue;
        };
        // SAFETY: both write one element.
        ctx.prepare(&unsafe { Kernel::new("k").opencl_c(opencl).cuda_c(cuda) }).unwrap();
        // An entry is a hash, and then what the driver made.
        let binary = fs::read(&entries(folder.path())[0]).unwrap().split_off(32);
        let source = "@group(0) @binding(0) var<storage, read_write> x: u32; @compute @workgroup_size(1) fn k() { x = 1; }";
        // SAFETY: as above.
        let kernel = unsafe { Kernel::new("k").wgsl(source).binary(language.clone(), binary) };
        for_each_backend(&[], |ctx| {
            let expected = if ctx.info().backend == backend {
                (7, language.clone())
            } else {
                (1, Language::WGSL)
            };
            assert_eq!((result(ctx, &kernel), ctx.prepare(&kernel).unwrap().version), expected);
        });
    }
}
