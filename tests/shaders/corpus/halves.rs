//! `f16` as models use it: for weights, for tiles, and beside other invocations' halves of a word.

use half::f16;

use super::quarters;
use crate::case::{Case, Word, exactly};

pub(super) fn cases() -> Vec<Case> {
    vec![matrix_by_vector(), neighbours(), components()]
}

fn halves(values: &[f32]) -> Vec<f16> {
    values.iter().copied().map(f16::from_f32).collect()
}

fn matrix_by_vector() -> Case {
    let source = "
        enable f16;
        @group(0) @binding(0) var<storage, read> weights: array<vec4h>;
        @group(0) @binding(1) var<storage, read> x: array<vec4f>;
        @group(0) @binding(2) var<storage, read_write> y: array<f32>;
        var<workgroup> tile: array<vec4h, 8>;
        @compute @workgroup_size(8) fn main(
            @builtin(global_invocation_id) id: vec3u,
            @builtin(local_invocation_index) i: u32,
        ) {
            tile[i] = vec4h(x[i]) * 2h;
            workgroupBarrier();
            var sum = 0.0;
            for (var k = 0u; k < 8u; k++) { sum += dot(vec4f(weights[id.x * 8u + k]), vec4f(tile[k])); }
            y[id.x] = sum;
        }";
    let (weights, x) = (quarters(24 * 32), quarters(32));
    let y = weights
        .chunks(32)
        .map(|row| Word::Float(row.iter().zip(&x).map(|(w, x)| 2.0 * w * x).sum()));
    Case::new("f16_matrix_by_vector", source, 24)
        .input(&halves(&weights))
        .input(&x)
        .output(y.collect())
        .in_range()
}

/// Each invocation writes half of a word, and some halves are left alone.
fn neighbours() -> Case {
    let source = "
        enable f16;
        @group(0) @binding(0) var<storage, read_write> x: array<f16>;
        @compute @workgroup_size(3) fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x % 5u != 0u { x[id.x] = x[id.x] * 0.5h + 1h; }
        }";
    let before = quarters(90);
    let after: Vec<_> =
        (0..90).map(|i| if i % 5 == 0 { before[i] } else { before[i] * 0.5 + 1.0 }).collect();
    Case::new("f16_neighbours", source, 90)
        .update(&halves(&before), exactly(&halves(&after)))
        .in_range()
}

/// Each invocation writes one component of a vector.
fn components() -> Case {
    let source = "
        enable f16;
        @group(0) @binding(0) var<storage, read_write> x: array<vec2h>;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {
            if i < 8u { x[i].x = f16(i); } else { x[i - 8u].y = f16(i); }
        }";
    let expected: Vec<_> = (0..8u8).flat_map(|i| [i, i + 8]).map(f32::from).collect();
    Case::new("f16_components", source, 16).output(exactly(&halves(&expected))).only_translated()
}
