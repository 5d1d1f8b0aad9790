// As words.wgsl, where the bytes may lie in two pages.

fn words_of_$(i: u32) -> vec4u {
    var words: vec4u;
    @unroll for (var q = 0u; q < 4u; q++) { words[q] = unit_of_$(i + 2u * q) | (unit_of_$(i + 2u * q + 1u) << 16u); }
    return words;
}
