// y = a * x, for a square matrix whose side n is a multiple of 64.
@group(0) @binding(0) var<storage, read> a: array<vec4f>;
@group(0) @binding(1) var<storage, read> x: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

@compute @workgroup_size(64)
fn matvec(@builtin(global_invocation_id) id: vec3u) {
    let width = n / 4u;
    var sum = vec4f();
    for (var k = 0u; k < width; k++) {
        sum += a[id.x * width + k] * x[k];
    }
    y[id.x] = sum.x + sum.y + sum.z + sum.w;
}
