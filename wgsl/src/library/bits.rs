//! The built-in functions of integers.

use std::fmt::Write;

use naga::{MathFunction as M, Scalar, ScalarKind};

use super::Library;
use super::scalars::Rule;
use crate::Dialect;

impl Library<'_> {
    pub(super) fn integer(&mut self, function: M, scalar: Scalar) -> Rule {
        let (ty, unsigned, bits) = (self.numeric(scalar), self.unsigned(scalar), 8 * scalar.width);
        let signed = scalar.kind == ScalarKind::Sint;
        let a = if signed { format!("({unsigned})a") } else { "a".to_owned() };
        let long = if bits == 64 { "ll" } else { "" };
        let clz = self.dialect.pick(format!("__clz{long}"), "clz".into());
        let popcount = self.dialect.pick(format!("__popc{long}"), "popcount".into());
        let trailing_zeros = format!("({ty}){popcount}(~{a} & ({a} - 1))");
        // Cuts a field to the bits that exist. An empty one would need a shift by the full width.
        let clamp_field = |offset: &str, count: &str, if_empty: &str| {
            format!(
                "if ({offset} >= {bits} || {count} == 0) return {if_empty};\n\
                 if ({count} > {bits} - {offset}) {count} = {bits} - {offset};"
            )
        };

        Rule::Returns(match function {
            M::Abs if signed => format!("a < 0 ? ({ty})-{a} : a"),
            M::Abs => "a".into(),
            M::Min => "a < b ? a : b".into(),
            M::Max => "a > b ? a : b".into(),
            M::Clamp => return Rule::Body("if (a < b) a = b;\nreturn a < c ? a : c;".into()),
            M::Sign => "(a > 0) - (a < 0)".into(),
            M::CountOneBits => format!("({ty}){popcount}({a})"),
            M::CountLeadingZeros => format!("({ty}){clz}({a})"),
            M::CountTrailingZeros => trailing_zeros,
            M::FirstTrailingBit => format!("a == 0 ? ({ty})-1 : {trailing_zeros}"),
            M::FirstLeadingBit => {
                let magnitude = if signed { "a < 0 ? ~a : a" } else { "a" };
                format!("{} - ({ty}){clz}({magnitude})", bits - 1)
            }
            M::ReverseBits if self.dialect == Dialect::CudaC => format!("({ty})__brev{long}({a})"),
            M::ReverseBits => {
                return Rule::Body(format!("{unsigned} r = {a};\n{}return ({ty})r;", swaps(bits)));
            }
            M::ExtractBits => {
                let field = format!("({ty})({a} << ({bits} - b - c)) >> ({bits} - c)");
                return Rule::Body(format!("{}\nreturn {field};", clamp_field("b", "c", "0")));
            }
            M::InsertBits => {
                return Rule::Body(format!(
                    "{}\n{unsigned} mask = (~({unsigned})0 >> ({bits} - d)) << c;\n\
                     return ({ty})(({a} & ~mask) | ((({unsigned})b << c) & mask));",
                    clamp_field("c", "d", "a")
                ));
            }
            other => unreachable!("{other:?} takes no integers"),
        })
    }
}

/// Statements that reverse `r`: they swap its single bits, then its pairs, and so on to its halves.
fn swaps(bits: u8) -> String {
    let suffix = if bits == 64 { "UL" } else { "u" };
    let mut statements = String::new();
    for width in (0..bits.ilog2()).map(|power| 1_u32 << power) {
        let mask = (u64::MAX / ((1 << width) + 1)) >> (64 - bits);
        let mask = format!("{mask:#x}{suffix}");
        let _ = writeln!(statements, "r = ((r >> {width}) & {mask}) | ((r & {mask}) << {width});");
    }
    statements
}
