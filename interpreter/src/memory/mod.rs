//! Steps that reach memory, or a variable by an index. Out of range, a read is zero and a write is dropped.

mod buffer;
pub(crate) mod buffers;
pub(crate) mod variables;

pub(crate) use buffer::Buffer;

use std::cell::Cell;
use std::ops::Range;

use wide::u32x8;

use crate::wave::{Vector, WIDTH, Wave, each};

/// The most lanes whose targets are worked out at once.
const BATCH: usize = 256;

/// An offset that says that some index on the way to it was out of range.
pub(crate) const NOWHERE: u32 = u32::MAX;

/// The part of an address that all lanes share. It counts bytes in a buffer, and rows in a variable.
///
/// The rest is the last three operands of a step: an index, the length that it must be below, and
/// a further offset.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub(crate) offset: u64,
    pub(crate) stride: u32,
}

/// Those three operands, for all busy lanes.
struct Indices<'a> {
    address: Address,
    index: &'a [Cell<u32>],
    length: u32,
    further: &'a [Cell<u32>],
}

/// Where some lanes go, as the low 32 bits. Out of range, those are all ones.
struct Targets<'a> {
    /// The lanes, among the busy ones.
    lanes: Range<usize>,
    /// For each lane.
    each: &'a [u32],
    greatest: u32,
}

impl<'a> Indices<'a> {
    #[inline(always)]
    fn of(wave: &'a Wave<'_>, address: Address, rows: &[u32]) -> Self {
        let &[.., index, length, further] = rows else { unreachable!("an address has three rows") };
        Self {
            address,
            index: wave.words(index),
            length: wave.words(length)[0].get(),
            further: wave.words(further),
        }
    }

    /// Where one lane goes, unless it is out of range.
    #[inline(always)]
    fn target(&self, lane: usize) -> Option<u64> {
        let (index, further) = (self.index[lane].get(), self.further[lane].get());
        let target = u64::from(index) * u64::from(self.address.stride) + u64::from(further);
        (index < self.length && further != NOWHERE).then(|| target + self.address.offset)
    }

    /// Works out where all lanes go, a batch at a time. A compiler vectorises that far better than
    /// the same work between the accesses.
    #[inline(always)]
    fn in_batches(&self, mut access: impl FnMut(Targets<'_>)) {
        let (Address { offset, stride }, length) = (self.address, self.length);
        let mut batch = [0; BATCH];
        for start in (0..self.index.len()).step_by(BATCH) {
            let (lanes, mut greatest) = (start..self.index.len().min(start + BATCH), 0);
            let operands = self.index[lanes.clone()].iter().zip(&self.further[lanes.clone()]);
            for (slot, (index, further)) in batch.iter_mut().zip(operands) {
                let (index, further) = (index.get(), further.get());
                let target =
                    index.wrapping_mul(stride).wrapping_add(further).wrapping_add(offset as u32);
                *slot = target | u32::from((index >= length) | (further == NOWHERE)).wrapping_neg();
                greatest = greatest.max(*slot);
            }
            access(Targets { each: &batch[..lanes.len()], lanes, greatest });
        }
    }
}

impl Targets<'_> {
    #[inline(always)]
    fn vectors(&self) -> &[Vector] {
        self.each.as_chunks().0
    }

    /// Whether each vector goes to neighbouring units, and does not wrap.
    #[inline(always)]
    fn are_dense<U>(&self) -> bool {
        self.greatest < i32::MAX as u32 && self.are_regular(size_of::<U>() as u32)
    }

    /// Whether, within each vector, each target is `step` above the one before.
    #[inline(always)]
    fn are_regular(&self, step: u32) -> bool {
        let rises: Vector = each(|lane| step * lane as u32);
        if self.each[WIDTH - 1] != self.each[0].wrapping_add(rises[WIDTH - 1]) {
            return false;
        }
        let mut strays = u32x8::splat(0);
        for &vector in self.vectors() {
            strays |=
                u32x8::from_array(vector) ^ (u32x8::splat(vector[0]) + u32x8::from_array(rises));
        }
        strays.to_array() == [0; WIDTH]
    }
}
