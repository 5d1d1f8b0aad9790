// c = a * b, for square matrices whose side n is a multiple of 32. Each invocation keeps a tile of
// 4 rows and 8 columns in registers.
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;
@group(0) @binding(3) var<uniform> n: u32;

@compute @workgroup_size(4, 4)
fn tile(@builtin(global_invocation_id) id: vec3u) {
    let x = id.x * 2u;
    let y = id.y * 4u;
    let width = n / 4u;
    var s00 = vec4f();
    var s01 = vec4f();
    var s10 = vec4f();
    var s11 = vec4f();
    var s20 = vec4f();
    var s21 = vec4f();
    var s30 = vec4f();
    var s31 = vec4f();
    for (var k = 0u; k < n; k++) {
        let b0 = b[k * width + x];
        let b1 = b[k * width + x + 1u];
        s00 += a[(y + 0u) * n + k] * b0;
        s01 += a[(y + 0u) * n + k] * b1;
        s10 += a[(y + 1u) * n + k] * b0;
        s11 += a[(y + 1u) * n + k] * b1;
        s20 += a[(y + 2u) * n + k] * b0;
        s21 += a[(y + 2u) * n + k] * b1;
        s30 += a[(y + 3u) * n + k] * b0;
        s31 += a[(y + 3u) * n + k] * b1;
    }
    c[(y + 0u) * width + x + 0u] = s00;
    c[(y + 0u) * width + x + 1u] = s01;
    c[(y + 1u) * width + x + 0u] = s10;
    c[(y + 1u) * width + x + 1u] = s11;
    c[(y + 2u) * width + x + 0u] = s20;
    c[(y + 2u) * width + x + 1u] = s21;
    c[(y + 3u) * width + x + 0u] = s30;
    c[(y + 3u) * width + x + 1u] = s31;
}
