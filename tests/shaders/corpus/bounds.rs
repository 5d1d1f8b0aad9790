//! Indices out of range. Every case also checks the memory on both sides of each binding.
//!
//! WGSL lets such an access use any element of the array, and wgpu does. So the first case asserts
//! what WGSL promises, and the others assert the translator's stricter rule on its output only.

use crate::case::{Case, Word, exactly};
use crate::table::table;

pub(super) fn cases() -> Vec<Case> {
    vec![
        stays_in_its_slice(),
        buffers(),
        partial_workgroup(),
        variables(),
        atomics_and_workgroup(),
        long_sum(),
    ]
}

fn stays_in_its_slice() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read> sevens: array<u32>;
        @group(0) @binding(1) var<storage, read_write> nines: array<u32>;
        @group(0) @binding(2) var<storage, read_write> allowed: array<u32>;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {
            let index = i32(i) - 6;
            allowed[i] = u32(sevens[index] == 7 || sevens[index] == 0);
            nines[index] = 9;
        }";
    Case::new("stays_in_its_slice", source, 16)
        .input(&[7_u32; 4])
        .output(exactly(&[9_u32; 4]))
        .output(vec![Word::Bits(1); 16])
}

fn buffers() -> Case {
    let source = "
        struct Row { cells: array<u32, 2>, after: u32 }
        struct Table { before: u32, rows: array<Row> }
        @group(0) @binding(0) var<storage, read> at: array<i32>;
        @group(0) @binding(1) var<storage, read_write> table: Table;
        @group(0) @binding(2) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(1) fn main() {
            out[0] = table.rows[at[0]].after;
            out[1] = table.rows[0].cells[at[1]];
            out[2] = table.rows[at[2]].cells[0];
            out[3] = table.rows[2].cells[0];
            out[4] = table.rows[1].after;
            table.rows[at[0]].after = 99;
            table.rows[1].cells[at[1]] = 99;
            table.rows[at[1]] = Row(array(99, 99), 99);
            out[5] = 99;
        }";
    // The last two words are less than a row.
    let table = [1_u32, 2, 3, 4, 5, 6, 7, 8, 9];
    Case::new("buffers", source, 1)
        .input(&[-1, 2, 0x5555_5556])
        .update(&table, exactly(&table))
        .update(&[1_u32; 5], exactly(&[0_u32, 0, 0, 0, 7]))
        .only_translated()
}

/// The first workgroup is wholly in range, and the others only for some of their accesses.
fn partial_workgroup() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @group(0) @binding(2) var<uniform> shift: u32;
        @compute @workgroup_size(6) fn main(@builtin(global_invocation_id) id: vec3u) {
            y[id.x] = x[id.x + shift] + x[id.x * 2];
        }";
    let x: Vec<u32> = (1..=11).collect();
    let read = |index: u32| x.get(index as usize).copied().unwrap_or(0);
    let y: Vec<_> = (0..14).map(|i| read(i + 4) + read(i * 2)).collect();
    Case::new("partial_workgroup", source, 18)
        .input(&x)
        .output(exactly(&y))
        .input(&[4_u32])
        .only_translated()
}

fn variables() -> Case {
    let declarations = "
        const TABLE = array(1, 2, 3);
        struct Guarded { before: i32, list: array<i32, 2>, v: vec2i, after: i32 }
        fn bump(p: ptr<function, i32>) -> i32 { *p += 5; return *p; }
        fn after_writes(k: i32) -> vec4i {
            var g = Guarded(1, array(2, 3), vec2(4, 5), 6);
            g.list[k] = 99;
            g.v[k] = 99;
            let spare = bump(&g.list[k]);
            return vec4(g.before + g.after, g.list[0] + g.list[1], g.v.x + g.v.y, spare);
        }
        fn from_matrix(c: i32, r: i32) -> f32 { var m = mat2x3f(1, 2, 3, 4, 5, 6); return m[c][r]; }";
    table! { "variables", declarations,
        "vec2(TABLE[i(3)], TABLE[i(-1)])" => [0, 0],
        "vec3(1, 2, 3)[i(3)]" => 0,
        "mat2x2f(1, 2, 3, 4)[u(2)]" => [0.0, 0.0],
        "after_writes(i(2))" => [7, 5, 9, 5],
        "after_writes(i(-1))" => [7, 5, 9, 5],
        "vec2(from_matrix(i(0), i(4)), from_matrix(i(2), i(0)))" => [0.0, 0.0],
    }
    .only_translated()
}

fn atomics_and_workgroup() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read_write> counts: array<atomic<u32>>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        var<workgroup> short: array<u32, 2>;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
            short[i] = atomicAdd(&counts[i], 1) + 10;
            workgroupBarrier();
            out[i] = short[3 - i];
        }";
    Case::new("atomics_and_workgroup", source, 4)
        .update(&[5_u32], exactly(&[6_u32]))
        .update(&[1_u32; 4], exactly(&[0_u32, 0, 10, 15]))
        .only_translated()
}

/// The last index is -1 on the second turn, and its bound is a multiple of 2^64.
fn long_sum() -> Case {
    let double = |n| format!("let x{n} = x{0} + x{0} + i; _ = out[x{n} + out[1]];", n - 1);
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(1) fn main() {{
            for (var i = 0u; i < 2u; i++) {{ let x0 = i; {} out[x63 + (out[1] & 1u)] = 7u; }}
        }}",
        (1..64).map(double).collect::<String>()
    );
    Case::new("long_sum", source, 1).update(&[0_u32; 2], exactly(&[7_u32, 0])).only_translated()
}
