// A tiled matrix product, for matmul.wgsl and convolution.wgsl. They supply `p.rows`, `p.columns`
// and `p.depth`, and `place_rows`, `place_columns`, `load_left`, `load_right` and `store`.
//
// A workgroup computes 32 x 32 results, and each invocation 4 x 4 of them. z numbers the matrices.

const STEP = 16u;

// At [k * 8 + i]: four neighbouring rows of the left matrix, or columns of the right, at depth k.
var<workgroup> left_tile: array<vec4f, 128>;
var<workgroup> right_tile: array<vec4f, 128>;

// Rows and columns past the edge repeat the last one, and their results are dropped.
fn four_from(first: u32, count: u32) -> vec4u {
    return min(first + vec4u(0u, 1u, 2u, 3u), vec4u(count - 1u));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let rows = place_rows(group.z, four_from(group.y * 32u + local.x * 4u, p.rows));
    let columns = place_columns(group.z, four_from(group.x * 32u + local.x * 4u, p.columns));
    var sums = mat4x4f();
    for (var start = 0u; start < p.depth; start += STEP) {
        for (var k = local.y; k < STEP; k += 8u) {
            var left = vec4f();
            var right = vec4f();
            if start + k < p.depth {
                left = load_left(rows, start + k);
                right = load_right(columns, start + k);
            }
            left_tile[k * 8u + local.x] = left;
            right_tile[k * 8u + local.x] = right;
        }
        workgroupBarrier();
        // Summing each step apart keeps rounding errors from growing with the depth.
        var step = mat4x4f();
        for (var k = 0u; k < STEP; k++) {
            let left = left_tile[k * 8u + local.y];
            let right = right_tile[k * 8u + local.x];
            step[0] += left.x * right;
            step[1] += left.y * right;
            step[2] += left.z * right;
            step[3] += left.w * right;
        }
        sums += step;
        workgroupBarrier();
    }
    for (var i = 0u; i < 16u; i++) {
        let row = group.y * 32u + local.y * 4u + i / 4u;
        let column = group.x * 32u + local.x * 4u + i % 4u;
        if row < p.rows && column < p.columns { store(group.z, row, column, sums[i / 4u][i % 4u]); }
    }
}
