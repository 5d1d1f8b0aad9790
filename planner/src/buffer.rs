//! One buffer to place.

use std::ops::Range;

/// A block of bytes that is needed for a known time.
///
/// A buffer of no size, or with an empty lifetime, takes no room in a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// The name in errors, files and pictures.
    pub id: String,
    /// When the buffer is live, in any unit. The end is exclusive.
    pub lifetime: Range<i64>,
    /// The size in bytes.
    pub size: u64,
    /// The offset will be a multiple of this, which need not be a power of two.
    pub alignment: u64,
    /// The offset that the buffer must get, in the first arena.
    pub fixed_offset: Option<u64>,
    /// An offset to try, such as that of an earlier plan.
    pub hint: Option<u64>,
    /// The index of the buffer that this one overwrites. See [`Buffer::in_place_of`].
    pub in_place_of: Option<usize>,
}

impl Buffer {
    /// A buffer that may lie at any offset.
    pub fn new(id: impl Into<String>, lifetime: Range<i64>, size: u64) -> Self {
        Self {
            id: id.into(),
            lifetime,
            size,
            alignment: 1,
            fixed_offset: None,
            hint: None,
            in_place_of: None,
        }
    }

    /// Requires an offset that is a multiple of `alignment`.
    #[must_use]
    pub fn aligned(self, alignment: u64) -> Self {
        Self { alignment, ..self }
    }

    /// Requires this offset, in the first arena.
    #[must_use]
    pub fn fixed_at(self, offset: u64) -> Self {
        Self { fixed_offset: Some(offset), ..self }
    }

    /// Suggests an offset. If every buffer has a hint and they form a valid plan, the result is no
    /// higher than that plan.
    #[must_use]
    pub fn hinted(self, offset: u64) -> Self {
        Self { hint: Some(offset), ..self }
    }

    /// Gives this buffer the placement of the buffer with the index `input`, which it overwrites.
    ///
    /// The input must be at least as large, and its last moment must be this buffer's first, or
    /// the one before.
    #[must_use]
    pub fn in_place_of(self, input: usize) -> Self {
        Self { in_place_of: Some(input), ..self }
    }

    pub(crate) fn takes_room(&self) -> bool {
        self.size > 0 && !self.lifetime.is_empty()
    }
}
