// The 16 bytes from unit i of the operand `$`, which has one page. They may start in the middle of a word.

fn words_of_$(i: u32) -> vec4u {
    let unit = i + p.$_page0_lead / 2u;
    let at = unit / 2u;
    let words = vec4($_page0[at], $_page0[at + 1u], $_page0[at + 2u], $_page0[at + 3u]);
    // If they do not, this is those same words again.
    let after = at + unit % 2u;
    let next = vec4($_page0[after], $_page0[after + 1u], $_page0[after + 2u], $_page0[after + 3u]);
    let shift = vec4(unit % 2u * 16u);
    return (words >> shift) | (next << shift);
}
