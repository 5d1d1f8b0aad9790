use polydev_wgsl::{BindingKind, Scalar, Shader};

use crate::shader;

#[test]
fn bindings_are_sorted_and_described() {
    let shader = shader(
        "struct List { count: atomic<u32>, items: array<vec3f> }
        @group(1) @binding(0) var<storage, read_write> list: List;
        @group(0) @binding(7) var<storage, read_write> idle: array<mat2x2f, 3>;
        @group(0) @binding(2) var<storage, read> input: array<i32>;
        @group(0) @binding(0) var<uniform> size: vec3u;",
        "atomicAdd(&list.count, size.x + u32(input[0]));",
    );
    let found: Vec<_> = (shader.bindings().iter())
        .map(|b| (b.name.as_str(), b.kind, b.min_bytes, b.alignment, b.written, b.scalar))
        .collect();
    let expected = [
        ("size", BindingKind::Uniform, 12, 16, false, Some(Scalar::U32)),
        ("input", BindingKind::Read, 4, 4, false, Some(Scalar::I32)),
        ("idle", BindingKind::ReadWrite, 48, 8, false, Some(Scalar::F32)),
        ("list", BindingKind::ReadWrite, 32, 16, true, None),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_store_in_a_called_function_counts_as_a_write() {
    let declarations = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        fn mark() { let p = &x; (*p)[0] = 1; }";
    assert!(shader(declarations, "mark();").bindings()[0].written);
    assert!(!shader(declarations, "_ = x[0];").bindings()[0].written);
}

#[test]
fn uniforms_go_by_value_while_they_fit() {
    let declarations: String = (0..)
        .zip([17, 16, 15, 2, 1])
        .map(|(n, length)| {
            format!("@group(0) @binding({n}) var<uniform> u{n}: array<vec4f, {length}>;")
        })
        .collect();
    let by_value: Vec<_> =
        shader(&declarations, "").bindings().iter().map(|b| b.by_value()).collect();
    assert_eq!(by_value, [false, true, true, false, true]);
}

#[test]
fn each_entry_point_has_its_own_bindings_and_needs() {
    let source = "enable f16;
        @group(0) @binding(0) var<storage, read_write> narrow: f16;
        @group(0) @binding(0) var<storage, read_write> long: atomic<u64>;
        @group(0) @binding(1) var image: texture_2d<f32>;
        @compute @workgroup_size(1) fn first() { narrow = 1h; }
        @compute @workgroup_size(2, 3) fn second() { atomicAdd(&long, 1lu); }
        @fragment fn paint() -> @location(0) vec4f { return textureLoad(image, vec2(0), 0); }";
    let [first, second] =
        ["first", "second"].map(|name| Shader::parse(source, Some(name), &[]).unwrap());
    let summary = |shader: &Shader| {
        let names: Vec<_> = shader.bindings().iter().map(|b| b.name.clone()).collect();
        let needs = shader.needs();
        (names, shader.workgroup_size(), [needs.f16, needs.f64, needs.int64, needs.int64_atomics])
    };
    assert_eq!(summary(&first), (vec!["narrow".into()], [1, 1, 1], [true, false, false, false]));
    assert_eq!(summary(&second), (vec!["long".into()], [2, 3, 1], [false, false, true, true]));
}

#[test]
fn a_type_that_only_an_expression_has_is_needed() {
    assert!(shader("enable wgpu_f64;", "let x = f32(f64(i) * 0.1);").needs().f64);
    assert!(!shader("", "let x = quantizeToF16(unpack2x16float(i));").needs().f16);
}

#[test]
fn overrides_set_sizes_by_name_or_id() {
    let source = "@id(3) override side = 1u;
        var<workgroup> tile: array<f32, side * side>;
        @compute @workgroup_size(side, side) fn main() { tile[0] = 1; }";
    for key in ["side", "3"] {
        let shader = Shader::parse(source, None, &[(key.into(), 5.0)]).unwrap();
        assert_eq!((shader.workgroup_size(), shader.workgroup_bytes()), ([5, 5, 1], 112));
    }
}
