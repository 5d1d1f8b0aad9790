//! Control flow, pointers, values, names and the order of evaluation.

use crate::case::{Case, exactly};
use crate::table::table;

pub(super) fn cases() -> Vec<Case> {
    vec![
        loops(),
        switches(),
        evaluation_order(),
        pointers(),
        pointers_to_parts(),
        values(),
        zeroed_variables(),
        awkward_names(),
        overrides(),
        grid_inputs(),
    ]
}

fn loops() -> Case {
    let declarations = "
        fn odd_sum(n: i32) -> i32 {
            var sum = 0;
            for (var k = 0; k < n; k++) { if k % 2 == 0 { continue; } let twice = 2 * k; sum += twice; }
            return sum;
        }
        fn continuing_sees_the_body(n: i32) -> i32 {
            var k = 0;
            var sum = 0;
            loop {
                let before = k;
                k += 2;
                if k == 4 { continue; }
                sum += 100;
                continuing { sum += before; break if k >= n; }
            }
            return sum;
        }
        fn nested(n: i32) -> i32 {
            var count = 0;
            for (var a = 0; a < n; a++) {
                for (var c = n; c > 0; c--) {
                    if c == a { break; }
                    if c == 4 { continue; }
                    if count == 7 { return 10 * a + c; }
                    count++;
                }
            }
            return -1;
        }
        fn until_wrapped(start: i32) -> i32 {
            var turns = 0;
            for (var k = start; k > 0; k += 0x10000000) { turns++; }
            return turns;
        }
        fn collatz(start: u32) -> u32 {
            var n = start;
            var steps = 0u;
            while n != 1 && steps < 1000 { n = select(n / 2, 3 * n + 1, n % 2 == 1); steps++; }
            return steps;
        }";
    table! { "loops", declarations,
        "odd_sum(i(6))" => 18,
        "odd_sum(i(0))" => 0,
        "continuing_sees_the_body(i(6))" => 206,
        "nested(i(5))" => 25,
        "until_wrapped(i(1))" => 8,
        "collatz(u(27))" => 111_u32,
    }
}

fn switches() -> Case {
    let declarations = "
        fn pick(n: i32) -> i32 {
            switch n {
                case -2147483647 - 1: { return 1; }
                case 1, 2: { if n == 2 { break; } return 2; }
                case 3, default, 4: { return 3; }
                case 5: {}
            }
            return 4;
        }
        fn in_a_loop(n: u32) -> u32 {
            var digits = 0u;
            for (var k = 0u; k < n; k++) {
                switch k { case 1u: { continue; } case 2u: { break; } default: { digits += 5; } }
                digits *= 10;
            }
            return digits;
        }
        fn chain(n: i32) -> i32 {
            if n < 0 { return 1; } else if n == 0 { return 2; } else if i(n) == 1 { return 3; }
            else if n == 2 {} else { return 5; }
            return 4;
        }";
    table! { "switches", declarations,
        "vec4(pick(i(-2147483647) - 1), pick(i(1)), pick(i(2)), pick(i(5)))" => [1, 2, 4, 4],
        "vec3(pick(i(3)), pick(i(4)), pick(i(99)))" => [3, 3, 3],
        "in_a_loop(u(4))" => 5050_u32,
        "vec4(chain(i(0)), chain(i(1)), chain(i(2)), chain(i(3)))" => [2, 3, 4, 5],
    }
}

fn evaluation_order() -> Case {
    let declarations = "
        var<private> n: i32;
        fn next() -> i32 { n++; return n; }
        fn digits(a: i32, c: i32, d: i32) -> i32 { return 100 * a + 10 * c + d; }
        fn assigned() -> vec3i {
            n = 0;
            var slots = array(10, 20, 30);
            slots[next()] += next();
            return vec3(slots[0], slots[1], slots[2]);
        }
        fn swapped() -> vec2i {
            var v = vec2(i(1), 2);
            let old = v.x;
            v = v.yx;
            v.y += old;
            return v;
        }";
    table! { "evaluation_order", declarations,
        "n + next()" => 1,
        "next() * 10 + n" => 22,
        "digits(n, next(), n)" => 233,
        "vec3(next(), n, next())" => [4, 4, 5],
        "b(false) && next() > 0" => false,
        "b(true) || next() > 0" => true,
        "n" => 5,
        "b(false) & (next() > 0)" => false,
        "select(next(), next(), b(false))" => 7,
        "n" => 8,
        "assigned()" => [10, 22, 30],
        "swapped()" => [2, 2],
    }
}

fn pointers() -> Case {
    let declarations = "
        struct Pair { first: i32, rest: array<vec3i, 2> }
        var<private> counter = 7;
        fn edit(p: ptr<function, Pair>, k: i32) { (*p).first += 1; p.rest[k] *= 2; p.rest[k].y++; }
        fn pass_on(p: ptr<function, Pair>) { edit(p, i(1)); }
        fn through_calls() -> vec4i {
            var pair = Pair(1, array(vec3(2), vec3(3)));
            pass_on(&pair);
            return vec4(pair.first, pair.rest[1]);
        }
        fn take(p: ptr<private, i32>) -> i32 { let old = *p; *p = 0; return old; }
        fn keeps_its_index() -> vec2i {
            var slots = array(1, 2);
            var k = i(0);
            let p = &slots[k];
            k = 1;
            *p = 9;
            return vec2(slots[0], slots[1]);
        }";
    table! { "pointers", declarations,
        "through_calls()" => [2, 6, 7, 6],
        "vec2(take(&counter), counter)" => [7, 0],
        "keeps_its_index()" => [9, 2],
    }
}

/// naga's SPIR-V writer fails on a pointer to a part of a variable as an argument.
fn pointers_to_parts() -> Case {
    let declarations = "
        struct Pair { first: i32, rest: array<vec3i, 2> }
        var<private> kept = Pair(1, array(vec3(2), vec3(3)));
        fn bump(p: ptr<function, i32>) { *p += 1; }
        fn double(p: ptr<function, vec3i>) { *p *= 2; (*p).y += 1; }
        fn both(p: ptr<function, Pair>, k: i32) { bump(&(*p).first); double(&p.rest[k]); }
        fn through_calls() -> vec4i {
            var pair = kept;
            both(&pair, i(1));
            return vec4(pair.first, pair.rest[1]);
        }
        fn take(p: ptr<private, i32>) -> i32 { let old = *p; *p = 0; return old; }";
    table! { "pointers_to_parts", declarations,
        "through_calls()" => [2, 6, 7, 6],
        "vec2(take(&kept.first), kept.first)" => [1, 0],
    }
    .only_translated()
}

fn values() -> Case {
    let declarations = "
        struct Point { tag: bool, at: vec3f }
        const PRIMES = array(2u, 3u, 5u, 7u);
        const POINTS = array(Point(), Point(true, vec3(vec2(1), 2)));
        const GRID = array(array(1, 2), array(3, 4));
        const TURN = mat2x3f(1, 2, 3, 4, 5, 6);
        fn reversed(from_: array<u32, 4>) -> array<u32, 4> {
            var to = from_;
            for (var k = 0; k < 4; k++) { to[k] = from_[3 - k]; }
            return to;
        }
        fn copies_are_apart() -> vec2u {
            var first = PRIMES;
            let second = first;
            first[0] = 9;
            return vec2(first[i(0)], second[i(0)]);
        }";
    table! { "values", declarations,
        "PRIMES[i(2)]" => 5_u32,
        "POINTS[u(1)].at" => [1.0, 1.0, 2.0],
        "vec2(POINTS[u(0)].tag, POINTS[u(1)].tag)" => [false, true],
        "POINTS[zero].at.z" => 0.0,
        "GRID[zero][1]" => 2,
        "GRID[i(1)][i(0)]" => 3,
        "TURN[i(1)]" => [4.0, 5.0, 6.0],
        "reversed(PRIMES)[i(1)]" => 5_u32,
        "array(vec3(f(1)), vec3(f(2)))[i(1)].z" => 2.0,
        "copies_are_apart()" => [9_u32, 2],
    }
}

fn zeroed_variables() -> Case {
    let declarations = "
        struct Mixed { flag: bool, m: mat3x3f, list: array<vec2i, 3> }
        var<private> untouched: Mixed;
        fn fresh() -> i32 { var list: array<i32, 8>; let old = list[i(3)]; list[i(3)] = 7; return old; }
        fn on_each_turn() -> i32 {
            var sum = 0;
            for (var k = 0; k < i(3); k++) { var bare: i32; var one = 1; bare++; one++; sum += bare + one; }
            return sum;
        }";
    table! { "zeroed_variables", declarations,
        "untouched.flag" => false,
        "untouched.m[i(2)]" => [0.0; 3],
        "untouched.list[i(2)]" => [0; 2],
        "fresh() + fresh()" => 0,
        "on_each_turn()" => 9,
    }
}

fn awkward_names() -> Case {
    let declarations = "
        struct float4 { int: i32, _int: i32, int_: i32, x: i32 }
        struct bytes4 { kernel: i32 }
        var<private> threadIdx = 1;
        var<private> θ = 2;
        const M_PI = array(3, 4);
        fn barrier(local: i32, global: i32) -> i32 { let half = local; return half + global; }
        fn add_i32(t2: i32) -> i32 { let t2_ = t2; { let t2 = t2_ + 1; return t2 + t2_; } }
        fn 二倍(grid: i32) -> i32 { var u03b8 = grid; var goto_ = θ; return u03b8 * goto_; }
        fn printf(void: float4) -> i32 { return void.int + void._int * void.int_ - void.x; }";
    table! { "awkward_names", declarations,
        "barrier(threadIdx, M_PI[i(1)])" => 5,
        "add_i32(i(3))" => 7,
        "二倍(bytes4(i(4)).kernel)" => 8,
        "printf(float4(i(1), 2, 3, 4))" => 3,
    }
}

fn overrides() -> Case {
    let source = "
        override width: u32 = 2;
        @id(7) override gain: f32;
        override twice = 2 * gain;
        override negate = false;
        var<workgroup> staged: array<f32, width>;
        var<private> offset = gain + 1;
        @group(0) @binding(0) var<storage, read_write> out: array<f32>;
        @compute @workgroup_size(width) fn main(@builtin(local_invocation_index) i: u32) {
            staged[i] = f32(i) * twice + offset;
            workgroupBarrier();
            out[i] = select(1.0, -1.0, negate) * staged[width - 1 - i];
        }";
    Case::new("overrides", source, 3)
        .constants(&[("width", 3.0), ("gain", 1.5), ("negate", 1.0)])
        .output(exactly(&[-8.5_f32, -5.5, -2.5]))
}

fn grid_inputs() -> Case {
    let source = "
        struct Inputs { @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u }
        @group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
        fn digits(v: vec3u) -> u32 { return dot(v, vec3u(1, 10, 100)); }
        @compute @workgroup_size(2, 3, 2) fn main(
            inputs: Inputs,
            @builtin(global_invocation_id) id: vec3u,
            @builtin(local_invocation_id) local: vec3u,
            @builtin(local_invocation_index) index: u32,
        ) {
            out[(id.z * 6 + id.y) * 6 + id.x] =
                vec4(digits(inputs.group), digits(inputs.groups), digits(local), index);
        }";
    let expected: Vec<_> = (0..6 * 6 * 8_u32)
        .map(|n| (n % 6, n / 6 % 6, n / 36))
        .flat_map(|(x, y, z)| {
            let (group, local) =
                (x / 2 + y / 3 * 10 + z / 2 * 100, x % 2 + y % 3 * 10 + z % 2 * 100);
            [group, 423, local, x % 2 + y % 3 * 2 + z % 2 * 6]
        })
        .collect();
    Case::new("grid_inputs", source, 1).grid([6, 6, 8]).output(exactly(&expected))
}
