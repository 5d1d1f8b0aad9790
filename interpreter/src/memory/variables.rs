//! Reading and writing a variable's rows, or a table of constants, by an index.

use std::sync::Arc;

use super::{Address, Indices, NOWHERE, Targets};
use crate::code::Work;
use crate::wave::{WIDTH, Wave, vectorised};

/// The one row of all lanes, as there is in a loop over an array.
#[inline(always)]
fn shared_row(targets: &Targets<'_>) -> Option<u32> {
    let least = targets.each.iter().fold(u32::MAX, |least, &row| least.min(row));
    (least == targets.greatest && least != NOWHERE).then_some(least)
}

/// Its operands are the result, and an address.
pub(crate) fn load(address: Address) -> Work {
    Box::new(move |wave, rows| {
        vectorised(
            #[inline(always)]
            || {
                Indices::of(wave, address, rows).in_batches(
                    #[inline(always)]
                    |targets| match shared_row(&targets) {
                        Some(row) => copy(wave, [rows[0], row], &targets),
                        None => targets.lanes.zip(targets.each).for_each(|(lane, &row)| {
                            wave.words(rows[0])[lane].set(if row == NOWHERE {
                                0
                            } else {
                                wave.words(row)[lane].get()
                            });
                        }),
                    },
                );
            },
        );
    })
}

/// Its operands are a word, and an address.
pub(crate) fn store(address: Address) -> Work {
    Box::new(move |wave, rows| {
        vectorised(
            #[inline(always)]
            || {
                Indices::of(wave, address, rows).in_batches(
                    #[inline(always)]
                    |targets| match shared_row(&targets).filter(|_| wave.is_full()) {
                        Some(row) => copy(wave, [row, rows[0]], &targets),
                        None => wave.active(targets.lanes.clone()).for_each(|lane| {
                            let row = targets.each[lane - targets.lanes.start];
                            if row != NOWHERE {
                                wave.words(row)[lane].set(wave.words(rows[0])[lane].get());
                            }
                        }),
                    },
                );
            },
        );
    })
}

#[inline(always)]
fn copy(wave: &Wave<'_>, [to, from]: [u32; 2], targets: &Targets<'_>) {
    let vectors =
        |row| &wave.row(row).as_flattened()[targets.lanes.start / WIDTH..targets.lanes.end / WIDTH];
    vectors(to).iter().zip(vectors(from)).for_each(|(to, from)| to.set(from.get()));
}

/// As [`load`], where the rows are the entries of `table`.
pub(crate) fn look_up(table: Arc<[u32]>, address: Address) -> Work {
    Box::new(move |wave, rows| {
        let indices = Indices::of(wave, address, rows);
        for (lane, result) in wave.words(rows[0]).iter().enumerate() {
            result.set(indices.target(lane).map_or(0, |entry| table[entry as usize]));
        }
    })
}
