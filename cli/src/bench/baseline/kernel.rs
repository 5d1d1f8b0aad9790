//! The kernel that every side launches: one workgroup that adds a number to each element.

pub(crate) const NAME: &str = "add";
pub(crate) const LEN: usize = 64;
pub(crate) const BYTES: usize = LEN * size_of::<u32>();
pub(crate) const AMOUNT: u32 = 3;

pub(crate) const WGSL: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @group(0) @binding(1) var<uniform> amount: u32;
    @compute @workgroup_size(64)
    fn add(@builtin(global_invocation_id) id: vec3u) { x[id.x] += amount; }";

pub(crate) const OPENCL_C: &str =
    "kernel void add(global uint *x, uint amount) { x[get_global_id(0)] += amount; }";

pub(crate) const CUDA_C: &str =
    r#"extern "C" __global__ void add(unsigned *x, unsigned amount) { x[threadIdx.x] += amount; }"#;

pub(crate) fn on_host(x: &mut [u32], amount: u32) {
    x.iter_mut().for_each(|x| *x = x.wrapping_add(amount));
}
