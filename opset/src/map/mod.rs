//! Work that is done on each element by itself.

mod builder;

pub use builder::{IntoValue, Map, MapBuilder, Value};
use bytemuck::CheckedBitPattern;

use crate::Element;

/// One step of a map. Its result has the type `element`, to which it is rounded or wrapped.
///
/// A map runs its instructions in order for each element of its outputs, which have one shape. The
/// inputs are broadcast to that shape. An output may be exactly an input.
#[derive(Clone, Copy, Debug, PartialEq, CheckedBitPattern)]
#[repr(C)]
#[non_exhaustive]
pub struct Instruction {
    /// What it does.
    pub opcode: Opcode,
    /// The type of its result, and of its arguments unless the opcode says otherwise.
    pub element: Element,
    /// The positions of the earlier instructions whose results it takes.
    pub arguments: [u32; 3],
    /// Zero. Instructions lie in arrays, so this is their only room to grow.
    #[doc(hidden)]
    pub reserved: u32,
    /// An integer or boolean constant, or the number of an operand.
    pub integer: i64,
    /// A float constant.
    pub real: f64,
}

impl Instruction {
    /// One whose `integer` and `real` are zero. Arguments beyond the opcode's are ignored.
    pub fn new(opcode: Opcode, element: Element, arguments: [u32; 3]) -> Self {
        Self { opcode, element, arguments, reserved: 0, integer: 0, real: 0.0 }
    }
}

/// What an instruction does. Floats follow C's functions of the same names. Integers wrap, and
/// dividing one by zero gives zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the others are named as in C")]
pub enum Opcode {
    /// The element of input number `integer`, converted as by a cast.
    Input,
    /// Stores its argument in output number `integer`, converted as by a cast.
    Output,
    /// `real` for a float, and else `integer`, which the type must hold. Another value compiles nothing.
    Constant,
    /// Its argument, plus the element's position along the axis `integer`. -1 is the last axis.
    Position,
    /// Its argument, which has any type. A float becomes an integer by dropping its fraction and
    /// stopping at the range of 32 or 64 bits, with 0 for NaN. Narrower integers then wrap.
    Cast,
    /// Its second argument where its first, a boolean, is true, and else its third.
    Select,

    Neg,
    Abs,
    /// -1, 0 or 1, and 0 for NaN.
    Sign,
    /// The greater of its argument and zero.
    Relu,
    Add,
    Sub,
    Mul,
    /// Integers round towards zero.
    Div,
    /// The remainder that has the sign of the dividend, as in C.
    Rem,
    /// Division that rounds down, as in Python.
    FloorDiv,
    /// The remainder that has the sign of the divisor, as in Python.
    FloorRem,
    /// Whole powers are exact wherever the result is.
    Pow,
    /// NaN if either is.
    Min,
    /// NaN if either is.
    Max,

    /// Comparisons take two of any one type, and give a boolean.
    Equal,
    NotEqual,
    Less,
    LessEqual,

    /// The opcodes from this one to `Shr` take only integers and booleans.
    Not,
    And,
    Or,
    Xor,
    /// A shift by a negative count, or by the width or more, shifts every bit out.
    Shl,
    Shr,

    /// The opcodes from this one to `Copysign` take only floats.
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    Trunc,
    Sqrt,
    /// One over the square root.
    Rsqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Sigmoid,
    Softplus,
    Silu,
    /// The derivative of SiLU, by which a gradient is multiplied.
    SiluSlope,
    Gelu,
    /// The derivative of GELU.
    GeluSlope,
    /// GELU's approximation by tanh.
    GeluTanh,
    /// The derivative of that approximation.
    GeluTanhSlope,
    Atan2,
    Copysign,
}

impl Opcode {
    /// How many arguments it takes.
    pub const fn arity(self) -> usize {
        use Opcode::*;
        match self {
            Input | Constant => 0,
            Select => 3,
            Add | Sub | Mul | Div | Rem | FloorDiv | FloorRem | Pow | Min | Max | Atan2
            | Copysign | And | Or | Xor | Shl | Shr | Equal | NotEqual | Less | LessEqual => 2,
            _ => 1,
        }
    }

    /// Whether it is a comparison, which gives a boolean.
    #[doc(hidden)]
    pub const fn compares(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Less | Self::LessEqual)
    }
}
