// Layer norm of contiguous rows. It also gives each row's mean and reciprocal deviation.

struct Parameters {
    length: u32, epsilon: f32, has_weight: u32, has_bias: u32,
    in_offset: u32, weight_offset: u32, bias_offset: u32,
}

@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read> weight: array<f32>;
@group(0) @binding(2) var<storage, read> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
@group(0) @binding(4) var<storage, read_write> means: array<f32>;
@group(0) @binding(5) var<storage, read_write> scales: array<f32>;
@group(0) @binding(6) var<uniform> p: Parameters;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) lane: u32) {
    let first = p.in_offset + row.x * p.length;
    var sum = 0.0;
    for (var i = lane; i < p.length; i += LANES) { sum += input[first + i]; }
    let mean = across_lanes(lane, sum, true) / f32(p.length);
    var squares = 0.0;
    for (var i = lane; i < p.length; i += LANES) {
        let deviation = input[first + i] - mean;
        squares += deviation * deviation;
    }
    let scale = 1.0 / sqrt(across_lanes(lane, squares, true) / f32(p.length) + p.epsilon);
    for (var i = lane; i < p.length; i += LANES) {
        var result = (input[first + i] - mean) * scale;
        if p.has_weight != 0u { result *= weight[p.weight_offset + i]; }
        if p.has_bias != 0u { result += bias[p.bias_offset + i]; }
        out[row.x * p.length + i] = result;
    }
    if lane == 0u {
        means[row.x] = mean;
        scales[row.x] = scale;
    }
}
