// For narrow or quantised weights that lie along K. A step of the fold is a run of 32 elements.

fn load_a_run(i: u32) -> Run {
    var run: Run;
    @unroll for (var q = 0u; q < 8u; q++) {
        run[q] = vec4(load_a_after(i, 4u * q), load_a_after(i, 4u * q + 1u), load_a_after(i, 4u * q + 2u), load_a_after(i, 4u * q + 3u));
    }
    return run;
}

fn fold(item: u32, run: u32, begin: u32, end: u32) -> State {
    let tile = tile_of(item);
    let matrix = matrix_of(tile);
    let a_at = tile.at.a + tile.corner.x * p.a_row;
    let b_at = matrix.x + tile.corner.y * p.b_column;
    var lanes: array<array<vec4f, COLUMNS>, ROWS>;
    for (var step = begin; step < end * matrix.y; step += LANES) {
        var a: array<Run, ROWS>;
        @unroll for (var i = 0u; i < ROWS; i++) { a[i] = load_a_run(a_at + i * p.a_row + 32u * step); }
        @unroll for (var j = 0u; j < COLUMNS; j++) {
            let b = load_b_run(b_at + j * p.b_column + 32u * step);
            @unroll for (var i = 0u; i < ROWS; i++) {
                @unroll for (var q = 0u; q < 8u; q++) { lanes[i][j] += a[i][q] * b[q]; }
            }
        }
    }
    var sums: State;
    @unroll for (var i = 0u; i < ROWS; i++) {
        @unroll for (var j = 0u; j < COLUMNS; j++) { sums[i][j] = (lanes[i][j].x + lanes[i][j].y) + (lanes[i][j].z + lanes[i][j].w); }
    }
    return sums;
}

// As in matmul_product.wgsl, where a step is one element.
fn pack(batch: u32, column: u32, first: u32, count: u32) {
    for (var k = 0u; k < count; k++) { steps[k] = first + k; }
    for (var j = 0u; j < min(16u, p.n - column); j++) {
        let at = batch_at(batch).b + first + (column + j) * p.b_column;
        for (var k = 0u; k < count; k += 32u) {
            let run = load_b_run(at + k);
            @unroll for (var l = 0u; l < 32u; l++) { panel[k + l][j] = run[l / 4u][l % 4u]; }
        }
    }
}
