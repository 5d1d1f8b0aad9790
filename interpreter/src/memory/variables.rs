//! Reading and writing a variable's rows, or a table of constants, by an index.

use std::cell::Cell;

use super::{Address, Indices, Targets};
use crate::code::Work;
use crate::wave::{Chunk, LANES, Mask, Wave, lanes_of};

fn words(chunk: &Cell<Chunk>) -> &[Cell<u32>; LANES] {
    // SAFETY: a chunk is that many words, and a cell has the layout of what it holds.
    unsafe { &*std::ptr::from_ref(chunk).cast() }
}

/// The chunk that a target lies in, if it is in range.
fn find<'a>(wave: &'a Wave<'_>, target: u64, chunk: usize) -> Option<&'a Cell<Chunk>> {
    u32::try_from(target).ok().map(|row| &wave.row(row)[chunk])
}

/// The one target of all lanes, as there is in a loop over an array.
fn shared(targets: &Targets) -> Option<u64> {
    targets.regular::<LANES>(0, 0)
}

/// Its operands are the result, and an address.
pub(crate) fn load(address: Address) -> Work {
    Box::new(move |wave, rows| {
        let indices = Indices::of(wave, rows);
        for (chunk, result) in wave.row(rows[0]).iter().enumerate() {
            let targets = indices.targets(address, chunk);
            let word =
                |lane| find(wave, targets.of(lane), chunk).map_or(0, |it| words(it)[lane].get());
            let whole = shared(&targets).and_then(|target| find(wave, target, chunk));
            result.set(whole.map_or_else(|| Chunk::from_fn(word), Cell::get));
        }
    })
}

/// Its operands are a word, and an address.
pub(crate) fn store(address: Address) -> Work {
    Box::new(move |wave, rows| {
        let indices = Indices::of(wave, rows);
        for (chunk, (value, &active)) in wave.row(rows[0]).iter().zip(wave.masks()).enumerate() {
            let targets = indices.targets(address, chunk);
            let whole = shared(&targets).and_then(|target| find(wave, target, chunk));
            if let Some(whole) = whole.filter(|_| active == Mask::MAX) {
                whole.set(value.get());
                continue;
            }
            for lane in lanes_of(active) {
                if let Some(to) = find(wave, targets.of(lane), chunk) {
                    words(to)[lane].set(words(value)[lane].get());
                }
            }
        }
    })
}

/// As [`load`], where the rows are the entries of `table`.
pub(crate) fn look_up(table: std::sync::Arc<[u32]>, address: Address) -> Work {
    Box::new(move |wave, rows| {
        let indices = Indices::of(wave, rows);
        for (chunk, result) in wave.row(rows[0]).iter().enumerate() {
            let targets = indices.targets(address, chunk);
            let entry = |lane| table.get(usize::try_from(targets.of(lane)).ok()?).copied();
            result.set(Chunk::from_fn(|lane| entry(lane).unwrap_or(0)));
        }
    })
}
