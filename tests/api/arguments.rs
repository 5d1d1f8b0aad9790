//! Many scalars, and dynamic shared memory.

use polydev::{Error, Kernel, SyncedMemory};
use polydev_test_support::{for_each_backend, open};

#[test]
fn a_kernel_takes_any_number_of_scalars_on_the_device() {
    for count in [9, 17, 100] {
        let declare =
            |n| format!("@group(1) @binding({n}) var<uniform> s{n}: {};", ["u32", "vec3u"][n % 2]);
        let store = |n| format!("out[{n}] = s{n}{};", ["", ".z"][n % 2]);
        let kernel = Kernel::new("many").device_only().wgsl(format!(
            "@group(0) @binding(0) var<storage, read_write> out: array<u32>; {}
            fn store() {{ {} }}
            @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{ if id.x == 0 {{ store(); }} }}",
            (0..count).map(declare).collect::<String>(),
            (0..count).map(store).collect::<String>(),
        ));
        for_each_backend(&[], |ctx| {
            if ctx.info().backend == "host" {
                return;
            }
            // The second grid is split on wgpu, which takes one more uniform.
            for (grid, first) in [(1, 100), (70_000, 500)] {
                let mut out = SyncedMemory::<u32>::new(ctx, count).unwrap();
                let values = first..first + count as u32;
                let launch =
                    values.clone().fold(ctx.launch(&kernel).write(&mut out), |launch, value| {
                        if value % 2 == 0 {
                            launch.scalar(value)
                        } else {
                            launch.scalar([0, 0, value])
                        }
                    });
                launch.run(grid).unwrap();
                assert_eq!(out.to_vec().unwrap(), Vec::from_iter(values));
            }
        });
    }
}

#[test]
fn an_argument_that_is_too_large_is_named_with_its_size() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    let kernel = Kernel::new("k").device_only().wgsl(
        "@group(0) @binding(0) var<uniform> n: u32;
        @group(0) @binding(1) var<storage, read_write> table: array<u32>;
        @compute @workgroup_size(1) fn main() { table[0] = n; }",
    );
    let mut table = SyncedMemory::<u8>::new(&ctx, 1 << 33).unwrap();
    let error = ctx.launch(&kernel).scalar(1u32).write(&mut table).run(1).unwrap_err().to_string();
    assert!(error.contains("argument 1 (`table`) has 8.0 GiB"), "{error}");
}

#[test]
fn native_kernels_get_the_shared_memory_that_each_launch_asks_for() {
    let cuda = r#"extern "C" __global__ void reverse(unsigned *x, unsigned n) {
        extern __shared__ unsigned staged[];
        for (unsigned i = threadIdx.x; i < n; i += 32) staged[i] = x[i];
        __syncthreads();
        for (unsigned i = threadIdx.x; i < n; i += 32) x[i] = staged[n - 1 - i];
    }"#;
    let opencl = "kernel void reverse(global uint *x, uint n, local uint *staged) {
        for (uint i = get_local_id(0); i < n; i += 32) staged[i] = x[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = get_local_id(0); i < n; i += 32) x[i] = staged[n - 1 - i];
    }";
    // SAFETY: each launch gives `n` elements of both kinds of memory.
    let kernel = unsafe { Kernel::new("reverse").cuda_c(cuda).opencl_c(opencl) };
    let kernel =
        kernel.workgroup_size([32, 1, 1]).host(|call| call.write::<u32>(0).map(<[_]>::reverse));
    for_each_backend(&[], |ctx| {
        let reverse = |n: u32, bytes: usize| {
            let mut x = SyncedMemory::from_vec(ctx, Vec::from_iter(0..n))?;
            ctx.launch(&kernel).read_write(&mut x).scalar(n).shared_memory(bytes).run(32)?;
            x.to_vec()
        };
        let is_native = ["cuda", "opencl"].contains(&&*ctx.info().backend);
        // CUDA allows more than 48 KiB only to a kernel that asks.
        let most = if ctx.info().backend == "cuda" { 20_000 } else { 8000 };
        for n in [100, most, 7] {
            assert!(reverse(n, 4 * n as usize).unwrap().into_iter().eq((0..n).rev()));
        }
        let refused = matches!(reverse(1, 1 << 40), Err(Error::InvalidArgument(it)) if it.contains("shared memory"));
        assert_eq!(refused, is_native);
    });
}
