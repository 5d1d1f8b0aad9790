//! The safeguards whose absence no result would show.

use polydev_wgsl::Dialect;

use crate::shader;

const DECLARATIONS: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @group(0) @binding(1) var<uniform> n: u32;
    var<workgroup> flag: u32;
    fn reset(p: ptr<function, u32>) { *p = 0; }
    fn twice(k: u32) -> u32 { return 2 * k; }
    fn wait(turns: u32) { for (var k = 0u; k < turns; k++) { workgroupBarrier(); } }";

#[track_caller]
fn assert_output_has(marker: &str, expected: bool, bodies: &[&str]) {
    for body in bodies {
        for dialect in [Dialect::CudaC, Dialect::OpenClC] {
            let source = shader(DECLARATIONS, body).translate(dialect).unwrap().source;
            assert_eq!(source.contains(marker), expected, "{body}\n{source}");
        }
    }
}

#[test]
fn a_loop_that_may_spin_is_guarded() {
    let bodies = [
        "loop { if i < n { break; } } x[i] = 1;",
        "for (var k = 0u; k <= n; k++) {}",
        "for (var k = 0u; k < n; k += 2) {}",
        "for (var k = 0u; k < 4294967295; k += 2) {}",
        "for (var k = 0u; k < 9; k += 0) {}",
        "for (var k = 9u; k > 0; k -= 2) {}",
        "for (var k = 0u; k < 9; k++) { if i == 0 { k = 0; } }",
        "for (var k = 0u; k < 9; k++) { reset(&k); }",
        "var j = 0u; for (var k = 0u; k < 9; k = j + 1) {}",
        "var k = 0u; let old = k; for (; old < 9; k++) {}",
        "var k = 0u; let old = k; for (; k < 9; k = old + 1) {}",
        "loop { if n == 0 { continue; } workgroupBarrier(); }",
    ];
    assert_output_has("turns_left", true, &bodies);
}

#[test]
fn a_loop_that_ends_or_waits_is_not_guarded() {
    let bodies = [
        "for (var k = 0u; k < n; k++) { x[k] = 1; }",
        "for (var k = n; k > i; k--) {}",
        "for (var k = -2; k <= 20; k += 4) {}",
        "for (var k = n; k != 0; k /= 2) { workgroupBarrier(); }",
    ];
    assert_output_has("turns_left", false, &bodies);
}

#[test]
fn a_barrier_that_some_may_miss_puts_the_workgroup_in_lockstep() {
    let bodies = [
        "if i > n { return; } workgroupBarrier();",
        "if x[0] == 0 { storageBarrier(); }",
        "if flag == 0 { wait(n); }",
        "wait(twice(i));",
        "var k = 0u; if i == 0 { k = 1; } wait(k);",
        "var k = 1u; if i == 0 { reset(&k); } wait(k);",
        "loop { workgroupBarrier(); if i == 0 { break; } }",
        "var k = 0u; loop { k++; continuing { break if k > i; } } wait(k);",
        "var k = 0u; while k < n { workgroupBarrier(); k += i; }",
    ];
    assert_output_has("asleep", true, &bodies);
}

#[test]
fn barriers_that_all_reach_cost_no_lockstep() {
    let bodies = [
        "if n == 0 { return; } workgroupBarrier(); if i > 0 { return; } x[0] = 1;",
        "x[i] = twice(i); wait(twice(n));",
        "wait(workgroupUniformLoad(&flag) + arrayLength(&x));",
        "for (var k = 0u; k < i; k++) { if k == 3 { break; } } workgroupBarrier();",
    ];
    assert_output_has("asleep", false, &bodies);
}

#[test]
fn opencl_takes_lockstep_over_many_branches_around_barriers() {
    let in_lockstep = |branches: usize, dialect| {
        let body = "if n > 3 { workgroupBarrier(); } x[i]++;".repeat(branches);
        shader(DECLARATIONS, &body).translate(dialect).unwrap().source.contains("asleep")
    };
    assert!(in_lockstep(8, Dialect::OpenClC));
    assert!(!in_lockstep(1, Dialect::OpenClC) && !in_lockstep(8, Dialect::CudaC));
}

#[test]
fn only_the_helpers_in_use_are_written() {
    assert_output_has("divide_u32", true, &["x[0] = i / n;"]);
    assert_output_has("divide_u32", false, &["x[0] = i / 3;"]);
}
