//! The list of operators.

use std::ffi::c_void;

use bytemuck::CheckedBitPattern;

use crate::{
    Attention, Convolution, Dropout, Gather, Instruction, Invalid, Map, Matmul, Norm, Pool, Random,
    Reduce, Resample, Rotary, Scan, Scatter, Softmax, Sort,
};

/// Which operator a call is for. The struct of its attributes describes it, and lists its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the others have a struct of their own name")]
pub enum OperatorKind {
    /// Its attributes are an array of instructions.
    Map,
    Reduce,
    Scan,
    Sort,
    Matmul,
    Convolution,
    /// It has a convolution's attributes.
    TransposedConvolution,
    /// It has a convolution's attributes.
    ConvolutionWeightGradient,
    Pool,
    /// It has a pool's attributes.
    PoolGradient,
    Resample,
    /// It has a resample's attributes.
    ResampleGradient,
    Softmax,
    /// It has a softmax's attributes.
    SoftmaxGradient,
    Norm,
    /// It has a norm's attributes.
    NormGradient,
    Attention,
    /// It has an attention's attributes.
    AttentionGradient,
    Rotary,
    Gather,
    Scatter,
    Random,
    Dropout,
}

macro_rules! operators {
    ($($variant:ident($attributes:ident) $name:literal,)*) => {
        /// An operator with its attributes. Each struct converts into the variant of its own name.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Operator<'a> {
            /// `map`: see [`Map`].
            Map(&'a [Instruction]),
            $(
                #[doc = concat!("`", $name, "`: see [`", stringify!($attributes), "`].")]
                $variant($attributes),
            )*
        }

        impl OperatorKind {
            /// Every kind.
            pub const ALL: &[Self] = &[Self::Map, $(Self::$variant,)*];

            /// Its name in messages, patterns, totals and the timeline.
            pub const fn name(self) -> &'static str {
                match self {
                    Self::Map => "map",
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl<'a> Operator<'a> {
            /// Which one it is.
            pub fn kind(&self) -> OperatorKind {
                match self {
                    Self::Map(_) => OperatorKind::Map,
                    $(Self::$variant(_) => OperatorKind::$variant,)*
                }
            }

            /// The address and the size of its attributes, as C sees them.
            #[doc(hidden)]
            pub fn to_c(&self) -> (*const c_void, usize) {
                match self {
                    Self::Map(program) => (program.as_ptr().cast(), size_of_val(*program)),
                    $(Self::$variant(it) => (std::ptr::from_ref(it).cast(), size_of_val(it)),)*
                }
            }

            /// The operator whose attributes C has given as `bytes`.
            #[doc(hidden)]
            pub fn from_c(kind: u32, bytes: &'a [u8]) -> Result<Self, Invalid> {
                let unknown = |_| Invalid(format!("{kind} is not a kind of operator"));
                let kind: OperatorKind = bytemuck::checked::try_cast(kind).map_err(unknown)?;
                let operator = match kind {
                    OperatorKind::Map => bytemuck::checked::try_cast_slice(bytes).map(Self::Map),
                    $(OperatorKind::$variant => {
                        bytemuck::checked::try_pod_read_unaligned(bytes).map(Self::$variant)
                    })*
                };
                operator.map_err(|error| misread(kind, bytes.len(), error))
            }
        }
    };
}

operators! {
    Reduce(Reduce) "reduce",
    Scan(Scan) "scan",
    Sort(Sort) "sort",
    Matmul(Matmul) "matmul",
    Convolution(Convolution) "convolution",
    TransposedConvolution(Convolution) "convolution-transposed",
    ConvolutionWeightGradient(Convolution) "convolution-weight-gradient",
    Pool(Pool) "pool",
    PoolGradient(Pool) "pool-gradient",
    Resample(Resample) "resample",
    ResampleGradient(Resample) "resample-gradient",
    Softmax(Softmax) "softmax",
    SoftmaxGradient(Softmax) "softmax-gradient",
    Norm(Norm) "norm",
    NormGradient(Norm) "norm-gradient",
    Attention(Attention) "attention",
    AttentionGradient(Attention) "attention-gradient",
    Rotary(Rotary) "rotary",
    Gather(Gather) "gather",
    Scatter(Scatter) "scatter",
    Random(Random) "random",
    Dropout(Dropout) "dropout",
}

fn misread(
    kind: OperatorKind,
    bytes: usize,
    error: bytemuck::checked::CheckedCastError,
) -> Invalid {
    let name = kind.name();
    Invalid(match error {
        bytemuck::checked::CheckedCastError::InvalidBitPattern => {
            format!("an attribute of `{name}` holds a value that its type does not have")
        }
        _ => format!("{bytes} bytes are not the attributes of `{name}`; pass their `sizeof`"),
    })
}

macro_rules! convert {
    ($($name:ident),*) => {$(
        impl From<$name> for Operator<'_> {
            fn from(attributes: $name) -> Self {
                Self::$name(attributes)
            }
        }
    )*};
}

convert!(Reduce, Scan, Sort, Matmul, Convolution, Pool, Resample, Softmax, Norm, Attention);
convert!(Rotary, Gather, Scatter, Random, Dropout);

impl<'a> From<&'a Map> for Operator<'a> {
    fn from(map: &'a Map) -> Self {
        Self::Map(map.instructions())
    }
}
