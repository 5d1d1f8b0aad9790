//! Turns a list of WGSL expressions and their right values into one kernel.

use std::fmt::Write;

use crate::case::{Case, Word};

/// `i`, `u`, `f` and `b` return their argument, in a way that no compiler can see through.
const OPAQUE: &str = "
@group(0) @binding(0) var<storage, read> zero: u32;
@group(0) @binding(1) var<storage, read_write> results: array<u32>;
fn u(x: u32) -> u32 { return x ^ zero; }
fn i(x: i32) -> i32 { return x ^ i32(zero); }
fn f(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zero); }
fn b(x: bool) -> bool { return x != (zero != 0u); }
";

/// `table!(name, declarations, "expression" => value, ...)`. The expressions run in order.
macro_rules! table {
    ($name:literal, $declarations:expr, $($expression:literal => $value:expr,)+) => {
        $crate::table::build($name, $declarations, &[$(($expression, &$value)),+])
    };
}
pub(crate) use table;

/// An `f32` that may be off by a part in a thousand, as WGSL's least exact functions may.
pub(crate) struct Near(pub(crate) f32);

/// The right value of an expression, which also fixes its type.
pub(crate) trait Answer {
    fn wgsl_type(&self) -> String;
    fn words(&self) -> Vec<Word>;
}

macro_rules! scalar_answers {
    ($($rust:ty, $wgsl:literal, $word:expr;)+) => {$(
        impl Answer for $rust {
            fn wgsl_type(&self) -> String {
                $wgsl.into()
            }
            fn words(&self) -> Vec<Word> {
                vec![$word(self)]
            }
        }
    )+};
}

scalar_answers! {
    u32, "u32", |&x| Word::Bits(x);
    i32, "i32", |&x: &i32| Word::Bits(x.cast_unsigned());
    bool, "bool", |&x: &bool| Word::Bits(x.into());
    f32, "f32", |&x| Word::Float(x);
    Near, "f32", |x: &Near| Word::Near(x.0);
}

impl<T: Answer, const N: usize> Answer for [T; N] {
    fn wgsl_type(&self) -> String {
        format!("vec{N}<{}>", self[0].wgsl_type())
    }
    fn words(&self) -> Vec<Word> {
        self.iter().flat_map(Answer::words).collect()
    }
}

pub(crate) fn build(name: &str, declarations: &str, rows: &[(&str, &dyn Answer)]) -> Case {
    let (mut body, mut expected, mut labels) = (String::new(), Vec::new(), Vec::new());
    for &(expression, answer) in rows {
        let (ty, words) = (answer.wgsl_type(), answer.words());
        let to_word = if ty.contains("bool") { "u32" } else { "bitcast<u32>" };
        write!(body, "{{ let value: {ty} = {expression};").unwrap();
        for (index, &word) in words.iter().enumerate() {
            let part = if words.len() > 1 { format!("value[{index}]") } else { "value".into() };
            write!(body, " results[{}] = {to_word}({part});", expected.len()).unwrap();
            expected.push(word);
            labels.push(expression.to_owned());
        }
        body.push_str(" }\n");
    }
    let source =
        format!("{declarations}{OPAQUE}@compute @workgroup_size(1) fn main() {{\n{body}}}");
    Case::new(name, source, 1).input(&[0_u32]).output(expected).labels(labels)
}
