// out[outer, i, inner] = table[outer, indices[i], inner], for contiguous tensors. The indices have
// been checked, so the low word of an int64 is all of it.

struct Parameters {
    count: u32, inner: u32, picked: u32, available: u32,
    index_words: u32, table_offset: u32, index_offset: u32,
}

@group(0) @binding(0) var<storage, read> table: array<u32>;
@group(0) @binding(1) var<storage, read> indices: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
@group(0) @binding(3) var<uniform> p: Parameters;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= p.count { return; }
    let row = id.x / p.inner;
    let index = indices[(p.index_offset + row % p.picked) * p.index_words];
    let source = row / p.picked * p.available + index;
    out[id.x] = table[p.table_offset + source * p.inner + id.x % p.inner];
}
