// out = alpha * left @ right + beta * addend, for batches of matrices with any strides.

struct Matrix { offset: u32, batch_stride: u32, row_stride: u32, column_stride: u32 }

struct Parameters {
    left: Matrix, right: Matrix, addend: Matrix, out: Matrix,
    rows: u32, columns: u32, depth: u32, alpha: f32, beta: f32,
}

@group(0) @binding(0) var<storage, read> left_values: array<f32>;
@group(0) @binding(1) var<storage, read> right_values: array<f32>;
@group(0) @binding(2) var<storage, read> addend: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
@group(0) @binding(4) var<uniform> p: Parameters;

fn element(matrix: Matrix, batch: u32, row: u32, column: u32) -> u32 {
    return matrix.offset + batch * matrix.batch_stride
        + row * matrix.row_stride + column * matrix.column_stride;
}

fn place_rows(batch: u32, rows: vec4u) -> vec4u {
    return element(p.left, batch, 0u, 0u) + rows * p.left.row_stride;
}

fn place_columns(batch: u32, columns: vec4u) -> vec4u {
    return element(p.right, batch, 0u, 0u) + columns * p.right.column_stride;
}

fn load_left(rows: vec4u, k: u32) -> vec4f {
    let at = rows + k * p.left.column_stride;
    return vec4f(left_values[at.x], left_values[at.y], left_values[at.z], left_values[at.w]);
}

fn load_right(columns: vec4u, k: u32) -> vec4f {
    let at = columns + k * p.right.row_stride;
    return vec4f(right_values[at.x], right_values[at.y], right_values[at.z], right_values[at.w]);
}

fn store(batch: u32, row: u32, column: u32, sum: f32) {
    var result = p.alpha * sum;
    if p.beta != 0.0 { result += p.beta * addend[element(p.addend, batch, row, column)]; }
    out[element(p.out, batch, row, column)] = result;
}
