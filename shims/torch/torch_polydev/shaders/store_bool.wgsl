// The output of elementwise.wgsl, where it is bool. Four invocations share each word.

@group(0) @binding(3) var<storage, read_write> out: array<atomic<u32>>;

fn store(at: u32, value: f32) {
    let shift = at % 4u * 8u;
    atomicAnd(&out[at / 4u], ~(0xffu << shift));
    atomicOr(&out[at / 4u], u32(value) << shift);
}
