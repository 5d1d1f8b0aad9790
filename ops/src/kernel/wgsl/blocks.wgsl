// Element i of the operand `$` in each block format. `block` is where its block starts, in pairs of
// bytes, and offsets within a block are in bytes.

fn byte_of_$(block: u32, offset: u32) -> u32 {
    return (unit_of_$(block + offset / 2u) >> (offset % 2u * 8u)) & 0xffu;
}

fn half_of_$(block: u32, offset: u32) -> f32 { return decode_f16(unit_of_$(block + offset / 2u)); }

// Element j of 2 * `count` that lie in `count` bytes: the low halves first, and then the high ones.
fn nibble_of_$(block: u32, offset: u32, count: u32, j: u32) -> u32 {
    return (byte_of_$(block, offset + j % count) >> (j / count * 4u)) & 15u;
}

// As `nibble_of_$`, with bit j of the four bytes before those as a fifth.
fn five_bits_of_$(block: u32, offset: u32, j: u32) -> u32 {
    let top = (byte_of_$(block, offset - 4u + j / 8u) >> (j % 8u)) & 1u;
    return nibble_of_$(block, offset, 16u, j) | (top << 4u);
}

// A scale, and 32 nibbles that count from -8.
fn q4_0_of_$(i: u32) -> f32 {
    let block = i / 32u * 9u;
    return half_of_$(block, 0u) * (f32(nibble_of_$(block, 2u, 16u, i % 32u)) - 8.0);
}

// A scale, the least value, and 32 nibbles.
fn q4_1_of_$(i: u32) -> f32 {
    let block = i / 32u * 10u;
    return half_of_$(block, 0u) * f32(nibble_of_$(block, 4u, 16u, i % 32u)) + half_of_$(block, 2u);
}

fn q5_0_of_$(i: u32) -> f32 {
    let block = i / 32u * 11u;
    return half_of_$(block, 0u) * (f32(five_bits_of_$(block, 6u, i % 32u)) - 16.0);
}

fn q5_1_of_$(i: u32) -> f32 {
    let block = i / 32u * 12u;
    return half_of_$(block, 0u) * f32(five_bits_of_$(block, 8u, i % 32u)) + half_of_$(block, 2u);
}

// A scale, and 32 signed bytes.
fn q8_0_of_$(i: u32) -> f32 {
    let block = i / 32u * 17u;
    return half_of_$(block, 0u) * f32(decode_i8(byte_of_$(block, 2u + i % 32u)));
}

// Q4_K and Q5_K have eight groups of 32. Each has a scale and an offset of 6 bits, which the block's
// two halves multiply. Those of the last four groups keep their top bits in the bytes of the first four.
fn terms_of_$(block: u32, group: u32) -> vec2f {
    let first = vec2(byte_of_$(block, 4u + group % 4u), byte_of_$(block, 8u + group % 4u));
    let low = (vec2(byte_of_$(block, 12u + group % 4u)) >> vec2(0u, 4u)) & vec2(15u);
    let both = vec2f(select(first & vec2(63u), low | (first >> vec2(6u) << vec2(4u)), group >= 4u));
    return vec2(half_of_$(block, 0u), half_of_$(block, 2u)) * both;
}

fn in_group_of_$(block: u32, group: u32, quant: u32) -> f32 {
    let terms = terms_of_$(block, group);
    return terms.x * f32(quant) - terms.y;
}

fn q4_k_of_$(i: u32) -> f32 {
    let block = i / 256u * 72u;
    let j = i % 256u;
    return in_group_of_$(block, j / 32u, nibble_of_$(block, 16u + j / 64u * 32u, 32u, j % 64u));
}

// 32 bytes hold a fifth bit for each group.
fn q5_k_of_$(i: u32) -> f32 {
    let block = i / 256u * 88u;
    let j = i % 256u;
    let top = (byte_of_$(block, 16u + j % 32u) >> (j / 32u)) & 1u;
    return in_group_of_$(block, j / 32u, nibble_of_$(block, 48u + j / 64u * 32u, 32u, j % 64u) | (top << 4u));
}

// 256 nibbles, two further bits for each, a signed scale for every 16, and the block's scale.
fn q6_k_of_$(i: u32) -> f32 {
    let block = i / 256u * 105u;
    let j = i % 256u;
    let low = nibble_of_$(block, j / 128u * 64u, 64u, j % 128u);
    let top = (byte_of_$(block, 128u + j / 128u * 32u + j % 32u) >> (j % 128u / 32u * 2u)) & 3u;
    let scale = f32(decode_i8(byte_of_$(block, 192u + j / 16u)));
    return half_of_$(block, 208u) * scale * (f32(low | (top << 4u)) - 32.0);
}
