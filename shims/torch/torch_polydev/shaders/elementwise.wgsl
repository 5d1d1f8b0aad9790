// out = formula(a, b, c), over strided and broadcast operands.
//
// formulas.cpp supplies `formula`. The binding of `out` and `store` come from a store_*.wgsl.

const CONSTANT = 0u;
const FLOAT = 1u;
const BOOL = 2u;
const INT32 = 3u;

struct Operand { kind: u32, offset: u32, value: f32, unused: u32 }

struct Parameters {
    count: u32, rank: u32, formula: u32, out_offset: u32,
    scalars: vec4f,
    operands: array<Operand, 3>,
    // The innermost dimension is first. A row of strides is for a, b, c and out.
    sizes: array<vec4u, 2>,
    strides: array<vec4u, 8>,
}

@group(0) @binding(0) var<storage, read> a_words: array<u32>;
@group(0) @binding(1) var<storage, read> b_words: array<u32>;
@group(0) @binding(2) var<storage, read> c_words: array<u32>;
@group(0) @binding(4) var<uniform> p: Parameters;

fn word(operand: u32, at: u32) -> u32 {
    if operand == 0u { return a_words[at]; }
    if operand == 1u { return b_words[at]; }
    return c_words[at];
}

fn load(operand: u32, step: u32) -> f32 {
    let kind = p.operands[operand].kind;
    let at = p.operands[operand].offset + step;
    if kind == CONSTANT { return p.operands[operand].value; }
    let first = word(operand, select(select(at * 2u, at, kind <= INT32), at / 4u, kind == BOOL));
    if kind == FLOAT { return bitcast<f32>(first); }
    if kind == BOOL { return f32(((first >> (at % 4u * 8u)) & 0xffu) != 0u); }
    if kind == INT32 { return f32(bitcast<i32>(first)); }
    // An int64. Its low word is taken as signed, so that a small negative number does not cancel.
    let high = f32(bitcast<i32>(word(operand, at * 2u + 1u))) + f32(first >> 31u);
    return high * 4294967296.0 + f32(bitcast<i32>(first));
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= p.count { return; }
    var rest = id.x;
    var at = vec4u();
    for (var d = 0u; d + 1u < p.rank; d++) {
        let size = p.sizes[d / 4u][d % 4u];
        let outer = rest / size;
        at += (rest - outer * size) * p.strides[d];
        rest = outer;
    }
    at += rest * p.strides[p.rank - 1u];
    let x = vec3f(load(0u, at.x), load(1u, at.y), load(2u, at.z));
    store(p.out_offset + at.w, formula(p.formula, x[0], x[1], x[2], p.scalars.x, p.scalars.y));
}
