//! WGSL's memory layout. Each input word holds its own index, so a result shows where it was read.

use crate::case::{Case, exactly};

pub(super) fn cases() -> Vec<Case> {
    vec![struct_offsets(), padding_is_kept(), runtime_tail(), uniforms(), unused_bindings()]
}

fn indices(count: u16) -> Vec<f32> {
    (0..count).map(f32::from).collect()
}

fn struct_offsets() -> Case {
    let source = "
        struct Inner { a: f32, b: vec2f }
        struct Outer {
            v: vec3f,
            packed: f32,
            inner: array<Inner, 2>,
            @size(20) wide: f32,
            @align(32) aligned: f32,
            m: mat3x3f,
            flat: mat3x2f,
            points: array<vec3f, 2>,
        }
        @group(0) @binding(0) var<storage, read> all: array<Outer>;
        @group(0) @binding(1) var<storage, read_write> out: array<f32, 9>;
        @compute @workgroup_size(1) fn main() {
            let s = all[1];
            out = array(s.v.z, s.packed, s.inner[1].b.y, s.wide, s.aligned, s.m[2].y,
                        all[1].flat[2][1], all[1].points[1].x, f32(arrayLength(&all)));
        }";
    let in_second = [2.0_f32, 3.0, 11.0, 12.0, 24.0, 37.0, 45.0, 52.0].map(|word| 56.0 + word);
    Case::new("struct_offsets", source, 1)
        .input(&indices(112))
        .output(exactly(&[&in_second[..], &[2.0]].concat()))
}

fn padding_is_kept() -> Case {
    let source = "
        struct Item { tag: f32, at: vec3f, m: mat2x3f }
        @group(0) @binding(0) var<storage, read_write> points: array<vec3f>;
        @group(0) @binding(1) var<storage, read_write> items: array<Item, 1>;
        @compute @workgroup_size(1) fn main() {
            points[1] = -points[0];
            items = array(Item(-1, vec3(-2), mat2x3(vec3(-3.0), vec3(-4.0))));
        }";
    let item =
        [-1, 1, 2, 3, -2, -2, -2, 7, -3, -3, -3, 11, -4, -4, -4, 15].map(|n: i8| f32::from(n));
    Case::new("padding_is_kept", source, 1)
        .update(&indices(9)[1..], exactly(&[1.0_f32, 2.0, 3.0, 4.0, -1.0, -2.0, -3.0, 8.0]))
        .update(&indices(16), exactly(&item))
}

fn runtime_tail() -> Case {
    let source = "
        struct List { count: f32, items: array<vec2f> }
        struct Bare { items: array<f32> }
        @group(0) @binding(0) var<storage, read_write> list: List;
        @group(0) @binding(1) var<storage, read> bare: Bare;
        fn last() -> u32 { return arrayLength(&list.items) - 1; }
        fn finish() { let items = &list.items; (*items)[last()].y = bare.items[2]; }
        @compute @workgroup_size(1) fn main() {
            list.count = f32(10 * last() + arrayLength(&bare.items));
            finish();
        }";
    Case::new("runtime_tail", source, 1)
        .update(&indices(8), exactly(&[25.0_f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 2.0]))
        .input(&indices(5))
}

/// The first three are passed by value, and the last is too large for that.
fn uniforms() -> Case {
    let source = "
        struct Small { index: f32, m: mat3x3f, list: array<vec4f, 2> }
        @group(0) @binding(0) var<uniform> one: f32;
        @group(0) @binding(1) var<uniform> three: vec3f;
        @group(0) @binding(5) var<uniform> small: Small;
        @group(1) @binding(0) var<uniform> large: array<vec4f, 32>;
        @group(1) @binding(1) var<storage, read_write> out: array<f32, 4>;
        fn look_up(k: i32) -> vec2f { return vec2(small.list[k][k], large[30 + k][k]); }
        @compute @workgroup_size(1) fn main() {
            let k = i32(one);
            out = array(three[k + 1], small.m[k].z, look_up(k).x, look_up(k).y);
        }";
    Case::new("uniforms", source, 1)
        .input(&[1.0_f32])
        .input(&indices(3))
        .input(&indices(24))
        .input(&indices(128))
        .output(exactly(&[2.0_f32, 10.0, 21.0, 125.0]))
}

fn unused_bindings() -> Case {
    let source = "
        @group(0) @binding(3) var<storage, read_write> out: u32;
        @group(0) @binding(0) var<uniform> idle: vec4u;
        @group(0) @binding(1) var<storage, read> spare: array<u32>;
        @group(0) @binding(2) var<uniform> used: u32;
        @compute @workgroup_size(1) fn main() { out = used; }";
    Case::new("unused_bindings", source, 1)
        .input(&[1_u32; 4])
        .input(&[2_u32; 3])
        .input(&[3_u32])
        .output(exactly(&[3_u32]))
}
