// Each workgroup reduces one block of a tensor. Floats are compared as integers, so that the
// result is the same whatever a device does with NaNs and subnormal numbers.

struct Params {
    elements: u32,
    format: u32,
    words_per_group: u32,
}

struct Partial {
    lowest: u32,
    highest: u32,
    sum: f32,
    // Values that could overflow a sum are added up apart, scaled down.
    large_sum: f32,
}

const F32 = 0u;
const F16 = 1u;
const THREADS = 64u;
const LARGE = 0x1p64f;

@group(0) @binding(0) var<storage, read> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> partials: array<Partial>;
@group(0) @binding(2) var<uniform> params: Params;

var<workgroup> threads: array<Partial, THREADS>;

// The bits of the f32 that equals a 16-bit float.
fn widen(bits: u32) -> u32 {
    if params.format != F16 {
        return bits << 16u;
    }
    let sign = (bits & 0x8000u) << 16u;
    let magnitude = bits & 0x7fffu;
    if magnitude < 0x0400u {
        return sign | bitcast<u32>(f32(magnitude) * 0x1p-24f);
    }
    return sign | ((magnitude << 13u) + select(0x38000000u, 0x70000000u, magnitude >= 0x7c00u));
}

fn single(bits: u32) -> Partial {
    let rank = select(bits | 0x80000000u, ~bits, bits >= 0x80000000u);
    let value = bitcast<f32>(bits);
    let large = (bits & 0x7fffffffu) >= bitcast<u32>(LARGE);
    return Partial(rank, rank, select(value, 0.0, large), select(0.0, value / LARGE, large));
}

fn merge(a: Partial, b: Partial) -> Partial {
    return Partial(
        min(a.lowest, b.lowest),
        max(a.highest, b.highest),
        a.sum + b.sum,
        a.large_sum + b.large_sum,
    );
}

@compute @workgroup_size(THREADS)
fn summarise(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * params.words_per_group;
    let end = min(first + params.words_per_group, arrayLength(&words));
    var mine = Partial(0xffffffffu, 0u, 0.0, 0.0);
    for (var at = first + thread; at < end; at += THREADS) {
        let word = words[at];
        if params.format == F32 {
            mine = merge(mine, single(word));
        } else {
            mine = merge(mine, single(widen(word & 0xffffu)));
            if 2u * at + 1u < params.elements {
                mine = merge(mine, single(widen(word >> 16u)));
            }
        }
    }
    threads[thread] = mine;
    workgroupBarrier();
    if thread == 0u {
        for (var other = 1u; other < THREADS; other++) {
            mine = merge(mine, threads[other]);
        }
        partials[group.x] = mine;
    }
}
