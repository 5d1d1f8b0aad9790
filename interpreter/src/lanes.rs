//! Steps that apply a function to each lane, or move words between the lanes of a subgroup.

use bytemuck::Zeroable;
use half::f16;
use naga::Scalar;

use crate::code::Work;
use crate::wave::{Chunk, LANES, Mask, vectorised};

/// A type of number that a lane holds in one register, or in two if it has 64 bits.
pub(crate) trait Lane: Copy + 'static {
    const SCALAR: Scalar;
    const WORDS: usize = (Self::SCALAR.width as usize).div_ceil(4);

    fn from_words(bits: u64) -> Self;
    fn to_words(self) -> u64;
}

macro_rules! lanes {
    ($($ty:ty: $scalar:ident, $from:expr, $to:expr;)*) => {$(
        impl Lane for $ty {
            const SCALAR: Scalar = Scalar::$scalar;

            #[inline(always)]
            fn from_words(bits: u64) -> Self {
                const FROM: fn(u64) -> $ty = $from;
                FROM(bits)
            }

            #[inline(always)]
            fn to_words(self) -> u64 {
                const TO: fn($ty) -> u64 = $to;
                TO(self)
            }
        }
    )*};
}

lanes! {
    bool: BOOL, |bits| bits as u32 != 0, |it| u32::from(it).wrapping_neg().into();
    u32: U32, |bits| bits as u32, |it| it.into();
    i32: I32, |bits| bits as i32, |it| (it as u32).into();
    u64: U64, |bits| bits, |it| it;
    i64: I64, |bits| bits as i64, |it| it as u64;
    f16: F16, |bits| f16::from_bits(bits as u16), |it| it.to_bits().into();
    f32: F32, |bits| f32::from_bits(bits as u32), |it| it.to_bits().into();
    f64: F64, f64::from_bits, f64::to_bits;
}

/// Its operands are the words of the result, and then those of each argument.
pub(crate) fn map<A: Lane, R: Lane, const N: usize>(
    function: impl Fn([A; N]) -> R + Send + Sync + 'static,
) -> Work {
    Box::new(move |wave, rows| {
        vectorised(
            #[inline(always)]
            || {
                let result = [wave.row(rows[0]), wave.row(rows[R::WORDS - 1])];
                let mut arguments = [result; N];
                for (argument, rows) in arguments.iter_mut().zip(rows[R::WORDS..].chunks(A::WORDS))
                {
                    *argument = [wave.row(rows[0]), wave.row(rows[A::WORDS - 1])];
                }
                for chunk in 0..result[0].len() {
                    let mut words = [[Chunk::zeroed(); 2]; N];
                    for (words, [low, high]) in words.iter_mut().zip(arguments) {
                        *words = [low[chunk].get(), high[chunk].get()];
                    }
                    let [mut low, mut high] = [Chunk::zeroed(); 2];
                    for lane in 0..LANES {
                        let mut values = [A::from_words(0); N];
                        for (value, [low, high]) in values.iter_mut().zip(&words) {
                            let high = if A::WORDS == 2 { u64::from(high.0[lane]) } else { 0 };
                            *value = A::from_words(high << 32 | u64::from(low.0[lane]));
                        }
                        let bits = function(values).to_words();
                        (low.0[lane], high.0[lane]) = (bits as u32, (bits >> 32) as u32);
                    }
                    result[0][chunk].set(low);
                    if R::WORDS == 2 {
                        result[1][chunk].set(high);
                    }
                }
            },
        );
    })
}

/// Its operands are the result, a word, and the lane of the subgroup to take that word from.
pub(crate) fn shuffle() -> Work {
    Box::new(|wave, rows| {
        let [result, words, sources] = [0, 1, 2].map(|operand| wave.row(rows[operand]));
        for ((result, words), sources) in result.iter().zip(words).zip(sources) {
            let (words, sources) = (words.get().0, sources.get().0);
            result.set(Chunk::from_fn(|lane| words[sources[lane] as usize % LANES]));
        }
    })
}

/// Its operands are the result, and a `bool`. Each lane gets the active lanes in which that is true.
pub(crate) fn ballot() -> Work {
    Box::new(|wave, rows| {
        for ((result, votes), active) in
            wave.row(rows[0]).iter().zip(wave.row(rows[1])).zip(wave.masks())
        {
            let ayes: Mask = votes.get().mask() & active;
            result.set(Chunk([ayes; LANES]));
        }
    })
}

/// It zeroes some rows, in lanes that are not active too.
pub(crate) fn clear(rows: std::ops::Range<u32>) -> Work {
    Box::new(move |wave, _| {
        rows.clone().flat_map(|row| wave.row(row)).for_each(|chunk| chunk.set(Chunk::zeroed()));
    })
}
