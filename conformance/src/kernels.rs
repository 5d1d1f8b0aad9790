//! The capabilities `kernels`, `f16`, `f64`, `int64` and `subgroups`. A kernel that falls back fails its check.

use polydev_core::{Capability, Context, Kernel, Language, SyncedMemory};

use crate::check::{Check, Checked, checks, ensure, require, same, skip};
use crate::programs::Setup;

pub(crate) const CHECKS: &[Check<Setup>] = checks![
    a_kernel_gets_its_memory_and_values,
    a_kernel_stays_within_the_parts_that_it_is_given,
    a_grid_has_three_axes,
    native_source_runs_exactly_its_grid,
    kernels_compute_in_f16,
    kernels_compute_in_f64,
    kernels_compute_in_int64,
    subgroups_have_a_reported_size_and_share_values,
];

/// `y = y * factor + x`.
pub(crate) fn multiply_add() -> Kernel {
    let wgsl = "
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @group(0) @binding(2) var<uniform> factor: u32;
        @compute @workgroup_size(32)
        fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x < arrayLength(&y) { y[id.x] = y[id.x] * factor + x[id.x]; }
        }";
    Kernel::new("multiply_add").wgsl(wgsl).host(|call| {
        let factor: u32 = call.scalar(2)?;
        for (y, &x) in call.write::<u32>(1)?.iter_mut().zip(call.read::<u32>(0)?) {
            *y = y.wrapping_mul(factor).wrapping_add(x);
        }
        Ok(())
    })
}

/// Runs `check` if the device has `capability` and takes one of `languages`.
fn on_device(
    setup: &Setup,
    capability: Capability,
    languages: &[Language],
    check: impl FnOnce(&Context) -> Checked,
) -> Checked {
    let context = setup.context()?;
    require(context.info(), Capability::Kernels)?;
    if let Some(missing) = &context.info().missing_compiler {
        return skip(missing);
    }
    require(context.info(), capability)?;
    if !languages.iter().any(|language| context.info().languages.contains(language)) {
        let names: Vec<_> = languages.iter().map(Language::name).collect();
        return skip(format!("the device takes none of: {}", names.join(", ")));
    }
    let before = context.stats().fallback_launches;
    check(&context)?;
    let reasons: Vec<_> = context.degradations().into_iter().map(|it| it.reason).collect();
    ensure!(context.stats().fallback_launches == before, "{}", reasons.join("; "));
    Ok(())
}

const SHADERS: &[Language] = &[Language::WGSL, Language::CUDA_C, Language::OPENCL_C];
const ANY: &[Language] = &[Language::WGSL, Language::CUDA_C, Language::OPENCL_C, Language::HOST];

fn a_kernel_gets_its_memory_and_values(setup: &Setup) -> Checked {
    on_device(setup, Capability::Kernels, ANY, |context| {
        let (kernel, numbers) = (multiply_add(), (0..1000).collect::<Vec<u32>>());
        let x = SyncedMemory::from_slice(context, &numbers)?;
        let mut y = SyncedMemory::from_slice(context, &numbers)?;
        // Both are queued before either runs, so each must have kept its own value.
        for factor in [2u32, 5] {
            context.launch(&kernel).read(&x).read_write(&mut y).scalar(factor).run(1000)?;
        }
        same("after two launches", &y.host()?, &Vec::from_iter(numbers.iter().map(|x| 16 * x)))
    })
}

fn a_kernel_stays_within_the_parts_that_it_is_given(setup: &Setup) -> Checked {
    on_device(setup, Capability::Kernels, ANY, |context| {
        let (kernel, mut expected) = (multiply_add(), (0..4096).collect::<Vec<u32>>());
        let mut memory = SyncedMemory::from_slice(context, &expected)?;
        memory.device_mut()?;
        for (from, to) in [(1024, 2048), (3, 2101)] {
            let (x, y) = memory.split_at_mut(to)?;
            let (x, y) = (x.slice(from..from + 101)?, y.slice_mut(..101)?);
            context.launch(&kernel).read(x).read_write(y).scalar(2u32).run(101)?;
            (0..101).for_each(|at| expected[to + at] = expected[to + at] * 2 + expected[from + at]);
        }
        same("after launches on parts of one buffer", &memory.host()?, &expected)
    })
}

fn a_grid_has_three_axes(setup: &Setup) -> Checked {
    let wgsl = "
        @group(0) @binding(0) var<storage, read_write> hits: array<u32>;
        @compute @workgroup_size(4, 2, 1)
        fn main(@builtin(global_invocation_id) id: vec3u) { hits[id.x + 8 * id.y + 48 * id.z] += 1; }";
    let kernel = Kernel::new("hit").wgsl(wgsl).host(|call| {
        let (hits, [width, height, depth]) = (call.write::<u32>(0)?, call.grid());
        for (y, z) in (0..height).flat_map(|y| (0..depth).map(move |z| (y, z))) {
            hits[8 * y + 48 * z..][..width].iter_mut().for_each(|hit| *hit += 1);
        }
        Ok(())
    });
    on_device(setup, Capability::Kernels, ANY, |context| {
        let mut hits = SyncedMemory::<u32>::new(context, 480)?;
        context.launch(&kernel).read_write(&mut hits).run([8, 6, 5])?;
        same("visits to each point", &hits.host()?, &[[1; 240], [0; 240]].concat())
    })
}

fn native_source_runs_exactly_its_grid(setup: &Setup) -> Checked {
    let cuda = r#"extern "C" __global__ void add(unsigned *x, const unsigned *none, unsigned n) {
        x[blockIdx.x * blockDim.x + threadIdx.x] += none ? 0 : n;
    }"#;
    let opencl = "kernel void add(global uint *x, global const uint *none, uint n) {
        x[get_global_id(0)] += none ? 0 : n;
    }";
    // SAFETY: both take these arguments, and the memory is far longer than the grid.
    let kernel = unsafe { Kernel::new("add").cuda_c(cuda).opencl_c(opencl) };
    on_device(setup, Capability::Kernels, &[Language::CUDA_C, Language::OPENCL_C], |context| {
        let mut x = SyncedMemory::<u32>::new(context, 4096)?;
        let none = SyncedMemory::<u32>::new(context, 0)?;
        context.launch(&kernel).read_write(&mut x).read(&none).scalar(7u32).run(331)?;
        let expected: Vec<_> = (0..4096).map(|at| if at < 331 { 7 } else { 0 }).collect();
        same("after a grid of 331 with an empty argument", &x.host()?, &expected)
    })
}

/// Adds two numbers of the WGSL type `number`, given as bytes.
fn sum(setup: &Setup, capability: Capability, number: &str, [a, b, sum]: [&[u8]; 3]) -> Checked {
    let enable = match capability {
        Capability::F16 => "enable f16;",
        Capability::F64 => "enable wgpu_f64;",
        _ => "",
    };
    let kernel = Kernel::new("sum").wgsl(format!(
        "{enable} @group(0) @binding(0) var<storage, read_write> x: array<{number}>;
        @compute @workgroup_size(1) fn main() {{ x[0] += x[1]; }}"
    ));
    on_device(setup, capability, SHADERS, |context| {
        let mut x = SyncedMemory::from_slice(context, &[a, b].concat())?;
        context.launch(&kernel).read_write(&mut x).run(1)?;
        same("the bytes of a sum", &x.host()?, &[sum, b].concat())
    })
}

fn kernels_compute_in_f16(setup: &Setup) -> Checked {
    // 1.5 + 2.25 = 3.75
    let [a, b, total] = [0x3E00u16, 0x4080, 0x4380].map(u16::to_ne_bytes);
    sum(setup, Capability::F16, "f16", [&a, &b, &total])
}

fn kernels_compute_in_f64(setup: &Setup) -> Checked {
    let [a, b, total] = [1.0, f64::EPSILON, 1.0 + f64::EPSILON].map(f64::to_ne_bytes);
    sum(setup, Capability::F64, "f64", [&a, &b, &total])
}

fn kernels_compute_in_int64(setup: &Setup) -> Checked {
    let [a, b, total] = [0xFFFF_FFFF, (1 << 40) + 1, (1 << 40) + (1 << 32)].map(u64::to_ne_bytes);
    sum(setup, Capability::Int64, "u64", [&a, &b, &total])
}

fn subgroups_have_a_reported_size_and_share_values(setup: &Setup) -> Checked {
    let kernel = Kernel::new("subgroups").wgsl(
        "@group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
        @compute @workgroup_size(128) fn main(
            @builtin(local_invocation_index) i: u32,
            @builtin(subgroup_invocation_id) lane: u32,
            @builtin(subgroup_size) size: u32,
        ) { out[i] = vec4(size, lane, subgroupInclusiveAdd(lane), subgroupShuffleXor(lane, 1u)); }",
    );
    let languages = if polydev_core::vendor::HOST_SUBGROUP_SIZE.is_some() { ANY } else { SHADERS };
    on_device(setup, Capability::Subgroups, languages, |context| {
        let (mut out, limits) =
            (SyncedMemory::<[u32; 4]>::new(context, 128)?, context.info().limits);
        context.launch(&kernel).write(&mut out).run(128)?;
        let (found, sizes) = (out.host()?, limits.min_subgroup_size..=limits.max_subgroup_size);
        let size = found[0][0];
        // A device that claims every capability may report no size.
        ensure!(
            sizes == (0..=0) || sizes.contains(&size),
            "a subgroup has {size} invocations, and not {sizes:?}"
        );
        let expected: Vec<_> = found
            .iter()
            .map(|&[_, lane, ..]| [size, lane, lane * (lane + 1) / 2, lane ^ 1])
            .collect();
        same("the size, a scan and a shuffle", &found, &expected)
    })
}
