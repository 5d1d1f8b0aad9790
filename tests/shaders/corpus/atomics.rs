//! Atomics in storage and workgroup memory.

use crate::case::{Case, exactly};
use crate::table::table;

pub(super) fn cases() -> Vec<Case> {
    vec![old_values(), contended(), compare_exchange_loop(), long_atomics(), float_atomics()]
}

fn old_values() -> Case {
    let declarations = "
        var<workgroup> signed: atomic<i32>;
        var<workgroup> natural: atomic<u32>;
        fn stored(x: i32) -> i32 { atomicStore(&signed, x); return atomicLoad(&signed); }
        fn refused() -> vec2i {
            let result = atomicCompareExchangeWeak(&signed, i(0), 9);
            return vec2(result.old_value, i32(result.exchanged));
        }";
    table! { "old_values", declarations,
        "stored(i(2147483647))" => i32::MAX,
        "atomicAdd(&signed, 1)" => i32::MAX,
        "atomicMax(&signed, 6)" => i32::MIN,
        "atomicSub(&signed, -4)" => 6,
        "atomicMin(&signed, -3)" => 10,
        "atomicExchange(&signed, 12)" => -3,
        "vec3(atomicAnd(&signed, 6), atomicOr(&signed, 1), atomicXor(&signed, 7))" => [12, 4, 5],
        "refused()" => [2, 0],
        "atomicSub(&natural, 1u)" => 0_u32,
        "atomicMin(&natural, 5u)" => u32::MAX,
        "atomicLoad(&natural)" => 5_u32,
    }
}

fn contended() -> Case {
    let source = "
        struct Totals { sum: atomic<u32>, low: atomic<i32>, high: atomic<i32>, bits: atomic<u32> }
        @group(0) @binding(0) var<storage, read_write> totals: Totals;
        fn record(n: u32) {
            atomicAdd(&totals.sum, n);
            atomicMin(&totals.low, 50 - i32(n));
            atomicMax(&totals.high, 50 - i32(n));
            atomicOr(&totals.bits, 1u << (n % 20));
        }
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) { record(id.x); }";
    Case::new("contended", source, 128).update(&[0; 4], exactly(&[127 * 64, -77, 50, 0xf_ffff]))
}

fn compare_exchange_loop() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read_write> sum: atomic<u32>;
        @compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) {
            var seen = atomicLoad(&sum);
            loop {
                let wanted = bitcast<u32>(bitcast<f32>(seen) + f32(id.x));
                let result = atomicCompareExchangeWeak(&sum, seen, wanted);
                if result.exchanged { break; }
                seen = result.old_value;
            }
        }";
    Case::new("compare_exchange_loop", source, 64).update(&[0.5_f32], exactly(&[2016.5_f32]))
}

fn long_atomics() -> Case {
    let source = "
        struct Totals { sum: atomic<u64>, low: atomic<i64>, debt: atomic<i64> }
        @group(0) @binding(0) var<storage, read_write> totals: Totals;
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
            atomicAdd(&totals.sum, u64(id.x) << 30);
            atomicMin(&totals.low, (3 - i64(id.x)) << 33);
            atomicSub(&totals.debt, 1li << 32);
        }";
    Case::new("long_atomics", source, 16)
        .update(&[0_i64; 3], exactly(&[120_i64 << 30, -12 << 33, -16 << 32]))
}

fn float_atomics() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read_write> sums: array<atomic<f32>, 2>;
        @compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) {
            atomicAdd(&sums[0], f32(id.x));
            atomicSub(&sums[1], 0.5);
        }";
    Case::new("float_atomics", source, 32)
        .update(&[0.0_f32; 2], exactly(&[496.0_f32, -16.0]))
        .only_translated()
}
