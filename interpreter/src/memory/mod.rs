//! Steps that reach memory, or a variable by an index. Out of range, a read is zero and a write is dropped.

mod buffer;
pub(crate) mod buffers;
pub(crate) mod variables;

pub(crate) use buffer::Buffer;

use std::cell::Cell;

use crate::wave::{Chunk, Wave};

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

/// Those three operands.
struct Indices<'a>([&'a [Cell<Chunk>]; 3]);

/// Where the lanes of one chunk go.
struct Targets {
    address: Address,
    index: Chunk,
    length: u32,
    further: Chunk,
}

impl<'a> Indices<'a> {
    #[inline(always)]
    fn of(wave: &'a Wave<'_>, rows: &[u32]) -> Self {
        let &[.., index, length, further] = rows else { unreachable!("an address has three rows") };
        Self([wave.row(index), wave.row(length), wave.row(further)])
    }

    #[inline(always)]
    fn targets(&self, address: Address, chunk: usize) -> Targets {
        let [index, length, further] = self.0;
        let (index, further) = (index[chunk].get(), further[chunk].get());
        Targets { address, index, length: length[chunk].get().0[0], further }
    }
}

impl Targets {
    /// Beyond all memory if the lane is out of range.
    #[inline(always)]
    fn of(&self, lane: usize) -> u64 {
        let (Address { offset, stride }, index, further) =
            (self.address, self.index.0[lane], self.further.0[lane]);
        let target =
            (u64::from(index) * u64::from(stride) + u64::from(further)).wrapping_add(offset);
        target | u64::from((index >= self.length) | (further == NOWHERE)).wrapping_neg()
    }

    /// The target of lane `first`, if the `N` lanes from there are in range and each has an index
    /// `step` above the one before.
    #[inline(always)]
    fn regular<const N: usize>(&self, first: usize, step: u32) -> Option<u64> {
        let (index, further) = (&self.index.0[first..][..N], &self.further.0[first..][..N]);
        let last = index[0].checked_add(step * (N as u32 - 1))?;
        if index[N - 1] != last || last >= self.length {
            return None;
        }
        let mut strays = 0;
        for lane in 0..N {
            strays |=
                (index[lane] ^ (index[0] + step * lane as u32)) | (further[lane] ^ further[0]);
        }
        (strays == 0).then(|| self.of(first))
    }
}
