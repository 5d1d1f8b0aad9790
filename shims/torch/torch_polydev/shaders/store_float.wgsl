// The output of elementwise.wgsl, where it is float32.

@group(0) @binding(3) var<storage, read_write> out: array<f32>;

fn store(at: u32, value: f32) { out[at] = value; }
