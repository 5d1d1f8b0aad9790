//! What a pool holds, and the most that it has held.

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Figures {
    /// On loan, as it was requested.
    pub(crate) live: usize,
    /// Held from the driver.
    pub(crate) reserved: usize,
    pub(crate) peak_live: usize,
    pub(crate) peak_reserved: usize,
    /// How many times the driver has been asked for memory, and has given it.
    pub(crate) allocations: u64,
    /// Given back to the driver, in total.
    pub(crate) returned: u64,
}

impl Figures {
    #[inline(always)]
    pub(super) fn lent(&mut self, bytes: usize) {
        self.live += bytes;
        self.peak_live = self.peak_live.max(self.live);
    }

    pub(super) fn allocated(&mut self, bytes: usize) {
        self.allocations += 1;
        self.reserved += bytes;
        self.peak_reserved = self.peak_reserved.max(self.reserved);
    }

    pub(super) fn released(&mut self, bytes: usize) {
        self.reserved -= bytes;
        self.returned += bytes as u64;
    }

    pub(super) fn reset_peaks(&mut self) {
        (self.peak_live, self.peak_reserved) = (self.live, self.reserved);
    }
}
