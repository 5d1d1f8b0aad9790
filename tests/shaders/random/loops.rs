//! Random `for` loops whose indices come near both ends of an array, and wrap.

use fastrand::Rng;

pub(super) const INVOCATIONS: usize = 256;
pub(super) const LOOPS: usize = 24;
pub(super) const LENGTH: u32 = 40;

/// The shader, and four parameters for each invocation.
pub(super) fn sample(seed: u64) -> (String, Vec<i32>) {
    const FAR: [i32; 6] = [i32::MAX, i32::MAX - 2, i32::MIN, 1 << 30, 1 << 16, -(1 << 16)];
    let rng = &mut Rng::with_seed(seed);
    let mut parameter =
        || if rng.u32(..12) == 0 { FAR[rng.usize(..FAR.len())] } else { rng.i32(-2..14) };
    let parameters = (0..4 * INVOCATIONS).map(|_| parameter()).collect();
    let loops: String = (0..LOOPS).map(|number| nest(rng, number)).collect();
    let source = format!(
        "@group(0) @binding(0) var<storage, read> parameters: array<vec4i>;
        @group(0) @binding(1) var<storage, read> x: array<u32>;
        @group(0) @binding(2) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{
            var table = array(1u, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
            {loops}
        }}"
    );
    (source, parameters)
}

fn nest(rng: &mut Rng, number: usize) -> String {
    let ty = if rng.bool() { "u32" } else { "i32" };
    let mut names = vec!["p.x", "p.y", "p.z", "p.w"];
    let mut code =
        format!("{{ let p = vec4<{ty}>(parameters[id.x]); var sum = 0u; var turns = 0;\n");
    let counters = &["j", "k"][..rng.usize(1..=2)];
    for counter in counters {
        let (start, end, test) =
            (term(rng, &names, ty, 1), term(rng, &names, ty, 1), ["<", "<", "<="][rng.usize(..3)]);
        let step = ["1", "1", "3", "p.w"][rng.usize(..4)];
        code += &format!(
            "for (var {counter} = {start}; {counter} {test} {end}; {counter} += {step}) {{\n"
        );
        code += "turns++; if turns > 60 { break; }\n";
        names.extend([*counter; 3]);
    }
    let array = ["x", "x", "table"][rng.usize(..3)];
    code += &format!(
        "sum = sum * 3u + {array}[{} + {}];\n",
        names[names.len() - 1],
        term(rng, &names, ty, 2)
    );
    code + &"}".repeat(counters.len()) + &format!("out[id.x * {LOOPS}u + {number}u] = sum; }}\n")
}

fn term(rng: &mut Rng, names: &[&str], ty: &str, depth: u32) -> String {
    let (name, constant) = (names[rng.usize(..names.len())], rng.u32(1..5));
    if depth == 0 {
        return name.into();
    }
    let (a, b) = (term(rng, names, ty, depth - 1), term(rng, names, ty, depth - 1));
    match rng.u32(..12) {
        0 => format!("{ty}({constant})"),
        1 => name.into(),
        2 => format!("min({a}, {b})"),
        3 => format!("max({a}, {b})"),
        4 => format!("{ty}(i32(u32({a})))"),
        5..8 => format!("({a} {} {b})", ["+", "-", "*"][rng.usize(..3)]),
        _ => format!(
            "({a} {} {constant})",
            ["+", "-", "*", "/", "%", "&", "<<", ">>"][rng.usize(..8)]
        ),
    }
}
