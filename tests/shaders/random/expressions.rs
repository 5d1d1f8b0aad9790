//! Random expressions over scalars and vectors.
//!
//! A float is always a multiple of a quarter and at most 64, so that every result is exact however
//! a compiler fuses or reorders it. Only an outermost function may be inexact.

use std::fmt::Write;

use fastrand::Rng;

use super::{Comparison, INVOCATIONS, Sample, words};
use crate::case::Word;

const EXPRESSIONS: usize = 60;
const DEPTH: u32 = 3;

// In a rule, `$u`, `$i`, `$f` and `$b` stand for expressions with as many components as the result,
// and `$t` for one of the result's own type. A digit fixes the count: `$u1` is a scalar.
// `U`, `I`, `F`, `B` and `T` after `@` name those types.

const INTEGER: &[&str] = &[
    "($t + $t)",
    "($t - $t)",
    "($t * $t)",
    "($t / $t)",
    "($t % $t)",
    "($t * $t1)",
    "($t1 / $t)",
    "($t / 7)",
    "($t % 10)",
    "($t & $t)",
    "($t | $t)",
    "($t ^ $t)",
    "(~$t)",
    "($t << $u)",
    "($t >> $u)",
    "($t << @U(5))",
    "($t >> @U(31))",
    "abs($t)",
    "min($t, $t)",
    "max($t, $t)",
    "clamp($t, $t, $t)",
    "countOneBits($t)",
    "countLeadingZeros($t)",
    "countTrailingZeros($t)",
    "firstLeadingBit($t)",
    "firstTrailingBit($t)",
    "reverseBits($t)",
    "extractBits($t, $u1 % 40, $u1 % 40)",
    "insertBits($t, $t, $u1 % 40, $u1 % 40)",
    "@T(dot($t3, $t3))",
    "@T($b)",
    "@T($f)",
    "@T($f * 1e8)",
    "@T($u)",
    "@T($i)",
    "bitcast<@T>($u)",
    "bitcast<@T>($i)",
];
const SIGNED: &[&str] =
    &["(-$i)", "sign($i)", "@I(dot4I8Packed($u1, $u1))", "@I(unpack4xI8($u1)[$u1 % 4])"];
const UNSIGNED: &[&str] = &[
    "@U(dot4U8Packed($u1, $u1))",
    "@U(pack4xI8($i4))",
    "@U(pack4xU8($u4))",
    "@U(pack4xI8Clamp($i4))",
    "@U(pack4xU8Clamp($u4))",
    "@U(unpack4xU8($u1).z)",
    "@U(pack2x16float(abs($f2)))",
];
const FLOAT: &[&str] = &[
    "(@F($i % 256) / 4)",
    "@F($u & @U(63))",
    "@F($b)",
    "(-$f)",
    "abs($f)",
    "min($f, $f)",
    "max($f, $f)",
    "floor($f)",
    "ceil($f)",
    "round($f)",
    "trunc($f)",
    "fract($f)",
    "sign($f)",
    "saturate($f)",
    "step($f, $f)",
    "modf($f).fract",
    "quantizeToF16($f)",
    "clamp($f + $f, @F(-64), @F(64))",
    "trunc(($f - $f1) / 2)",
    "floor($f * $f / 64)",
    "ceil(fma($f, $f, $f) / 128)",
    "round(mix($f, $f, saturate($f1)))",
    "@F(floor(dot($f4, $f4) / 256))",
    "@F(trunc(cross($f3, $f3).y / 128))",
    "@F(floor((mat2x3($f3, $f3) * $f2).z / 128))",
    "@F(floor(($f3 * mat2x3($f3, $f3)).y / 256))",
    "@F(trunc(determinant(mat2x2($f2, $f2)) / 128))",
];
const BOOLEAN: &[&str] = &[
    "($u < $u)",
    "($i <= $i)",
    "($f > $f)",
    "($i >= $i)",
    "($u == $u)",
    "($f != $f)",
    "(!$b)",
    "($b & $b)",
    "($b | $b)",
    "($b != $b)",
    "@B($b1 && $b1)",
    "@B($b1 || $b1)",
    "@B(all($b2))",
    "@B(any($b3))",
    "@B($i)",
    "@B($f)",
];
const ANY: &[&str] = &[
    "select($t, $t, $b)",
    "select($t, $t, $b1)",
    "@T($t4[$u1 % 4])",
    "@T(vec4($t2, $t1, $t1).wzy.z)",
    "array($t, $t)[$u1 & 1]",
];
const INEXACT: &[&str] = &[
    "sin($f / 32)",
    "cos($f / 32)",
    "tanh($f / 32)",
    "atan($f)",
    "exp($f / 8)",
    "log2(abs($f) + 2)",
    "sqrt(abs($f))",
    "inverseSqrt(abs($f) + 1)",
    "pow(abs($f) + 1, $f / 32)",
    "($f / (abs($f) + 1))",
    "smoothstep(@F(-70), @F(70), $f)",
    "@F(length($f3))",
    "@F(distance($f2, $f2))",
];

pub(super) fn sample(seed: u64) -> Sample {
    let mut rng = Rng::with_seed(seed);
    let (mut body, mut outputs) = (String::new(), Vec::new());
    for _ in 0..EXPRESSIONS {
        let (kind, width) = (rng.choice(['u', 'u', 'i', 'i', 'f', 'b']).unwrap(), rng.usize(1..=4));
        let (expression, word): (_, Comparison) = match kind {
            'f' if rng.bool() => {
                let rule = rng.choice(INEXACT).unwrap();
                (expand(&mut rng, rule, kind, width, DEPTH), |x| Word::Near(f32::from_bits(x)))
            }
            'f' => (generate(&mut rng, kind, width, DEPTH), |x| Word::Float(f32::from_bits(x))),
            _ => (generate(&mut rng, kind, width, DEPTH), Word::Bits),
        };
        let to_word = if kind == 'b' { "u32" } else { "bitcast<u32>" };
        write!(body, "{{ let value = {expression};").unwrap();
        for index in 0..width {
            let part = if width == 1 { "value".into() } else { format!("value[{index}]") };
            write!(body, " out[{} + lane] = {to_word}({part});", outputs.len()).unwrap();
            outputs.extend(vec![(expression.clone(), word); INVOCATIONS]);
        }
        body.push_str(" }\n");
    }
    let source = format!(
        "@group(0) @binding(0) var<storage, read> input: array<array<vec4u, 3>>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let lane = id.x;
            let u0 = input[lane][0]; let u1 = input[lane][1]; let u2 = input[lane][2];
            let i0 = vec4i(u0); let i1 = vec4i(u1); let i2 = vec4i(u2);
            let f0 = vec4f(i0 % 256) / 4; let f1 = vec4f(i1 % 9) / 2; let f2 = vec4f(i2 % 64);
            let b0 = i0 < i1; let b1 = u1 < u2; let b2 = (u2 & vec4(1)) == vec4(0);
            {body}
        }}"
    );
    Sample { reference: source.clone(), source, input: words(&mut rng, INVOCATIONS * 12), outputs }
}

fn generate(rng: &mut Rng, kind: char, width: usize, depth: u32) -> String {
    if depth == 0 {
        let swizzle: String =
            (0..width).map(|_| rng.choice(['x', 'y', 'z', 'w']).unwrap()).collect();
        return format!("{kind}{}.{swizzle}", rng.u8(..3));
    }
    let rules = match kind {
        'u' => [INTEGER, UNSIGNED, ANY].concat(),
        'i' => [INTEGER, SIGNED, ANY].concat(),
        'f' => [FLOAT, ANY].concat(),
        _ => [BOOLEAN, ANY].concat(),
    };
    let rule = rng.choice(rules).unwrap();
    expand(rng, rule, kind, width, depth)
}

fn expand(rng: &mut Rng, rule: &str, kind: char, width: usize, depth: u32) -> String {
    let (mut text, mut rest) = (String::new(), rule.chars().peekable());
    while let Some(c) = rest.next() {
        if c != '$' && c != '@' {
            text.push(c);
            continue;
        }
        let letter = rest.next().unwrap().to_ascii_lowercase();
        let kind = if letter == 't' { kind } else { letter };
        let digit = rest.next_if(char::is_ascii_digit).and_then(|digit| digit.to_digit(10));
        let width = digit.map_or(width, |digit| digit as usize);
        let below = rng.u32(depth.saturating_sub(2)..depth);
        text += &if c == '$' { generate(rng, kind, width, below) } else { type_name(kind, width) };
    }
    text
}

fn type_name(kind: char, width: usize) -> String {
    let scalar = if kind == 'b' { "bool".into() } else { format!("{kind}32") };
    if width == 1 { scalar } else { format!("vec{width}<{scalar}>") }
}
