// Reduces some dimensions of a strided tensor.
//
// The `length` elements behind an output are cut into `parts`, each of which gives a result, and
// `lanes` invocations share a part.

const SUM = 0u;
const PRODUCT = 1u;
const LARGEST = 2u;
const SMALLEST = 3u;

struct Dimension { size: u32, in_stride: u32, out_stride: u32, unused: u32 }

struct Parameters {
    results: u32, length: u32, parts: u32, lanes: u32,
    kept_rank: u32, rank: u32, in_offset: u32, out_offset: u32,
    operation: u32, divisor: f32, part_length: u32, unused: u32,
    // The kept dimensions and then the reduced ones, each from the innermost.
    dimensions: array<Dimension, 8>,
}

@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> p: Parameters;

var<workgroup> partial: array<f32, 64>;

fn identity() -> f32 {
    switch p.operation {
        case PRODUCT: { return 1.0; }
        case LARGEST: { return -infinity(); }
        case SMALLEST: { return infinity(); }
        default: { return 0.0; }
    }
}

fn combine(a: f32, b: f32) -> f32 {
    switch p.operation {
        case PRODUCT: { return a * b; }
        case LARGEST: { return larger(a, b); }
        case SMALLEST: { return smaller(a, b); }
        default: { return a + b; }
    }
}

// The steps in the input and the output to element `index` of the dimensions `first..end`.
fn locate(index: u32, first: u32, end: u32) -> vec2u {
    var rest = index;
    var at = vec2u();
    for (var d = first; d < end; d++) {
        let dimension = p.dimensions[d];
        at += rest % dimension.size * vec2u(dimension.in_stride, dimension.out_stride);
        rest /= dimension.size;
    }
    return at;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {
    let result = id.x / p.lanes;
    let lane = id.x % p.lanes;
    let part = result % p.parts;
    let base = locate(result / p.parts, 0u, p.kept_rank);
    var value = identity();
    if result < p.results {
        let end = min(p.length, (part + 1u) * p.part_length);
        for (var i = part * p.part_length + lane; i < end; i += p.lanes) {
            value = combine(value, input[p.in_offset + base.x + locate(i, p.kept_rank, p.rank).x]);
        }
    }
    partial[local] = value;
    workgroupBarrier();
    if lane == 0u && result < p.results {
        for (var other = 1u; other < p.lanes; other++) {
            value = combine(value, partial[local + other]);
        }
        out[p.out_offset + base.y + part] = value / p.divisor;
    }
}
