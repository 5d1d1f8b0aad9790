//! Loads, stores and atomics on buffers and workgroup memory.

use bytemuck::Zeroable;

use super::buffer::Unit;
use super::{Address, Indices};
use crate::code::Work;
use crate::wave::{Chunk, LANES, Mask, lanes_of, vectorised};

/// Lanes are searched for a pattern in runs of this many, which is the usual width of a tile.
const RUN: usize = 16;

/// Calls a function that is generic over the units of an access.
macro_rules! for_units {
    ($width:expr, $count:expr, $function:ident $arguments:tt) => {
        match ($width, $count) {
            (1, 1) => $function::<u8, 1> $arguments,
            (2, 1) => $function::<u16, 1> $arguments,
            (2, 4) => $function::<u16, 4> $arguments,
            (4, 1) => $function::<u32, 1> $arguments,
            (4, 2) => $function::<u32, 2> $arguments,
            (4, 4) => $function::<u32, 4> $arguments,
            other => unreachable!("{other:?} is not a size that `at_once` gives"),
        }
    };
}

/// How many of `available` neighbouring units of `width` bytes one step moves.
pub(crate) fn at_once(width: u8, available: usize) -> usize {
    match (width, available) {
        (2 | 4, 4..) => 4,
        (4, 2..) => 2,
        _ => 1,
    }
}

/// Its operands are a result for each unit, and an address.
pub(crate) fn load(buffer: usize, address: Address, width: u8, count: usize) -> Work {
    for_units!(width, count, load_units(buffer, address))
}

/// Its operands are a word for each unit, and an address.
pub(crate) fn store(buffer: usize, address: Address, width: u8, count: usize) -> Work {
    for_units!(width, count, store_units(buffer, address))
}

fn load_units<U: Unit, const N: usize>(buffer: usize, address: Address) -> Work {
    let is_dense = N == 1 && address.stride as usize == size_of::<U>();
    Box::new(move |wave, rows| {
        vectorised(
            #[inline(always)]
            || {
                let (buffer, indices) = (wave.buffers[buffer], Indices::of(wave, rows));
                let results: [_; N] = std::array::from_fn(|unit| wave.row(rows[unit]));
                let word = |unit: U| unit.into() as u32;
                for chunk in 0..results[0].len() {
                    let (targets, mut words) =
                        (indices.targets(address, chunk), [Chunk::zeroed(); N]);
                    for first in [0, RUN] {
                        if let Some(same) = targets.regular::<RUN>(first, 0) {
                            let units = buffer.read::<U, N>(same).unwrap_or([U::zeroed(); N]);
                            for (words, unit) in words.iter_mut().zip(units) {
                                words.0[first..][..RUN].fill(word(unit));
                            }
                        } else if is_dense
                            && let Some(start) = targets.regular::<RUN>(first, 1)
                            && let Some(units) = buffer.read::<U, RUN>(start)
                        {
                            for (slot, unit) in words[0].0[first..].iter_mut().zip(units) {
                                *slot = word(unit);
                            }
                        } else {
                            let mut offsets = [0; RUN];
                            for (lane, offset) in (first..).zip(&mut offsets) {
                                *offset = targets.of(lane);
                            }
                            for (lane, offset) in (first..).zip(offsets) {
                                let units = buffer.read::<U, N>(offset).unwrap_or([U::zeroed(); N]);
                                for (words, unit) in words.iter_mut().zip(units) {
                                    words.0[lane] = word(unit);
                                }
                            }
                        }
                    }
                    for (result, words) in results.iter().zip(words) {
                        result[chunk].set(words);
                    }
                }
            },
        );
    })
}

fn store_units<U: Unit, const N: usize>(buffer: usize, address: Address) -> Work {
    let is_dense = N == 1 && address.stride as usize == size_of::<U>();
    Box::new(move |wave, rows| {
        vectorised(
            #[inline(always)]
            || {
                let (buffer, indices) = (wave.buffers[buffer], Indices::of(wave, rows));
                let values: [_; N] = std::array::from_fn(|unit| wave.row(rows[unit]));
                for (chunk, &active) in wave.masks().iter().enumerate() {
                    let targets = indices.targets(address, chunk);
                    let words = values.map(|row| row[chunk].get());
                    let unit = |unit: usize, lane: usize| U::truncate(words[unit].0[lane].into());
                    for first in [0, RUN] {
                        let run: Mask = Mask::MAX >> (LANES - RUN) << first;
                        if is_dense
                            && active & run == run
                            && let Some(start) = targets.regular::<RUN>(first, 1)
                            && let units = std::array::from_fn(|lane| unit(0, first + lane))
                            && buffer.write::<U, RUN>(start, units).is_some()
                        {
                            continue;
                        }
                        for lane in lanes_of(active & run) {
                            buffer.write::<U, N>(
                                targets.of(lane),
                                std::array::from_fn(|n| unit(n, lane)),
                            );
                        }
                    }
                }
            },
        );
    })
}

/// Its operands are the old value, the two arguments that `change` gets after that, and an address.
/// Each of the three has two words.
pub(crate) fn atomic<U: Unit>(
    buffer: usize,
    address: Address,
    change: fn(u64, [u64; 2]) -> u64,
) -> Work {
    Box::new(move |wave, rows| {
        let (buffer, indices) = (wave.buffers[buffer], Indices::of(wave, rows));
        for (chunk, &active) in wave.masks().iter().enumerate() {
            let targets = indices.targets(address, chunk);
            let words = [2, 3, 4, 5].map(|operand| wave.row(rows[operand])[chunk].get());
            let [mut low, mut high] = [Chunk::zeroed(); 2];
            for lane in lanes_of(active) {
                let word = |operand: usize| u64::from(words[operand].0[lane]);
                let arguments = [word(1) << 32 | word(0), word(3) << 32 | word(2)];
                let old = buffer.update::<U>(targets.of(lane), |old| {
                    U::truncate(change(old.into(), arguments))
                });
                let old = old.map_or(0, U::into);
                (low.0[lane], high.0[lane]) = (old as u32, (old >> 32) as u32);
            }
            wave.row(rows[0])[chunk].set(low);
            wave.row(rows[1])[chunk].set(high);
        }
    })
}
