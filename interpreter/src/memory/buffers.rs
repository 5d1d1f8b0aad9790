//! Loads, stores and atomics on buffers and workgroup memory.

use std::cell::Cell;

use wide::u32x4;

use super::buffer::Unit;
use super::{Address, Buffer, Indices, Targets};
use crate::code::Work;
use crate::wave::{Vector, WIDTH, each, vectorised};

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
    Box::new(move |wave, rows| {
        vectorised(
            #[inline(always)]
            || {
                let (buffer, indices) = (wave.buffers[buffer], Indices::of(wave, address, rows));
                indices.in_batches(
                    #[inline(always)]
                    |targets| {
                        let lanes = targets.lanes.clone();
                        if buffer.holds::<U>(&targets, N) {
                            let vectors = lanes.start / WIDTH..lanes.end / WIDTH;
                            let results =
                                each(|unit| &wave.row(rows[unit]).as_flattened()[vectors.clone()]);
                            // SAFETY: it holds them.
                            return buffer.specialised(
                                #[inline(always)]
                                |buffer| unsafe { gather::<U, N>(buffer, &targets, results) },
                            );
                        }
                        let results: [_; N] = each(|unit| wave.words(rows[unit]));
                        for lane in lanes {
                            let units =
                                indices.target(lane).and_then(|target| buffer.read::<U, N>(target));
                            for (result, unit) in
                                results.iter().zip(units.unwrap_or([U::zeroed(); N]))
                            {
                                result[lane].set(widen(unit));
                            }
                        }
                    },
                );
            },
        );
    })
}

/// # Safety
/// The buffer [holds](Buffer::holds) `N` units at each of the targets.
#[inline(always)]
unsafe fn gather<U: Unit, const N: usize>(
    buffer: Buffer<'_>,
    targets: &Targets<'_>,
    results: [&[Cell<Vector>]; N],
) {
    // SAFETY: the caller vouches for each target.
    let read = |target: u32| unsafe { buffer.get::<U, N>(target as usize) };
    let vectors = targets.vectors().iter().enumerate();
    if targets.are_regular(0) {
        for (at, vector) in vectors {
            results
                .iter()
                .zip(read(vector[0]))
                .for_each(|(result, unit)| result[at].set([widen(unit); WIDTH]));
        }
    } else if N == 1 && targets.are_dense::<U>() {
        for (result, vector) in results[0].iter().zip(targets.vectors()) {
            // SAFETY: those are the vector's targets, which do not wrap.
            let units = unsafe { buffer.get::<U, WIDTH>(vector[0] as usize) };
            result.set(each(|lane| widen(units[lane])));
        }
    } else if N == 4 {
        for (at, vector) in vectors {
            let mut halves = [[u32x4::splat(0); 4]; 2];
            for (lane, &target) in halves.as_flattened_mut().iter_mut().zip(vector) {
                let units = read(target);
                *lane = u32x4::from_array(each(|unit| widen(units[unit % N])));
            }
            let [low, high] = [u32x4::transpose(halves[0]), u32x4::transpose(halves[1])];
            (0..N).for_each(|unit| {
                results[unit][at].set(bytemuck::cast([low[unit % 4], high[unit % 4]]))
            });
        }
    } else {
        for (at, vector) in vectors {
            for (lane, &target) in vector.iter().enumerate() {
                results.iter().zip(read(target)).for_each(|(result, unit)| {
                    result[at].as_array_of_cells()[lane].set(widen(unit))
                });
            }
        }
    }
}

#[inline(always)]
fn widen(unit: impl Unit) -> u32 {
    unit.into() as u32
}

fn store_units<U: Unit, const N: usize>(buffer: usize, address: Address) -> Work {
    Box::new(move |wave, rows| {
        vectorised(
            #[inline(always)]
            || {
                let (buffer, indices) = (wave.buffers[buffer], Indices::of(wave, address, rows));
                let values: [_; N] = each(|unit| wave.words(rows[unit]));
                let write = |lane: usize| {
                    let units = each(|unit| U::truncate(values[unit][lane].get().into()));
                    indices.target(lane).and_then(|target| buffer.write::<U, N>(target, units));
                };
                if !wave.is_full() {
                    return wave.active(0..indices.index.len()).for_each(write);
                }
                indices.in_batches(
                    #[inline(always)]
                    |targets| {
                        if !buffer.holds::<U>(&targets, N) {
                            return targets.lanes.for_each(write);
                        }
                        let values = each(|unit| &values[unit][targets.lanes.clone()]);
                        // SAFETY: it holds them.
                        buffer.specialised(
                            #[inline(always)]
                            |buffer| unsafe { scatter::<U, N>(buffer, &targets, values) },
                        );
                    },
                );
            },
        );
    })
}

/// # Safety
/// As for [`gather`].
#[inline(always)]
unsafe fn scatter<U: Unit, const N: usize>(
    buffer: Buffer<'_>,
    targets: &Targets<'_>,
    values: [&[Cell<u32>]; N],
) {
    let narrow = |word: &Cell<u32>| U::truncate(word.get().into());
    if N == 1 && targets.are_dense::<U>() {
        for (words, vector) in values[0].as_chunks::<WIDTH>().0.iter().zip(targets.vectors()) {
            // SAFETY: those are the vector's targets, which do not wrap.
            unsafe {
                buffer.set::<U, WIDTH>(vector[0] as usize, each(|lane| narrow(&words[lane])))
            };
        }
        return;
    }
    for (lane, &target) in targets.each.iter().enumerate() {
        // SAFETY: the caller vouches for each target.
        unsafe { buffer.set::<U, N>(target as usize, each(|unit| narrow(&values[unit][lane]))) };
    }
}

/// Its operands are the old value, the two arguments that `change` gets after that, and an address.
/// Each of the three has two words.
pub(crate) fn atomic<U: Unit>(
    buffer: usize,
    address: Address,
    change: fn(u64, [u64; 2]) -> u64,
) -> Work {
    Box::new(move |wave, rows| {
        let (buffer, indices) = (wave.buffers[buffer], Indices::of(wave, address, rows));
        let words: [_; 6] = each(|operand| wave.words(rows[operand]));
        for lane in wave.active(0..indices.index.len()) {
            let word = |operand: usize| u64::from(words[operand][lane].get());
            let arguments = [2, 4].map(|low| word(low + 1) << 32 | word(low));
            let change = |old: U| U::truncate(change(old.into(), arguments));
            let old = indices
                .target(lane)
                .and_then(|target| buffer.update(target, change))
                .map_or(0, U::into);
            words[0][lane].set(old as u32);
            words[1][lane].set((old >> 32) as u32);
        }
    })
}
