//! Running the instructions on one wave.

use std::cell::Cell;
use std::ops::Range;
use std::time::Instant;

use bytemuck::{Pod, Zeroable};

use crate::Error;
use crate::code::{Bay, Instruction, Step};
use crate::memory::Buffer;

/// The lanes of a chunk, which are also those of a subgroup.
pub(crate) const LANES: usize = Mask::BITS as usize;
pub(crate) const WIDTH: usize = 8;
/// Loops turn this often between looks at the clock.
const TURNS_UNTIMED: u32 = 1024;

/// A bit for each lane of a chunk.
pub(crate) type Mask = u32;

/// The words that one of the CPU's instructions works on.
pub(crate) type Vector = [u32; WIDTH];
/// One register's words for some neighbouring lanes.
pub(crate) type Chunk = [Cell<Vector>; LANES / WIDTH];

/// The memory of a chunk, on a cache line of its own.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Storage([u32; LANES]);

/// As `std::array::from_fn`, which a vectorised caller cannot rely on being inlined.
#[inline(always)]
pub(crate) fn each<T: Copy, const N: usize>(mut item: impl FnMut(usize) -> T) -> [T; N] {
    let mut items = [item(0); N];
    for (index, slot) in items.iter_mut().enumerate().skip(1) {
        *slot = item(index);
    }
    items
}

/// The lanes in which a `bool`, which is all zeros or all ones, is true.
#[inline(always)]
pub(crate) fn mask_of(chunk: &Chunk) -> Mask {
    let mut bits = [0; WIDTH];
    for (part, vector) in chunk.iter().enumerate() {
        let vector = vector.get();
        bits = each(|lane| bits[lane] | vector[lane] & 1 << (part * WIDTH + lane));
    }
    bits.into_iter().fold(0, |mask, bits| mask | bits)
}

/// The lanes that are set in `mask`, in order.
#[inline(always)]
fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Runs `work`, which is always inlined, with the CPU's wide vector instructions if it has them.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn wide<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the CPU has both.
        return unsafe { wide(work) };
    }
    work()
}

/// Instructions whose registers have rows.
pub(crate) struct Listing {
    instructions: Vec<Instruction<u32>>,
    /// For a `Repeat`, the start of its loop. For a `Park` or `Resume`, where to go on if no lane is active.
    targets: Vec<usize>,
}

impl Listing {
    pub(crate) fn new(instructions: Vec<Instruction<u32>>) -> Self {
        let (mut targets, mut ends) = (vec![0; instructions.len()], Vec::new());
        let mut next_resume = instructions.len();
        for (at, instruction) in instructions.iter().enumerate().rev() {
            targets[at] = next_resume;
            match instruction {
                Instruction::Resume(_) => next_resume = at,
                Instruction::Repeat => ends.push(at),
                Instruction::Loop => targets[ends.pop().expect("a loop ends")] = at + 1,
                _ => {}
            }
        }
        Self { instructions, targets }
    }
}

/// When a launch gives up.
pub(crate) struct Deadline {
    at: Option<Instant>,
    turns: u32,
}

impl Deadline {
    pub(crate) fn new(at: Option<Instant>) -> Self {
        Self { at, turns: 0 }
    }

    #[inline(always)]
    pub(crate) fn turn(&mut self) -> Result<(), Error> {
        self.turns = (self.turns + 1) % TURNS_UNTIMED;
        let is_late = self.turns == 0 && self.at.is_some_and(|at| Instant::now() > at);
        if is_late { Err(Error::Timeout) } else { Ok(()) }
    }
}

pub(crate) struct Wave<'a> {
    registers: &'a [Chunk],
    pub(crate) buffers: &'a [Buffer<'a>],
    /// A mask for each chunk of a row.
    active: &'a mut [Mask],
    /// The same for each bay.
    parked: &'a mut [Mask],
    /// The chunks from the first with an active lane to the last.
    busy: Range<usize>,
    /// Whether all lanes of those chunks are active.
    is_full: bool,
}

impl<'a> Wave<'a> {
    /// `masks` has the lanes that start active, and then room for each bay.
    pub(crate) fn new(
        registers: &'a mut [Storage],
        buffers: &'a [Buffer<'a>],
        masks: &'a mut [Mask],
        chunks: usize,
    ) -> Self {
        let registers =
            Cell::from_mut(bytemuck::cast_slice_mut(registers)).as_slice_of_cells().as_chunks().0;
        let (active, parked) = masks.split_at_mut(chunks);
        parked.fill(0);
        let mut wave = Self { registers, buffers, active, parked, busy: 0..0, is_full: false };
        wave.survey();
        wave
    }

    /// The busy chunks of a register.
    #[inline(always)]
    pub(crate) fn row(&self, row: u32) -> &[Chunk] {
        &self.registers[row as usize * self.active.len() + self.busy.start..][..self.busy.len()]
    }

    /// The same as single words.
    #[inline(always)]
    pub(crate) fn words(&self, row: u32) -> &[Cell<u32>] {
        let vectors = self.row(row).as_flattened();
        // SAFETY: a cell has the layout of what it holds, and its parts may be cells too.
        unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * WIDTH) }
    }

    /// The lanes among `lanes`, which are whole chunks, that are active.
    #[inline(always)]
    pub(crate) fn active(&self, lanes: Range<usize>) -> impl Iterator<Item = usize> {
        lanes
            .step_by(LANES)
            .flat_map(|first| lanes_of(self.masks()[first / LANES]).map(move |lane| first + lane))
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.is_full
    }

    /// The active lanes of each busy chunk.
    #[inline(always)]
    pub(crate) fn masks(&self) -> &[Mask] {
        &self.active[self.busy.start..][..self.busy.len()]
    }

    pub(crate) fn run(&mut self, listing: &Listing, deadline: &mut Deadline) -> Result<(), Error> {
        vectorised(
            #[inline(always)]
            || {
                let mut at = 0;
                while let Some(instruction) = listing.instructions.get(at) {
                    let mut jumps = false;
                    match *instruction {
                        Instruction::Step(ref step) => self.step(step),
                        Instruction::Assign { to, from } => self.assign(to, from),
                        Instruction::Park { only, bay } => jumps = !self.park(only, bay),
                        Instruction::Resume(bay) => jumps = !self.resume(bay),
                        Instruction::Loop => {}
                        Instruction::Repeat => jumps = deadline.turn().map(|()| true)?,
                    }
                    at = if jumps { listing.targets[at] } else { at + 1 };
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn step(&self, step: &Step<u32>) {
        match &step.assigning {
            Some(operands) if self.is_full => (step.work)(self, operands),
            assigning => {
                (step.work)(self, &step.operands);
                if let Some(operands) = assigning {
                    self.assign(operands[0], step.operands[0]);
                }
            }
        }
    }

    #[inline(always)]
    fn assign(&self, to: u32, from: u32) {
        for ((to, from), &mask) in self.row(to).iter().zip(self.row(from)).zip(self.masks()) {
            for (part, (to, from)) in to.iter().zip(from).enumerate() {
                let (old, new) = (to.get(), from.get());
                to.set(each(|lane| {
                    let taken = u32::from(mask & 1 << (part * WIDTH + lane) != 0).wrapping_neg();
                    new[lane] & taken | old[lane] & !taken
                }));
            }
        }
    }

    /// Says whether any lane is still active.
    #[inline(always)]
    fn park(&mut self, only: Option<(u32, bool)>, bay: Bay) -> bool {
        let (chunks, mut any) = (self.active.len(), 0);
        for chunk in self.busy.clone() {
            let mut leaving = self.active[chunk];
            if let Some((condition, value)) = only {
                let holds = mask_of(&self.registers[condition as usize * chunks + chunk]);
                leaving &= if value { holds } else { !holds };
            }
            self.active[chunk] ^= leaving;
            self.parked[bay * chunks + chunk] |= leaving;
            any |= leaving;
        }
        any == 0 || self.survey()
    }

    /// Says whether any lane is now active.
    #[inline(always)]
    fn resume(&mut self, bay: Bay) -> bool {
        let (chunks, mut any) = (self.active.len(), 0);
        for (active, parked) in self.active.iter_mut().zip(&mut self.parked[bay * chunks..]) {
            any |= *parked;
            *active |= std::mem::take(parked);
        }
        if any == 0 { !self.busy.is_empty() } else { self.survey() }
    }

    fn survey(&mut self) -> bool {
        let first = self.active.iter().position(|&mask| mask != 0);
        let last = self.active.iter().rposition(|&mask| mask != 0);
        self.busy = first.zip(last).map_or(0..0, |(first, last)| first..last + 1);
        self.is_full = self.masks().iter().all(|&mask| mask == Mask::MAX);
        !self.busy.is_empty()
    }
}
