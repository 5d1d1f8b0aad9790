//! Kernels that several tests use.

use polydev::Kernel;

/// `x[i] += amount`, on `u32`.
pub(crate) fn add() -> Kernel {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<uniform> amount: u32;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x < arrayLength(&x) { x[id.x] += amount; }
        }";
    Kernel::new("add").wgsl(source).host(|call| {
        let amount: u32 = call.scalar(1)?;
        call.write::<u32>(0)?.iter_mut().for_each(|x| *x = x.wrapping_add(amount));
        Ok(())
    })
}

pub(crate) const TRIPLE: &str = "
    @group(0) @binding(0) var<storage, read> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&y) { y[id.x] = 3u * x[id.x]; }
    }";

/// `y[i] = 3 * x[i]`, on `u32`.
pub(crate) fn triple() -> Kernel {
    Kernel::new("triple").wgsl(TRIPLE).host(|call| {
        let x = call.read::<u32>(0)?;
        call.write::<u32>(1)?.iter_mut().zip(x).for_each(|(y, x)| *y = x.wrapping_mul(3));
        Ok(())
    })
}
