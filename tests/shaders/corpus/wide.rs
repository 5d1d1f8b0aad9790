//! The optional number types: `f16`, `f64` and 64-bit integers.

use half::f16;

use crate::case::{Case, exactly};
use crate::table::{Near, table};

pub(super) fn cases() -> Vec<Case> {
    vec![halves(), halves_in_memory(), doubles(), long_integers(), long_integers_in_memory()]
}

fn halves() -> Case {
    table! { "halves", "enable f16; fn h(x: f32) -> f16 { return f16(f(x)); }",
        "f32(h(2048) + h(0.5))" => 2048.0,
        "vec2f(vec2(h(1.5), 2h) * h(-3))" => [-4.5, -6.0],
        "f32(-h(7) / 2h)" => -3.5,
        "vec2(h(-1) < h(0.5), h(0) == -h(0))" => [true, true],
        "f32(dot(vec3(h(1), 2, 3), vec3(h(2))))" => 12.0,
        "vec2f(mat2x2(h(1), 2, 3, 4) * vec2(h(1), 10))" => [31.0, 42.0],
        "vec2f(vec2(sqrt(h(9)), floor(h(-1.5))))" => [3.0, -2.0].map(Near),
        "f32(select(1h, 2h, b(true)) + clamp(h(9), 0, 4))" => 6.0,
        "vec2(i32(h(-2.75)), i32(u32(h(-2.75))))" => [-2, 0],
        "f32(f16(i(-300)) + f16(b(true)))" => -299.0,
        "bitcast<u32>(vec2(h(1), h(-2.5)))" => 0xc100_3c00_u32,
    }
}

fn halves_in_memory() -> Case {
    let source = "
        enable f16;
        struct Item { scale: f16, offset: vec3h }
        @group(0) @binding(0) var<uniform> item: Item;
        @group(0) @binding(1) var<storage, read_write> x: array<f16>;
        @compute @workgroup_size(6) fn main(@builtin(local_invocation_index) i: u32) {
            x[i] = x[i] * item.scale + item.offset[i % 3];
        }";
    let item = [2.0, 99.0, 99.0, 99.0, 0.25, 0.5, 0.75, 99.0].map(f16::from_f32);
    let before = [1.0, 2.0, 3.0, -1.0, -2.0, -3.0].map(f16::from_f32);
    let after = [2.25, 4.5, 6.75, -1.75, -3.5, -5.25].map(f16::from_f32);
    Case::new("halves_in_memory", source, 6).input(&item).update(&before, exactly(&after))
}

fn doubles() -> Case {
    table! { "doubles", "enable wgpu_f64; fn d(x: f32) -> f64 { return f64(f(x)); }",
        "f32((d(1e9) + d(0.5)) - d(1e9))" => 0.5,
        "f32((d(1) + 0.0000000001lf - d(1)) * 1e10lf)" => Near(1.0),
        "vec2f(vec2(d(1), d(2)) / d(8))" => [0.125, 0.25],
        "f32(sqrt(d(81)) + floor(d(-0.5)) + abs(d(-2)))" => Near(10.0),
        "f32(dot(vec3(d(1), 2, 3), vec3(d(2))))" => 12.0,
        "vec2f(mat2x2(d(1), 2, 3, 4) * vec2(d(1), 10))" => [31.0, 42.0],
        "vec2(i32(d(1e12)), i32(d(-1e12)))" => [i32::MAX, i32::MIN],
        "vec2(u32(d(1e12)), u32(d(-1)))" => [u32::MAX, 0],
        "i32(f64(i(2147483647)) - 1)" => i32::MAX - 1,
    }
}

fn long_integers() -> Case {
    let declarations = "
        fn l(x: i64) -> i64 { return x ^ i64(i(0)); }
        fn ul(x: u64) -> u64 { return x ^ u64(u(0)); }
        fn halves(x: u64) -> vec2u { return vec2(u32(x >> 32), u32(x & 0xffffffff)); }
        const MAX = 9223372036854775807li;
        const MIN = i64(-9223372036854775807 - 1);";
    table! { "long_integers", declarations,
        "halves(ul(0xffffffff) * ul(0xffffffff))" => [0xffff_fffe_u32, 1],
        "l(MAX) + 1 == MIN" => true,
        "vec2(-l(MIN) == MIN, abs(l(MIN)) == MIN)" => [true, true],
        "vec2(l(MIN) / l(-1) == MIN, l(MIN) % l(-1) == 0)" => [true, true],
        "vec2(i32(l(7) / l(0)), i32(ul(7) % ul(0)))" => [7, 0],
        "halves(ul(1) << u(40))" => [256_u32, 0],
        "halves(ul(1) << u(65))" => [0_u32, 2],
        "i32(l(MIN) >> u(62))" => -2,
        "halves(u64(i64(i(-2))))" => [u32::MAX, u32::MAX - 1],
        "halves(u64(f(1e30)))" => [0xffff_ff00_u32, 0],
        "i64(f(-1e30)) == MIN" => true,
        "f32(ul(0x10000000000))" => 2_f32.powi(40),
        "vec2i(clamp(vec2(l(MIN), MAX), vec2(-4li), vec2(4li)))" => [-4, 4],
    }
}

fn long_integers_in_memory() -> Case {
    let source = "
        struct Sum { count: u32, total: u64 }
        @group(0) @binding(0) var<uniform> factor: u64;
        @group(0) @binding(1) var<storage, read> x: array<u64>;
        @group(0) @binding(2) var<storage, read_write> sum: Sum;
        @compute @workgroup_size(1) fn main() {
            for (var i = 0u; i < arrayLength(&x); i++) { sum.total += x[i] * factor; sum.count++; }
        }";
    Case::new("long_integers_in_memory", source, 1)
        .input(&[3_u64 << 32])
        .input(&[1_u64, 20, 300])
        .update(&[0_u64, 5], exactly(&[3_u64, (963 << 32) + 5]))
}
