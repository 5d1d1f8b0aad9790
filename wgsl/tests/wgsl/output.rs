//! The safeguards whose absence no result would show.

use polydev_wgsl::{Dialect, Shader, Target};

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

fn translate(body: &str, change: impl FnOnce(&mut Target)) -> String {
    let mut target = Target::new(Dialect::CudaC);
    change(&mut target);
    shader(DECLARATIONS, body).translate_for(target).unwrap().source
}

#[test]
fn an_unchecked_translation_has_no_safeguard() {
    let body = "var k = i; while x[k] != 0 { k += 2; } x[k] = flag;";
    for safeguard in ["< x_length", "turns_left", "__syncthreads"] {
        assert!(translate(body, |_| {}).contains(safeguard));
        assert!(!translate(body, |it| it.checked = false).contains(safeguard));
    }
}

#[test]
fn a_check_that_follows_from_a_counter_is_dropped_or_moved_out_of_its_loop() {
    let fixed =
        "var t: array<u32, 8>; for (var k = 0; k < 4; k++) { t[2 * k + 1] = i; } x[0] = t[1];";
    assert!(!translate(fixed, |_| {}).contains("< 8u"));
    assert!(translate(&fixed.replace("k < 4", "k <= 4"), |_| {}).contains("< 8u"));

    let source = translate("for (var k = 0u; k < n; k++) { x[i * n + k] += 1; }", |_| {});
    let loops: Vec<_> =
        source.split("for (;;)").skip(1).map(|it| it.contains("< x_length")).collect();
    assert_eq!(loops, [false, true], "{source}");
}

#[test]
fn a_return_before_a_barrier_loop_is_avoided_for_a_driver_that_cannot_take_it() {
    let for_that_driver = |body| translate(body, |it| it.returns_before_barrier_loops = false);
    assert!(for_that_driver("if n == 2 { return; } wait(n);").contains("asleep"));
    assert!(!for_that_driver("wait(n); if i > 0 { return; } x[0] = 1;").contains("asleep"));
}

#[test]
fn subgroups_are_enabled_in_any_way_that_wgsl_allows() {
    let main = "@compute @workgroup_size(4) fn main() { _ = subgroupAll(subgroupElect()); }";
    let directives = [
        "",
        "enable subgroups;",
        "/* enable f16; */ enable // why\r\n subgroups , ;",
        "enable f16, subgroups; const one = 1h;",
        "enable subgroups, f16; const one = 1h;",
        "diagnostic(off, subgroup_uniformity); enable subgroups; requires subgroup_id;",
        "fn subgroupElect() -> bool { return true; }",
    ];
    for directive in directives {
        let shader = Shader::parse(&format!("{directive}\n{main}"), None, &[]).expect(directive);
        assert!(shader.needs().subgroups);
    }
    assert!(!shader("const subgroupElect = 1u;", "_ = subgroupElect;").needs().subgroups);
    let error =
        Shader::parse("enable subgroups;\nconst subgroups = nothing;", None, &[]).unwrap_err();
    assert_eq!(error.line(), Some(2));
}
