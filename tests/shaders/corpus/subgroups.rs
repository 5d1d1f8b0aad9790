//! Subgroup operations. Their size differs between devices, so each kernel works out the right
//! results through workgroup memory, and writes a bit for each operation that gave another.

use super::numbers;
use crate::case::{Case, exactly};

/// An operation on each invocation's `v`, and the same as a loop: its first `r`, and its next from
/// the value `w` at lane `l`.
type Row = (&'static str, &'static str, &'static str);

const COLLECTIVES: &[Row] = &[
    ("subgroupAdd(v)", "0u", "r + w"),
    ("subgroupMul(v | 1u)", "1u", "r * (w | 1u)"),
    ("subgroupMin(v)", "~0u", "min(r, w)"),
    ("subgroupMax(-i32(v))", "-9999", "max(r, -i32(w))"),
    ("subgroupMin(f32(v) + 1)", "9999.0", "min(r, f32(w) + 1)"),
    ("subgroupAdd(vec3f(f32(v), 1, -2))", "vec3f()", "r + vec3f(f32(w), 1, -2)"),
    ("subgroupAnd(v | 0x3f0u)", "~0u", "r & (w | 0x3f0u)"),
    ("subgroupOr(1u << (v % 32u))", "0u", "r | (1u << (w % 32u))"),
    ("subgroupXor(vec2(v, v * 3u))", "vec2u()", "r ^ vec2(w, w * 3u)"),
    ("subgroupAll(v > 40u)", "true", "r && w > 40u"),
    ("subgroupAny(v < 40u)", "false", "r || w < 40u"),
    ("subgroupInclusiveAdd(v)", "0u", "r + select(0u, w, l <= lane)"),
    ("subgroupExclusiveAdd(f32(v))", "0.0", "r + select(0.0, f32(w), l < lane)"),
    ("subgroupInclusiveMul(v | 1u)", "1u", "r * select(1u, w | 1u, l <= lane)"),
    ("subgroupExclusiveMul(v | 1u)", "1u", "r * select(1u, w | 1u, l < lane)"),
    ("subgroupElect()", "true", "r && l >= lane"),
    ("subgroupBroadcastFirst(v + 1u)", "0u", "select(r, w + 1u, r == 0u)"),
    (
        "subgroupBallot(v % 2u == 1u)",
        "vec4u()",
        "r | select(vec4u(), vec4((w % 2u) << (l % 32u)), vec4(0u, 1, 2, 3) == vec4(l / 32u))",
    ),
];

/// These read one other lane, which must be active.
const GATHERS: &[Row] = &[
    ("subgroupBroadcast(v, 2u)", "0u", "select(r, w, l == 2u)"),
    ("subgroupShuffle(f32(v), lane ^ 3u)", "0.0", "select(r, f32(w), l == (lane ^ 3u))"),
    ("subgroupShuffleXor(vec2(v, 7u), 1u)", "vec2u()", "select(r, vec2(w, 7u), l == (lane ^ 1u))"),
    (
        "select(0u, subgroupShuffleDown(v, 1u), lane % 4u < 3u)",
        "0u",
        "select(r, w, l == lane + 1u && lane % 4u < 3u)",
    ),
    ("select(0u, subgroupShuffleUp(v, 2u), lane >= 2u)", "0u", "select(r, w, l + 2u == lane)"),
    ("quadBroadcast(v, 1u)", "0u", "select(r, w, l == lane / 4u * 4u + 1u)"),
    ("quadSwapX(v)", "0u", "select(r, w, l == (lane ^ 1u))"),
    ("quadSwapY(v)", "0u", "select(r, w, l == (lane ^ 2u))"),
    ("quadSwapDiagonal(v)", "0u", "select(r, w, l == (lane ^ 3u))"),
];

const WIDE: &[Row] = &[
    ("subgroupAdd(f16(v % 8u))", "0h", "r + f16(w % 8u)"),
    ("subgroupShuffleXor(f16(v), 1u)", "0h", "select(r, f16(w), l == (lane ^ 1u))"),
    ("subgroupMax(u64(v) << 33u)", "u64()", "max(r, u64(w) << 33u)"),
    (
        "subgroupShuffleXor(u64(v) << 30u, 2u)",
        "u64()",
        "select(r, u64(w) << 30u, l == (lane ^ 2u))",
    ),
];

pub(super) fn cases() -> Vec<Case> {
    let all = [COLLECTIVES, GATHERS].concat();
    vec![
        case("subgroups", "enable subgroups;", &all, 128, "true"),
        case("subgroups_with_no_directive", "", &COLLECTIVES[..2], 64, "true"),
        // wgpu does not enable Vulkan's feature for these types, so the validation layers object.
        case("subgroups_of_wide_types", "enable subgroups, f16;", WIDE, 64, "true")
            .only_translated(),
        // lavapipe 22 does not count a subgroup that the workgroup fills only in part.
        case("subgroups_in_a_ragged_workgroup", "", &all, 44, "true").only_translated(),
        case("one_subgroup_of_several", "", &all, 128, "group == 0u"),
        case("some_lanes_of_each_subgroup", "", COLLECTIVES, 64, "v % 3u != 0u"),
        sum_of_a_row(),
    ]
}

/// The invocations for which `condition` holds take part.
fn case(name: &str, directives: &str, rows: &[Row], size: usize, condition: &str) -> Case {
    let each = |code: &dyn Fn(usize, &Row) -> String| {
        rows.iter().enumerate().map(|(n, row)| code(n, row)).collect::<String>()
    };
    let declare =
        each(&|n, (_, start, _)| format!("var got{n} = {start}; var wanted{n} = {start};\n"));
    let operate = each(&|n, (operation, ..)| format!("got{n} = {operation};\n"));
    let fold = each(&|n, (.., step)| format!("{{ let r = wanted{n}; wanted{n} = {step}; }}\n"));
    let compare = each(&|n, _| format!("wrong |= u32(any(got{n} != wanted{n})) << {n}u;\n"));
    let source = format!(
        "{directives}
        @group(0) @binding(0) var<storage, read> values: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        var<workgroup> present: array<u32, 256>;
        @compute @workgroup_size({size}) fn main(
            @builtin(global_invocation_id) id: vec3u,
            @builtin(subgroup_invocation_id) lane: u32,
            @builtin(subgroup_id) group: u32,
            @builtin(subgroup_size) size: u32,
            @builtin(num_subgroups) groups: u32,
        ) {{
            let v = values[id.x];
            {declare}
            if {condition} {{
                present[group * size + lane] = v + 1u;
                {operate}
            }}
            workgroupBarrier();
            var wrong = u32(groups != ({size}u + size - 1u) / size || lane >= size) << 31u;
            if {condition} {{
                for (var l = 0u; l < size; l++) {{
                    let w = present[group * size + l] - 1u;
                    if w != ~0u {{ {fold} }}
                }}
                {compare}
            }}
            out[id.x] = wrong;
        }}"
    );
    Case::new(name, source, 2 * size)
        .input(&numbers(2 * size, 1000))
        .output(exactly(&vec![0_u32; 2 * size]))
}

/// As a matrix-by-vector kernel does it.
fn sum_of_a_row() -> Case {
    let source = "
        enable subgroups;
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> sums: array<u32>;
        var<workgroup> partial: array<u32, 16>;
        @compute @workgroup_size(64) fn main(
            @builtin(workgroup_id) row: vec3u,
            @builtin(local_invocation_index) i: u32,
            @builtin(subgroup_id) group: u32,
            @builtin(num_subgroups) groups: u32,
        ) {
            var sum = 0u;
            for (var k = i; k < 200u; k += 64u) { sum += x[row.x * 200u + k]; }
            sum = subgroupAdd(sum);
            if subgroupElect() { partial[group] = sum; }
            workgroupBarrier();
            if i == 0u {
                for (var other = 1u; other < groups; other++) { sum += partial[other]; }
                sums[row.x] = sum;
            }
        }";
    let x = numbers(5 * 200, 1000);
    let sums: Vec<u32> = x.chunks(200).map(|row| row.iter().sum()).collect();
    Case::new("sum_of_a_row", source, 5 * 64).input(&x).output(exactly(&sums)).in_range()
}
