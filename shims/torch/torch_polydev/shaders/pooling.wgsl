// 2D pooling, an invocation for each output. `indices` are int64, and have the strides of `out`.

const LARGEST = 0u;
const AVERAGE_WITH_PADDING = 1u;
const AVERAGE = 2u;
const ADAPTIVE_AVERAGE = 3u;

struct Parameters {
    // By image, channel, y and x.
    in_strides: vec4u, out_strides: vec4u,
    // By y and x.
    in_size: vec2i, out_size: vec2i, window: vec2i, stride: vec2i, padding: vec2i, dilation: vec2i,
    count: u32, channels: u32, variant: u32,
    // Where it is not 0, it replaces an average's count.
    divisor: f32,
    in_offset: u32, out_offset: u32, index_offset: u32,
}

@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<storage, read_write> indices: array<u32>;
@group(0) @binding(3) var<uniform> p: Parameters;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= p.count { return; }
    let line = id.x / u32(p.out_size[1]);
    let plane = line / u32(p.out_size[0]);
    let pixel = vec2i(vec2u(line, id.x)) % p.out_size;
    let place = vec4u(plane / p.channels, plane % p.channels, vec2u(pixel));

    var start = pixel * p.stride - p.padding;
    var end = min(start + (p.window - 1) * p.dilation + 1, p.in_size + p.padding);
    if p.variant == ADAPTIVE_AVERAGE {
        start = pixel * p.in_size / p.out_size;
        end = ((pixel + 1) * p.in_size + p.out_size - 1) / p.out_size;
    }
    let padded = end - start;
    start += (max(-start, vec2i()) + p.dilation - 1) / p.dilation * p.dilation;
    end = min(end, p.in_size);

    let base = p.in_offset + dot(place.xy, p.in_strides.xy);
    var sum = 0.0;
    var top = -infinity();
    var top_index = start[0] * p.in_size[1] + start[1];
    for (var y = start[0]; y < end[0]; y += p.dilation[0]) {
        for (var x = start[1]; x < end[1]; x += p.dilation[1]) {
            let value = input[base + u32(y) * p.in_strides[2] + u32(x) * p.in_strides[3]];
            sum += value;
            if is_nan(value) || (!is_nan(top) && value > top) {
                top = value;
                top_index = y * p.in_size[1] + x;
            }
        }
    }

    let at = dot(place, p.out_strides);
    if p.variant == LARGEST {
        out[p.out_offset + at] = top;
        indices[(p.index_offset + at) * 2u] = u32(top_index);
        indices[(p.index_offset + at) * 2u + 1u] = 0u;
    } else {
        let counted = select(end - start, padded, p.variant == AVERAGE_WITH_PADDING);
        let divisor = select(f32(counted[0] * counted[1]), p.divisor, p.divisor != 0.0);
        out[p.out_offset + at] = sum / divisor;
    }
}
