use polydev_wgsl::{Dialect, Error, Shader};

use crate::module;

#[track_caller]
fn error(source: &str, overrides: &[(&str, f64)]) -> Error {
    let overrides: Vec<_> = overrides.iter().map(|&(name, value)| (name.into(), value)).collect();
    Shader::parse(source, None, &overrides).and_then(|s| s.translate(Dialect::CudaC)).unwrap_err()
}

#[track_caller]
fn assert_mentions(error: &Error, parts: &[&str]) {
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

#[test]
fn what_is_left_out_is_refused_by_name_with_its_line() {
    let rows = [
        (
            "@group(0) @binding(0) var t: texture_2d<f32>;",
            "_ = textureDimensions(t);",
            "`t` is a texture",
            1,
        ),
        ("var<immediate> k: u32;", "_ = k;", "`var<immediate>`", 1),
        ("", "textureBarrier();", "`textureBarrier`", 3),
        ("enable wgpu_int16;", "let small = u16(i);", "`u16`", 3),
        (
            "@group(0) @binding(0) @coherent var<storage, read_write> x: u32;",
            "x = 1;",
            "`@coherent`",
            1,
        ),
        ("", "var huge: array<f32, 1000000>; huge[i] = 1;", "4000000 bytes", 3),
    ];
    for (declarations, body, name, line) in rows {
        let error = error(&module(declarations, body), &[]);
        assert_mentions(&error, &[name, &format!("line {line}")]);
    }
}

#[test]
fn a_workgroup_whose_variables_would_overflow_a_cpu_stack_is_refused() {
    let source = |calls: usize| {
        let calls = "scratch(i);".repeat(calls);
        format!(
            "fn scratch(i: u32) {{ var list: array<u32, 4096>; list[i] = 1; }}
            @compute @workgroup_size(256) fn main(@builtin(local_invocation_index) i: u32) {{ {calls} }}"
        )
    };
    let translate = |calls, dialect| Shader::parse(&source(calls), None, &[])?.translate(dialect);
    assert!(translate(1, Dialect::OpenClC).is_ok() && translate(2, Dialect::CudaC).is_ok());
    assert_mentions(&translate(2, Dialect::OpenClC).unwrap_err(), &["32768 bytes", "line 1"]);
}

#[test]
fn invalid_wgsl_shows_its_line_and_column() {
    let error = error(&module("// é", "let é = missing;"), &[]);
    assert_mentions(&error, &["`missing`", "line 3, column 9: let é = missing;"]);
    assert_eq!(error.line(), Some(3));
}

#[test]
fn a_validation_error_gives_its_cause() {
    let source = module("@group(0) @binding(0) var<uniform> u: u32;", "u = 1;");
    assert_eq!(error(&source, &[]).line(), Some(3));
}

#[test]
fn the_entry_points_are_listed_when_none_is_the_one() {
    let source = "@compute @workgroup_size(1) fn a() {} @compute @workgroup_size(1) fn b() {}";
    assert_mentions(&error(source, &[]), &["several", "`a`, `b`"]);
    assert_mentions(&Shader::parse(source, Some("c"), &[]).unwrap_err(), &["`c`", "`a`, `b`"]);
    assert_mentions(&error("", &[]), &["no `@compute`"]);
}

#[test]
fn a_bad_override_is_named() {
    let source = "override size: u32;\n@compute @workgroup_size(size) fn main() {}";
    assert_mentions(&error(source, &[]), &["`size`", "line 1"]);
    assert_mentions(&error(source, &[("sise", 1.0)]), &["`sise`", "`size`"]);
    for value in [0.0, -1.0, 1e30, f64::NAN] {
        assert_mentions(&error(source, &[("size", value)]), &[&format!("size = {value}")]);
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let parenthesised = format!("let x = {}i{};", "(".repeat(100_000), ")".repeat(100_000));
    assert!(Shader::parse(&module("", &parenthesised), None, &[]).is_err());
    let chain = module("", &format!("let x = i{};", " + i".repeat(5000)));
    Shader::parse(&chain, None, &[]).unwrap().translate(Dialect::OpenClC).unwrap();
    let branches = format!("if i == 0 {{}}{}", " else if i == 1 { return; }".repeat(1000));
    if let Ok(shader) = Shader::parse(&module("", &branches), None, &[]) {
        shader.translate(Dialect::OpenClC).unwrap();
    }
}
