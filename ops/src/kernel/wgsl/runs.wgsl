// The 32 elements from element i of the operand `$`, as vectors. That takes a few loads of whole words, where
// single elements take several each. blocks.wgsl describes the block formats, in which i is a multiple of 32.

alias Run = array<vec4f, 8>;

// The whole numbers of a run, a byte each. They are put together 16 at a time.
alias Quants = array<vec4u, 2>;

fn decode_f16s(bits: vec4u) -> vec4f {
    let size = bitcast<vec4i>((bits & vec4(0x7fffu)) << vec4(13u));
    let normal = size + select(vec4(112i << 23u), vec4(224i << 23u), size >= vec4(31i << 23u));
    let subnormal = bitcast<vec4i>(vec4f(size) * 0x1p-37);
    let sign = (bits & vec4(0x8000u)) << vec4(16u);
    return bitcast<vec4f>(bitcast<vec4u>(select(normal, subnormal, size < vec4(1i << 23u))) | sign);
}

fn halves_of_$(i: u32) -> array<vec4u, 8> {
    var halves: array<vec4u, 8>;
    @unroll for (var q = 0u; q < 4u; q++) {
        let words = words_of_$(i + 8u * q);
        halves[2u * q] = words.xxyy >> vec4(0u, 16u, 0u, 16u);
        halves[2u * q + 1u] = words.zzww >> vec4(0u, 16u, 0u, 16u);
    }
    return halves;
}

fn f16_run_of_$(i: u32) -> Run {
    let halves = halves_of_$(i);
    var run: Run;
    @unroll for (var q = 0u; q < 8u; q++) { run[q] = decode_f16s(halves[q]); }
    return run;
}

fn bf16_run_of_$(i: u32) -> Run {
    let halves = halves_of_$(i);
    var run: Run;
    @unroll for (var q = 0u; q < 8u; q++) { run[q] = bitcast<vec4f>(halves[q] << vec4(16u)); }
    return run;
}

// Each half has its own scale. A byte is converted where it lies in its word, so the top one counts as signed.
fn scaled(quants: Quants, scales: vec2f, offsets: array<vec4f, 2>) -> Run {
    var run: Run;
    @unroll for (var q = 0u; q < 8u; q++) {
        let bytes = vec4(quants[q / 4u][q % 4u]) & vec4(0xffu, 0xff00u, 0xff0000u, 0xff000000u);
        run[q] = vec4f(bitcast<vec4i>(bytes)) * (scales[q / 4u] * vec4(1.0, 0x1p-8, 0x1p-16, 0x1p-24)) + offsets[q / 4u];
    }
    return run;
}

fn evenly_scaled(quants: Quants, scale: f32, offset: vec4f) -> Run { return scaled(quants, vec2(scale), array(offset, offset)); }

// `count` bits of each of 32 bytes from `offset` in a block, from the bit `first`.
fn bits_of_$(block: u32, offset: u32, first: u32, count: u32) -> Quants {
    let mask = vec4(((1u << count) - 1u) * 0x01010101u);
    return Quants((words_of_$(block + offset / 2u) >> vec4(first)) & mask, (words_of_$(block + offset / 2u + 8u) >> vec4(first)) & mask);
}

fn nibbles_of_$(unit: u32) -> Quants {
    let words = words_of_$(unit);
    return Quants(words & vec4(0x0f0f0f0fu), (words >> vec4(4u)) & vec4(0x0f0f0f0fu));
}

// The product moves four neighbouring bits to four bytes.
fn fifths_of_$(unit: u32) -> Quants {
    var fifths: Quants;
    @unroll for (var h = 0u; h < 2u; h++) {
        let fours = (vec4(unit_of_$(unit + h)) >> vec4(0u, 4u, 8u, 12u)) & vec4(15u);
        fifths[h] = (fours * 0x204081u) & vec4(0x01010101u);
    }
    return fifths;
}

fn stacked(nibbles: Quants, tops: Quants) -> Quants {
    return Quants(nibbles[0] | (tops[0] << vec4(4u)), nibbles[1] | (tops[1] << vec4(4u)));
}

fn q4_0_run_of_$(i: u32) -> Run {
    let block = i / 32u * 9u;
    let scale = half_of_$(block, 0u);
    return evenly_scaled(nibbles_of_$(block + 1u), scale, vec4(-8.0 * scale));
}

fn q4_1_run_of_$(i: u32) -> Run {
    let block = i / 32u * 10u;
    return evenly_scaled(nibbles_of_$(block + 2u), half_of_$(block, 0u), vec4(half_of_$(block, 2u)));
}

fn q5_0_run_of_$(i: u32) -> Run {
    let block = i / 32u * 11u;
    let scale = half_of_$(block, 0u);
    return evenly_scaled(stacked(nibbles_of_$(block + 3u), fifths_of_$(block + 1u)), scale, vec4(-16.0 * scale));
}

fn q5_1_run_of_$(i: u32) -> Run {
    let block = i / 32u * 12u;
    let quants = stacked(nibbles_of_$(block + 4u), fifths_of_$(block + 2u));
    return evenly_scaled(quants, half_of_$(block, 0u), vec4(half_of_$(block, 2u)));
}

// The lower three bytes of each word are made to count from -128.
fn q8_0_run_of_$(i: u32) -> Run {
    let block = i / 32u * 17u;
    let scale = half_of_$(block, 0u);
    let quants = Quants(words_of_$(block + 1u) ^ vec4(0x808080u), words_of_$(block + 9u) ^ vec4(0x808080u));
    return evenly_scaled(quants, scale, scale * vec4(-128.0, -128.0, -128.0, 0.0));
}

fn q4_k_run_of_$(i: u32) -> Run {
    let block = i / 256u * 72u;
    let group = i / 32u % 8u;
    let terms = terms_of_$(block, group);
    return evenly_scaled(bits_of_$(block, 16u + group / 2u * 32u, group % 2u * 4u, 4u), terms.x, vec4(-terms.y));
}

fn q5_k_run_of_$(i: u32) -> Run {
    let block = i / 256u * 88u;
    let group = i / 32u % 8u;
    let terms = terms_of_$(block, group);
    let nibbles = bits_of_$(block, 48u + group / 2u * 32u, group % 2u * 4u, 4u);
    return evenly_scaled(stacked(nibbles, bits_of_$(block, 16u, group, 1u)), terms.x, vec4(-terms.y));
}

fn q6_k_run_of_$(i: u32) -> Run {
    let block = i / 256u * 105u;
    let group = i / 32u % 8u;
    let nibbles = bits_of_$(block, group / 4u * 64u + group % 2u * 32u, group % 4u / 2u * 4u, 4u);
    let tops = bits_of_$(block, 128u + group / 4u * 32u, group % 4u * 2u, 2u);
    let both = unit_of_$(block + 96u + group);
    let scales = half_of_$(block, 208u) * vec2(f32(decode_i8(both)), f32(decode_i8(both >> 8u)));
    return scaled(stacked(nibbles, tops), scales, array(vec4(-32.0 * scales.x), vec4(-32.0 * scales.y)));
}
