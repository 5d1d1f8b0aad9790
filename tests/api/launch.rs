//! Kernels: native versions, argument checks, fallback and autocompare.

use polydev::{Capability, Error, Kernel, SyncedMemory};
use polydev_test_support::{for_each_backend, open, warnings};

use crate::kernels::{TRIPLE, add, triple};

#[test]
fn a_version_in_the_devices_own_language_wins_and_runs_exactly_the_grid() {
    let opencl = "kernel void mark(global uint* x, uint width) {
        x[get_global_id(1) * width + get_global_id(0)] += 2;
    }";
    let wgsl = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<uniform> width: u32;
        @compute @workgroup_size(1) fn mark(@builtin(global_invocation_id) id: vec3u) {
            x[id.y * width + id.x] += 3u;
        }";
    let kernel = Kernel::new("mark").wgsl(wgsl).host(|call| {
        call.write::<u32>(0)?[..call.grid().iter().product()].fill(4);
        Ok(())
    });
    // SAFETY: the grid below is within the memory.
    let kernel = unsafe { kernel.cuda_c(include_str!("mark.cu")).opencl_c(opencl) };
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::<u32>::new(ctx, 1000).unwrap();
        ctx.launch(&kernel).read_write(&mut x).scalar(263u32).run([263, 3]).unwrap();
        let mark = 1 + ["cuda", "opencl", "wgpu", "host"]
            .iter()
            .position(|it| *it == ctx.info().backend)
            .unwrap();
        assert_eq!(x.to_vec().unwrap(), [vec![mark as u32; 789], vec![0; 211]].concat());
    });
}

#[test]
fn a_kernel_that_does_not_compile_gives_the_compilers_message() {
    let wgsl =
        Kernel::new("bad").wgsl("@compute @workgroup_size(1)\nfn main() { let a = no_such_name; }");
    let cuda = "extern \"C\" __global__ void bad() { no_such_name(); }";
    // SAFETY: neither compiles.
    let native = unsafe {
        Kernel::new("bad").cuda_c(cuda).opencl_c("kernel void bad() { no_such_name = 1; }")
    };
    for_each_backend(&[], |ctx| {
        let takes_c = ["cuda", "opencl"].contains(&ctx.info().backend.as_str());
        for kernel in [&wgsl, &native].into_iter().take(1 + usize::from(takes_c)) {
            let error = ctx.launch(kernel).run(1).unwrap_err();
            assert!(
                matches!(&error, Error::Compile { message, .. } if message.contains("no_such_name")),
                "{error}"
            );
        }
    });
}

#[test]
fn wrong_arguments_are_named_and_nothing_changes() {
    for_each_backend(&[], |ctx| {
        let (add, triple) = (add(), triple());
        let [mut x, mut y] =
            [[1u32; 4]; 2].map(|values| SyncedMemory::from_slice(ctx, &values).unwrap());
        let errors = [
            (ctx.launch(&add).write(&mut x).run(4), "takes 2 arguments (x, amount)"),
            (ctx.launch(&add).read(&x).scalar(1u32).run(4), "argument 0 (`x`) is written"),
            (ctx.launch(&add).write(&mut x).scalar(1u8).run(4), "has 1 bytes"),
            (ctx.launch(&add).write(&mut x).scalar(1f32).run(4), "another kind of number"),
            (ctx.launch(&add).write(&mut x).scalar(1u64).run(4), "another kind of number"),
            (ctx.launch(&add).scalar(1u32).scalar(1u32).run(4), "is a scalar"),
            (ctx.launch(&triple).write(&mut x).write(&mut y).run(4), "is only read"),
            (
                ctx.launch(&triple).read(x.slice(..0).unwrap()).write(&mut y).run(4),
                "needs at least 4",
            ),
        ];
        for (error, complaint) in errors {
            assert!(
                matches!(&error, Err(Error::InvalidArgument(it)) if it.contains(complaint)),
                "{error:?}"
            );
        }
        ctx.launch(&add).write(&mut x).scalar(1u32).run(0).unwrap();
        assert_eq!([x.to_vec().unwrap(), y.to_vec().unwrap()], [[1; 4]; 2]);
    });
}

#[test]
fn a_type_that_rust_inferred_wrongly_is_refused_and_not_reinterpreted() {
    let kernel = |uniform| {
        Kernel::new("second").wgsl(format!(
            "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
             @group(0) @binding(1) var<uniform> u: {uniform};
             @compute @workgroup_size(1) fn main() {{ x[0] = f32(u.y); }}"
        ))
    };
    let (floats, integers, add) = (kernel("vec2f"), kernel("vec2u"), add());
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::<f32>::new(ctx, 2).unwrap();
        let mut doubles = SyncedMemory::from_slice(ctx, &[1.0, 2.0]).unwrap();
        let errors = [
            (ctx.launch(&floats).write(&mut x).scalar([0.5, 0.25]).run(1), "holds `f64`"),
            (ctx.launch(&floats).write(&mut x).scalar([1, 2]).run(1), "holds `i32`"),
            (ctx.launch(&integers).write(&mut x).scalar([3usize, 4]).run(1), "holds `u64`"),
            (ctx.launch(&add).write(&mut x).scalar(3usize).run(1), "holds `u64`"),
            (ctx.launch(&floats).write(&mut doubles).scalar([0f32; 2]).run(1), "(`x`) holds `f64`"),
        ];
        for (error, complaint) in errors {
            assert!(
                error.as_ref().is_err_and(|it| it.to_string().contains(complaint)),
                "{error:?}"
            );
        }
        if ctx.info().backend != "host" {
            ctx.launch(&integers).write(&mut x).scalar([0u16, 0, 1, 1]).run(1).unwrap();
            assert_eq!(x.to_vec().unwrap(), [65537.0, 0.0]);
        }
    });
}

#[test]
fn the_shaders_access_decides_what_becomes_stale() {
    for_each_backend(&[], |ctx| {
        let [mut x, mut y] =
            [[2u32; 4]; 2].map(|values| SyncedMemory::from_slice(ctx, &values).unwrap());
        ctx.launch(&triple()).read_write(&mut x).write(&mut y).run(4).unwrap();
        assert_eq!((x.head(), y.to_vec().unwrap()), (polydev::Head::Synced, vec![6; 4]));
    });
}

#[test]
fn scalars_and_memory_serve_for_either_kind_of_binding() {
    let large = Kernel::new("large").wgsl(
        "@group(0) @binding(0) var<uniform> table: array<vec4u, 64>;
         @group(1) @binding(3) var<storage, read_write> y: array<u32>;
         @compute @workgroup_size(1) fn main() { y[0] = table[63].w; }",
    );
    for_each_backend(&[], |ctx| {
        let [mut x, amount] =
            [5u32, 2].map(|value| SyncedMemory::from_slice(ctx, &[value]).unwrap());
        ctx.launch(&add()).read_write(&mut x).read(&amount).run(1).unwrap();
        assert_eq!(x.to_vec().unwrap(), [7]);
        ctx.launch(&triple()).scalar([4u32]).write(&mut x).run(1).unwrap();
        assert_eq!(x.to_vec().unwrap(), [12]);
        if ctx.info().backend != "host" {
            let table: [u32; 256] = std::array::from_fn(|at| at as u32);
            ctx.launch(&large).scalar(table).write(&mut x).run(1).unwrap();
            assert_eq!(x.to_vec().unwrap(), [255]);
        }
    });
}

#[test]
fn aliased_arguments_work() {
    for settings in [&[][..], &[("force_fallback", "*")]] {
        for_each_backend(settings, |ctx| {
            let x = SyncedMemory::from_slice(ctx, &[1u32, 2, 3]).unwrap();
            // SAFETY: both views are arguments of one launch.
            let output = unsafe { x.slice_mut_unchecked(..) }.unwrap();
            ctx.launch(&triple()).read(&x).write(output).run(3).unwrap();
            assert_eq!(x.to_vec().unwrap(), [3, 6, 9]);
        });
    }
}

#[test]
fn a_grid_above_the_devices_limit_still_runs() {
    let kernel = Kernel::new("tall").wgsl(
        "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
         @compute @workgroup_size(1)
         fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) all: vec3u) {
             y[id.y] = all.y - id.y;
         }",
    );
    for ctx in ["cuda", "opencl", "wgpu"].into_iter().filter_map(|backend| open(backend, &[])) {
        let mut y = SyncedMemory::<u32>::new(&ctx, 70_000).unwrap();
        ctx.launch(&kernel).write(&mut y).run([1, 70_000]).unwrap();
        assert!(y.host().unwrap().iter().copied().eq((1..=70_000).rev()), "{ctx:?}");
    }
}

#[test]
fn a_kernel_is_compiled_once_for_each_source() {
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::<u32>::new(ctx, 4).unwrap();
        let mut calls_of_a_launch = || {
            let before = ctx.stats().driver_calls;
            ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(4).unwrap();
            ctx.stats().driver_calls - before
        };
        calls_of_a_launch();
        assert_eq!(calls_of_a_launch(), 1);
    });
}

#[test]
fn a_kernel_with_no_version_for_the_device_runs_on_the_host_or_says_what_is_missing() {
    let host_only = Kernel::new("ones").host(|call| {
        call.write::<u32>(0)?.iter_mut().for_each(|x| *x += 1);
        Ok(())
    });
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::<u32>::new(ctx, 4).unwrap();
        ctx.launch(&add()).read_write(&mut x).scalar(5u32).run(4).unwrap();
        ctx.launch(&host_only).read_write(&mut x).run(4).unwrap();
        assert_eq!(x.to_vec().unwrap(), [6; 4]);
        assert_eq!(ctx.degradations().len(), usize::from(ctx.info().backend != "host"));
        let error = ctx.launch(&Kernel::new("nothing")).run(1).unwrap_err();
        assert!(
            matches!(error, Error::Unsupported { .. })
                && error.to_string().contains("host version")
        );
    });
}

#[test]
fn a_shader_that_needs_f64_falls_back_without_it() {
    let source = "enable wgpu_f64;
        @group(0) @binding(0) var<storage, read_write> x: array<f64>;
        @compute @workgroup_size(1) fn main() { x[0] *= 2.0lf; }";
    let kernel = Kernel::new("twice").wgsl(source).host(|call| {
        call.write::<f64>(0)?[0] *= 2.0;
        Ok(())
    });
    for settings in [&[][..], &[("disable", "f64")]] {
        for_each_backend(settings, |ctx| {
            let mut x = SyncedMemory::from_slice(ctx, &[0.1f64]).unwrap();
            ctx.launch(&kernel).read_write(&mut x).run(1).unwrap();
            assert_eq!(x.to_vec().unwrap(), [0.2]);
            let fell_back = ctx.degradations().iter().any(|it| it.capability == "f64");
            assert_eq!(fell_back, !ctx.capabilities().has(Capability::F64));
        });
    }
}

#[test]
fn a_valid_shader_that_cannot_be_translated_falls_back_or_is_refused_by_name() {
    let Some(ctx) = open("opencl", &[]) else { return };
    let kernel = Kernel::new("sum").wgsl(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
         @compute @workgroup_size(1) fn main() { x[0] = 7; textureBarrier(); }",
    );
    let mut x = SyncedMemory::<u32>::new(&ctx, 1).unwrap();
    let error = ctx.launch(&kernel).write(&mut x).run(1).unwrap_err();
    assert!(
        matches!(&error, Error::Compile { message, .. } if message.contains("textureBarrier")),
        "{error}"
    );
    let kernel = kernel.host(|call| call.write::<u32>(0).map(|x| x[0] = 7));
    ctx.launch(&kernel).write(&mut x).run(1).unwrap();
    assert_eq!((x.to_vec().unwrap(), ctx.stats().fallback_launches), (vec![7], 1));
}

#[test]
fn an_argument_above_the_binding_limit_falls_back() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    let limit = ctx.info().limits.max_binding_bytes;
    if limit > 1 << 30 {
        return polydev_test_support::skip("a small binding limit", "this adapter's is over 1 GiB");
    }
    let kernel = Kernel::new("last").wgsl(TRIPLE).host(|call| {
        call.write::<u32>(1)?[0] = call.read::<u32>(0)?.len() as u32;
        Ok(())
    });
    let [x, mut y] = [limit / 4 + 1, 1].map(|len| SyncedMemory::<u32>::new(&ctx, len).unwrap());
    ctx.launch(&kernel).read(&x).write(&mut y).run(1).unwrap();
    assert_eq!(y.to_vec().unwrap(), [x.len() as u32]);
    assert!(ctx.degradations()[0].reason.contains("binding limit"));
}

#[test]
fn a_uniform_above_the_devices_limit_falls_back() {
    let kernel = Kernel::new("last")
        .wgsl(
            "@group(0) @binding(0) var<uniform> table: array<vec4u, 5000>;
             @group(0) @binding(1) var<storage, read_write> y: u32;
             @compute @workgroup_size(1) fn main() { y = table[4999].w; }",
        )
        .host(|call| {
            call.write::<u32>(1)?[0] = call.read::<u32>(0)?[19_999];
            Ok(())
        });
    for_each_backend(&[], |ctx| {
        let table = SyncedMemory::from_vec(ctx, (0..20_000u32).collect()).unwrap();
        let mut y = SyncedMemory::<u32>::new(ctx, 1).unwrap();
        ctx.launch(&kernel).read(&table).write(&mut y).run(1).unwrap();
        assert_eq!(y.to_vec().unwrap(), [19_999]);
    });
}

#[test]
fn fallback_is_forced_by_pattern_even_under_deny() {
    for_each_backend(&[("force_fallback", "none, tr?p*"), ("on_unsupported", "deny")], |ctx| {
        let [mut x, mut y] = [4; 2].map(|len| SyncedMemory::<u32>::new(ctx, len).unwrap());
        ctx.launch(&add()).read_write(&mut x).scalar(2u32).run(4).unwrap();
        ctx.launch(&triple()).read(&x).write(&mut y).run(4).unwrap();
        assert_eq!(y.to_vec().unwrap(), [6; 4]);
        assert_eq!((ctx.stats().launches, ctx.stats().fallback_launches), (1, 1));
    });
}

#[test]
fn a_host_kernel_that_misuses_its_arguments_or_panics_is_an_error() {
    let Some(ctx) = open("host", &[("disable", "unified-memory")]) else { return };
    let mut x = SyncedMemory::from_slice(&ctx, &[1u8; 3]).unwrap();
    let kernels = [
        (Kernel::new("k").host(|call| call.read::<u8>(1).map(drop)), "no argument 1"),
        (Kernel::new("k").host(|call| call.write::<u32>(0).map(drop)), "`[u32]`"),
        (
            Kernel::new("k").host(|call| call.read::<u8>(0).and(call.write::<u8>(0)).map(drop)),
            "already borrowed",
        ),
        (Kernel::new("k").host(|_| panic!("on purpose")), "on purpose"),
    ];
    for (kernel, complaint) in kernels {
        let error = ctx.launch(&kernel).write(&mut x).run(1).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
        assert_eq!(x.to_vec().unwrap(), [1; 3]);
    }
}

#[test]
fn autocompare_finds_the_one_wrong_kernel_and_its_worst_element() {
    let wrong = Kernel::new("wrong").wgsl(TRIPLE).host(|call| {
        let (x, y) = (call.read::<u32>(0)?, call.write::<u32>(1)?);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = 3 * x);
        (y[2], y[5]) = (y[2] + 1, y[5] + 10);
        Ok(())
    });
    for ctx in ["cuda", "opencl", "wgpu"]
        .into_iter()
        .filter_map(|it| open(it, &[("autocompare", "wr*,TRIPLE")]))
    {
        let [mut x, mut y] = [8; 2].map(|len| SyncedMemory::<u32>::new(&ctx, len).unwrap());
        let logged = warnings(|| {
            ctx.launch(&add()).read_write(&mut x).scalar(2u32).run(8).unwrap();
            for kernel in [&triple(), &wrong, &wrong] {
                ctx.launch(kernel).read(&x).write(&mut y).run(8).unwrap();
            }
        });
        let [right, found] = &ctx.comparisons()[..] else { panic!("{:?}", ctx.comparisons()) };
        assert_eq!((right.kernel.as_str(), right.difference), ("triple", 0.0));
        assert_eq!((found.launches, found.argument, found.index), (2, 1, 5));
        assert_eq!((found.difference, found.device_value, found.host_value), (10.0, 6.0, 16.0));
        assert_eq!((logged.len(), y.to_vec().unwrap()), (1, vec![6; 8]));
    }
}

#[test]
fn autocompare_sees_the_bytes_after_the_last_whole_word() {
    let idle = add().host(|_| Ok(()));
    for ctx in ["cuda", "opencl", "wgpu"].iter().filter_map(|it| open(it, &[("autocompare", "*")]))
    {
        let mut x = SyncedMemory::<u8>::new(&ctx, 1).unwrap();
        ctx.launch(&idle).read_write(&mut x).scalar(2u32).run(1).unwrap();
        assert_eq!(ctx.comparisons()[0].difference, 2.0);
    }
}

#[test]
fn a_version_may_write_an_argument_that_the_shader_only_reads() {
    let kernel = Kernel::new("k")
        .wgsl(
            "@group(0) @binding(0) var<storage, read_write> y: u32;
             @group(0) @binding(1) var<storage, read_write> scratch: array<u32>;
             @compute @workgroup_size(1) fn main() { y = arrayLength(&scratch); }",
        )
        .host(|call| call.write::<u32>(1).map(|scratch| scratch[0] = 7));
    // SAFETY: both write the one element of the second argument.
    let kernel = unsafe {
        kernel
            .opencl_c("kernel void k(global uint* y, global uint* scratch) { *scratch = 7; }")
            .cuda_c(
                r#"extern "C" __global__ void k(unsigned* y, unsigned* scratch) { *scratch = 7; }"#,
            )
    };
    for forced in ["", "k"] {
        for_each_backend(&[("force_fallback", forced)], |ctx| {
            let [mut y, mut scratch] =
                [0, 1u32].map(|it| SyncedMemory::from_slice(ctx, &[it]).unwrap());
            ctx.launch(&kernel).read_write(&mut y).read_write(&mut scratch).run(1).unwrap();
            let is_shader = ctx.info().backend == "wgpu" && forced.is_empty();
            assert_eq!(scratch.to_vec().unwrap(), [if is_shader { 1 } else { 7 }]);
        });
    }
}

#[test]
fn a_host_version_that_fails_leaves_old_or_new_values_and_no_older_ones() {
    let kernel = Kernel::new("half").host(|call| {
        call.write::<u32>(0)?[0] = 9;
        Err(Error::InvalidArgument("on purpose".into()))
    });
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::from_slice(ctx, &[1u32; 2]).unwrap();
        ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(2).unwrap();
        ctx.launch(&kernel).write(&mut x).run(2).unwrap_err();
        assert!(matches!(x.to_vec().unwrap()[..], [2 | 9, 2]), "{:?}", x.to_vec());
    });
}
