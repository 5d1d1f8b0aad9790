// Softmax along the middle dimension of a contiguous [outer, length, inner] tensor.

const LOGARITHM = 1u;
// A row that is masked out altogether gives zeros, as attention needs.
const SAFE = 2u;

struct Parameters { length: u32, inner: u32, variant: u32, in_offset: u32, out_offset: u32 }

@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> p: Parameters;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) lane: u32) {
    let first = row.x / p.inner * p.length * p.inner + row.x % p.inner;
    var top = -infinity();
    for (var i = lane; i < p.length; i += LANES) {
        top = larger(top, input[p.in_offset + first + i * p.inner]);
    }
    top = across_lanes(lane, top, false);
    var sum = 0.0;
    for (var i = lane; i < p.length; i += LANES) {
        sum += exponential(input[p.in_offset + first + i * p.inner] - top);
    }
    sum = across_lanes(lane, sum, true);
    let log_sum = logarithm(sum);
    let masked = p.variant == SAFE && is_minus_infinity(top);
    for (var i = lane; i < p.length; i += LANES) {
        let shifted = input[p.in_offset + first + i * p.inner] - top;
        let result = select(exponential(shifted) / sum, shifted - log_sum, p.variant == LOGARITHM);
        out[p.out_offset + first + i * p.inner] = select(result, 0.0, masked);
    }
}
