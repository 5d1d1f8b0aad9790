// A 2D convolution as one matrix product for each group: a row is an output channel, a column is
// an output pixel of any image, and the depth runs over a filter. The weights are contiguous.
//
// A transposed convolution is the same over an input with `spread - 1` zeros between its pixels,
// and with each filter `flipped`.

struct Parameters {
    // By image, channel, y and x.
    in_strides: vec4u, out_strides: vec4u,
    // By y and x.
    in_size: vec2u, out_size: vec2u, window: vec2u, stride: vec2u, padding: vec2u, dilation: vec2u,
    spread: vec2u,
    rows: u32, columns: u32, depth: u32, has_bias: u32, flipped: u32,
    in_offset: u32, weight_offset: u32, bias_offset: u32,
}

// Four windows: where their group starts in the input, and their corners. A corner in the padding
// wraps round, and so fails the same comparison as one past the far edge.
struct Windows { base: vec4u, top: vec4u, left: vec4u }

@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read> weight: array<f32>;
@group(0) @binding(2) var<storage, read> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
@group(0) @binding(4) var<uniform> p: Parameters;

fn area() -> u32 { return p.window[0] * p.window[1]; }

fn place_rows(group: u32, rows: vec4u) -> vec4u {
    return p.weight_offset + (group * p.rows + rows) * p.depth;
}

fn place_columns(group: u32, columns: vec4u) -> Windows {
    let line = columns / p.out_size[1];
    let channel = group * (p.depth / area());
    return Windows(
        p.in_offset + line / p.out_size[0] * p.in_strides[0] + channel * p.in_strides[1],
        line % p.out_size[0] * p.stride[0] - p.padding[0],
        columns % p.out_size[1] * p.stride[1] - p.padding[1],
    );
}

fn load_left(rows: vec4u, k: u32) -> vec4f {
    let at = rows + select(k, k / area() * area() + area() - 1u - k % area(), p.flipped != 0u);
    return vec4f(weight[at.x], weight[at.y], weight[at.z], weight[at.w]);
}

fn load_right(windows: Windows, k: u32) -> vec4f {
    let line = k / p.window[1];
    let channel = line / p.window[0];
    var y = windows.top + (line - channel * p.window[0]) * p.dilation[0];
    var x = windows.left + (k - line * p.window[1]) * p.dilation[1];
    var inside = vec4(true);
    if any(p.spread != vec2u(1u)) {
        inside = (y % p.spread[0] == vec4u()) & (x % p.spread[1] == vec4u());
        y /= p.spread[0];
        x /= p.spread[1];
    }
    inside &= (y < vec4u(p.in_size[0])) & (x < vec4u(p.in_size[1]));
    let step = channel * p.in_strides[1] + y * p.in_strides[2] + x * p.in_strides[3];
    let at = windows.base + select(vec4u(), step, inside);
    return select(vec4f(), vec4f(input[at.x], input[at.y], input[at.z], input[at.w]), inside);
}

fn store(group: u32, row: u32, column: u32, sum: f32) {
    let channel = group * p.rows + row;
    let line = column / p.out_size[1];
    let place = vec4u(line / p.out_size[0], channel, line % p.out_size[0], column % p.out_size[1]);
    var result = sum;
    if p.has_bias != 0u { result += bias[p.bias_offset + channel]; }
    out[dot(place, p.out_strides)] = result;
}
