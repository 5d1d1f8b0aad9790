//! Steps that apply a function to each lane, or move words between the lanes of a subgroup.

use half::f16;
use naga::Scalar;

use crate::code::Work;
use crate::wave::{LANES, WIDTH, each, mask_of, vectorised};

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
                let rows_of = |first: usize, words: usize| {
                    [
                        wave.row(rows[first]).as_flattened(),
                        wave.row(rows[first + words - 1]).as_flattened(),
                    ]
                };
                let result = rows_of(0, R::WORDS);
                let arguments: [_; N] =
                    each(|index| rows_of(R::WORDS + index * A::WORDS, A::WORDS));
                for at in 0..result[0].len() {
                    let words: [_; N] = each(|index| {
                        [arguments[index][0][at].get(), arguments[index][1][at].get()]
                    });
                    let mut bits = [0; WIDTH];
                    for (lane, bits) in bits.iter_mut().enumerate() {
                        let value = |index: usize| {
                            let high =
                                if A::WORDS == 2 { u64::from(words[index][1][lane]) } else { 0 };
                            A::from_words(high << 32 | u64::from(words[index][0][lane]))
                        };
                        *bits = function(each(value)).to_words();
                    }
                    result[0][at].set(each(|lane| bits[lane] as u32));
                    if R::WORDS == 2 {
                        result[1][at].set(each(|lane| (bits[lane] >> 32) as u32));
                    }
                }
            },
        );
    })
}

/// Its operands are the result, a word, and the lane of the subgroup to take that word from.
pub(crate) fn shuffle() -> Work {
    Box::new(|wave, rows| {
        let [result, words, sources] =
            [0, 1, 2].map(|operand| wave.words(rows[operand]).as_chunks::<LANES>().0);
        for ((result, words), sources) in result.iter().zip(words).zip(sources) {
            let taken: [_; LANES] = each(|lane| words[sources[lane].get() as usize % LANES].get());
            result.iter().zip(taken).for_each(|(to, taken)| to.set(taken));
        }
    })
}

/// Its operands are the result, and a `bool`. Each lane gets the active lanes in which that is true.
pub(crate) fn ballot() -> Work {
    Box::new(|wave, rows| {
        for ((result, votes), active) in
            wave.row(rows[0]).iter().zip(wave.row(rows[1])).zip(wave.masks())
        {
            let ayes = mask_of(votes) & active;
            result.iter().for_each(|to| to.set([ayes; WIDTH]));
        }
    })
}

/// It zeroes some rows, in lanes that are not active too.
pub(crate) fn clear(rows: std::ops::Range<u32>) -> Work {
    Box::new(move |wave, _| {
        rows.clone().flat_map(|row| wave.row(row).as_flattened()).for_each(|it| it.set([0; WIDTH]));
    })
}
