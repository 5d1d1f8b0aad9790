// Five points of a square image of side n, whose edges repeat.
@group(0) @binding(0) var<storage, read> image: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<uniform> n: u32;

@compute @workgroup_size(32, 4)
fn stencil(@builtin(global_invocation_id) id: vec3u) {
    let row = id.y * n;
    let across = image[row + max(id.x, 1u) - 1u] + image[row + min(id.x + 1u, n - 1u)];
    let down = image[(max(id.y, 1u) - 1u) * n + id.x] + image[min(id.y + 1u, n - 1u) * n + id.x];
    out[row + id.x] = 0.5 * image[row + id.x] + 0.125 * (across + down);
}
