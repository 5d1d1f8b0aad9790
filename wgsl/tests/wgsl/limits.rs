//! Shaders that are longer, or nest deeper, than any real one.

use polydev_wgsl::{Dialect, Shader};

use crate::{module, shader};

fn chain(count: usize, link: impl Fn(usize) -> String) -> String {
    (0..count).map(link).collect()
}

/// For each kind of nesting, a shader with `count` levels of it.
fn nested(kind: &str, count: usize) -> String {
    match kind {
        "operators" => module("", &format!("let sum = i{};", " + i".repeat(count))),
        "operators in brackets" => {
            let half = "~".repeat(count / 2);
            module("", &format!("let sum = {half}max({half}i, 1u);"))
        }
        "`else`" => module("", &(chain(count, |k| format!("if i == {k} {{}} else ")) + "{}")),
        "calls" => {
            let functions = chain(count - 1, |k| format!("fn f{}() {{ f{k}(); }}", k + 1));
            module(&format!("fn f0() {{}} {functions}"), &format!("f{}();", count - 1))
        }
        "types" => {
            let types = chain(count - 1, |k| format!("struct S{} {{ a: S{k} }}", k + 1));
            module(&format!("struct S0 {{ a: u32 }} {types}"), &format!("var s: S{};", count - 1))
        }
        "expressions" => {
            let functions = chain(count, |k| format!("fn f{}() {{ f{k}(); f{k}(); }}", k + 1));
            module(&format!("fn f0() {{}} {functions}"), &format!("f{count}();"))
        }
        "expressions that are statements" => {
            let functions = chain(count, |k| format!("fn f{}() {{ f{k}(); f{k}(); }}", k + 1));
            let first = format!("fn f0() {{ {} }}", "workgroupBarrier();".repeat(1000));
            module(&(first + &functions), &format!("f{count}();"))
        }
        "parts" => {
            let doubled = chain(count, |k| format!("const c{} = array(c{k}, c{k});", k + 1));
            module(&format!("const c0 = array(1u, 2u); {doubled}"), "")
        }
        "declarations" => module(&chain(count, |k| format!("alias A{k} = u32;")), ""),
        _ => module("", &" ".repeat(count)),
    }
}

#[test]
fn each_limit_takes_what_is_within_it_and_names_what_is_beyond() {
    for (kind, within, beyond) in [
        ("operators", 8000, 200_000),
        ("operators in brackets", 8000, 8200),
        ("`else`", 2048, 2049),
        ("calls", 255, 256),
        ("types", 255, 256),
        ("expressions", 10, 60),
        ("expressions that are statements", 4, 12),
        ("parts", 10, 26),
        ("declarations", 1000, 33_000),
        ("MiB", 4_000_000, 4 << 20),
    ] {
        let accepted = Shader::parse(&nested(kind, within), None, &[]);
        accepted.and_then(|it| it.translate(Dialect::OpenClC)).unwrap_or_else(|it| panic!("{it}"));
        let error = Shader::parse(&nested(kind, beyond), None, &[]).unwrap_err().to_string();
        assert!(error.contains(kind.split(' ').next().unwrap()), "{kind}: {error}");
    }
}

#[test]
fn long_lists_comments_and_sequences_do_not_count_as_nesting() {
    let table = format!("const table = array({});", "-1.5 * -2.0 + -1.0, ".repeat(2000));
    let comments = format!("// {0}\n/* /* {0} */ {0} */", "else - ".repeat(9000));
    let sequence = "if i == 1 + 1 {} else {}".repeat(5000);
    assert_eq!(shader(&table, &(comments + &sequence)).branch_depth(), 1);
}

#[test]
fn arms_exits_and_calls_add_to_the_depth_of_branches() {
    let leaves = "fn leaves(i: u32) { if i == 0 { return; } if i == 1 { return; } }";
    for (body, depth) in [
        ("", 0),
        ("if i == 0 {} else if i == 1 {} else if i == 2 {}", 3),
        ("switch i { case 0, 1: {} case 2: { if i == 0 {} } default: {} }", 4),
        ("if i == 0 { return; } if i == 1 { return; } if i == 2 {}", 3),
        ("if i == 0 { leaves(i); } leaves(i); leaves(i);", 3),
        ("loop { if i == 0 { break; } if i == 1 { break; } } if i == 2 {}", 3),
    ] {
        assert_eq!(shader(leaves, body).branch_depth(), depth, "{body}");
    }
}

#[test]
fn only_turns_that_are_sure_are_counted() {
    let hundred = "fn hundred() { for (var k = 0; k < 100; k++) {} }";
    for (body, turns) in [
        ("for (var j = 10u; j <= 1000; j += 2) {}", 496),
        ("for (var j = 0; j < 300; j++) { for (var k = 0; k < 300; k++) {} }", 90_300),
        ("hundred(); for (var j = 0; j < 4; j++) { hundred(); }", 500),
        ("for (var j = 0u; j < i; j++) { hundred(); }", 0),
        ("for (var j = i; j < 1000; j++) {}", 0),
        ("for (var j = 0u; j < 1000; j++) { if j == i { break; } }", 0),
        ("for (var j = 0u; j < 1000; j++) { j += i; }", 0),
        ("var j = 0u; j = i; for (; j < 1000; j++) {}", 0),
        ("if i == 0 { hundred(); }", 0),
    ] {
        assert_eq!(shader(hundred, body).loop_turns(), turns, "{body}");
    }
}
