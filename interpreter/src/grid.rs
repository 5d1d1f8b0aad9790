//! Cuts a grid into waves, and shares them among threads.
//!
//! The threads last for one launch, and start only if it is long enough to pay for them. So none is
//! left to lose in a fork.

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use polydev_wgsl::{Shader, internals};

use crate::code::Given;
use crate::memory::Buffer;
use crate::program::zeros;
use crate::wave::{Deadline, LANES, Mask, Storage, Wave};
use crate::{Error, Program};

/// Small workgroups are put together up to this many lanes.
const WAVE_LANES: usize = 256;
/// The work that is worth a thread, in nanoseconds.
const WORTH_A_THREAD: u64 = 100_000;
/// A thread takes at most this many waves at a time.
const LONGEST_TURN: u64 = 64;

static CORES: LazyLock<u64> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get) as u64);

/// How workgroups lie in a wave.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    size: [u32; 3],
    invocations: usize,
    /// The lanes from one workgroup to the next. No subgroup spans two.
    pitch: usize,
    workgroup_bytes: usize,
}

impl Shape {
    pub(crate) fn new(shader: &Shader, workgroup_bytes: u32) -> Self {
        let size = shader.workgroup_size();
        let invocations = size.iter().map(|&side| side as usize).product::<usize>();
        let pitch = invocations.next_multiple_of(if shader.needs().subgroups { LANES } else { 1 });
        Self { size, invocations, pitch, workgroup_bytes: workgroup_bytes as usize }
    }
}

pub(crate) struct Launch<'a> {
    program: &'a Program,
    bindings: Vec<Buffer<'a>>,
    /// The workgroups along each axis, and in all.
    counts: [u32; 3],
    workgroups: u64,
    /// The workgroups in a wave.
    together: usize,
    waves: u64,
    next_wave: AtomicU64,
    deadline: Option<Instant>,
}

impl<'a> Launch<'a> {
    pub(crate) fn new(
        program: &'a Program,
        bindings: Vec<Buffer<'a>>,
        grid: [usize; 3],
        deadline: Option<Instant>,
    ) -> Result<Self, Error> {
        let Shape { size, pitch, .. } = program.shape;
        let counts = [0, 1, 2].map(|axis| grid[axis].div_ceil(size[axis] as usize) as u64);
        let is_numbered =
            |axis: usize| counts[axis] <= ((1 << 32) / u64::from(size[axis])).min(u32::MAX.into());
        let workgroups = counts.into_iter().try_fold(1, u64::checked_mul);
        let Some(workgroups) = workgroups.filter(|&it| it < 1 << 62 && (0..3).all(is_numbered))
        else {
            return Err(Error::Invalid("its grid is larger than WGSL can number".into()));
        };
        // A few workgroups may be much work, so each core gets some.
        let together = workgroups.div_ceil(*CORES).min((WAVE_LANES / pitch) as u64).max(1);
        let (counts, waves) = (counts.map(|count| count as u32), workgroups.div_ceil(together));
        let (together, next_wave) = (together as usize, 0.into());
        Ok(Self { program, bindings, counts, workgroups, together, waves, next_wave, deadline })
    }

    /// Works alone for as long as the rest looks too short to share.
    pub(crate) fn run(&self) -> Result<(), Error> {
        let mut worker = Worker::new(self)?;
        loop {
            let left = self.waves.saturating_sub(self.next_wave.load(Relaxed));
            let time = left.saturating_mul(self.program.wave_time.load(Relaxed));
            let helpers = (time / WORTH_A_THREAD).min(left).min(*CORES).saturating_sub(1);
            if helpers > 0 {
                return self.share(worker, helpers);
            } else if !worker.take_turn()? {
                return Ok(());
            }
        }
    }

    fn share(&self, worker: Worker<'_>, helpers: u64) -> Result<(), Error> {
        let help = || Worker::new(self).map_or(Ok(()), Worker::finish);
        internals::together(helpers as usize, help, || worker.finish()).into_iter().collect()
    }
}

/// One thread's memory for its waves.
struct Worker<'a> {
    launch: &'a Launch<'a>,
    /// The chunks of a row.
    chunks: usize,
    registers: Vec<Storage>,
    masks: Vec<Mask>,
    workgroup_memory: Vec<u64>,
    /// The rows that change with each wave, with their axes.
    workgroup_ids: Vec<(u32, usize)>,
    deadline: Deadline,
}

impl<'a> Worker<'a> {
    fn new(launch: &'a Launch<'a>) -> Result<Self, Error> {
        let Program { rows, shape, bays, .. } = launch.program;
        let chunks = (launch.together * shape.pitch).div_ceil(LANES);
        let mut worker = Self {
            launch,
            chunks,
            registers: zeros(rows.count as usize * chunks)?,
            masks: zeros((1 + bays) * chunks)?,
            workgroup_memory: zeros(launch.together * shape.workgroup_bytes / size_of::<u64>())?,
            workgroup_ids: Vec::new(),
            deadline: Deadline::new(launch.deadline),
        };
        rows.given.iter().for_each(|(&given, &row)| worker.give(given, row));
        Ok(worker)
    }

    fn lanes(&mut self, row: u32) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.registers[row as usize * self.chunks..][..self.chunks])
    }

    fn give(&mut self, given: Given, row: u32) {
        let (launch, Shape { size, pitch, workgroup_bytes, .. }) =
            (self.launch, &self.launch.program.shape);
        let mut each = |word: &dyn Fn(usize) -> u32| {
            self.lanes(row).iter_mut().enumerate().for_each(|(lane, slot)| *slot = word(lane));
        };
        let word = match given {
            Given::Constant(bits) => bits,
            Given::Bytes { buffer, offset, count } => {
                let (buffer, offset) = (launch.bindings[buffer as usize], offset.into());
                let half = || buffer.read::<u16, 1>(offset).map(|[half]| [half.into()]);
                if count == 2 { half() } else { buffer.read(offset) }.map_or(0, |[word]| word)
            }
            Given::Length { buffer, offset, stride } => {
                let bytes =
                    launch.bindings[buffer as usize].bytes().saturating_sub(offset as usize);
                (bytes / stride as usize).try_into().unwrap_or(u32::MAX)
            }
            Given::WorkgroupCount(axis) => launch.counts[axis],
            Given::LocalIndex => return each(&|lane| (lane % pitch) as u32),
            Given::LocalId(axis) => {
                let below: u32 = size[..axis].iter().product();
                return each(&|lane| (lane % pitch) as u32 / below % size[axis]);
            }
            Given::WorkgroupMemory => return each(&|lane| (lane / pitch * workgroup_bytes) as u32),
            Given::WorkgroupId(axis) => return self.workgroup_ids.push((row, axis)),
        };
        self.lanes(row).fill(word);
    }

    fn finish(mut self) -> Result<(), Error> {
        while self.take_turn()? {}
        Ok(())
    }

    /// Runs some waves, and says whether there were any.
    fn take_turn(&mut self) -> Result<bool, Error> {
        let Launch { next_wave, waves, program, .. } = self.launch;
        let left = waves.saturating_sub(next_wave.load(Relaxed));
        let share = (left / (8 * *CORES)).clamp(1, LONGEST_TURN);
        let first = next_wave.fetch_add(share, Relaxed);
        if first >= *waves {
            return Ok(false);
        }
        let (began, end) = (Instant::now(), (first + share).min(*waves));
        (first..end).try_for_each(|wave| self.run_wave(wave))?;
        program.wave_time.store(began.elapsed().as_nanos() as u64 / (end - first), Relaxed);
        Ok(true)
    }

    fn run_wave(&mut self, wave: u64) -> Result<(), Error> {
        let Launch { program, counts, together, workgroups, bindings, .. } = self.launch;
        let (Shape { invocations, pitch, .. }, first) = (program.shape, wave * *together as u64);
        let present = (workgroups - first).min(*together as u64) as usize;
        for index in 0..self.workgroup_ids.len() {
            let (row, axis) = self.workgroup_ids[index];
            let below: u64 = counts[..axis].iter().map(|&count| u64::from(count)).product();
            for (number, lanes) in (first..).zip(self.lanes(row).chunks_mut(pitch)) {
                lanes.fill((number / below % u64::from(counts[axis])) as u32);
            }
        }
        for (chunk, mask) in self.masks[..self.chunks].iter_mut().enumerate() {
            // Workgroups either follow one another with no gap, or each start a chunk.
            let lane = chunk * LANES;
            let end = match pitch == invocations {
                true => present * pitch,
                false => (lane / pitch).min(present - 1) * pitch + invocations,
            };
            *mask = !Mask::MAX.unbounded_shl(end.saturating_sub(lane).min(LANES) as u32);
        }
        self.workgroup_memory.fill(0);
        // SAFETY: only this wave gets it.
        let shared =
            unsafe { Buffer::private(bytemuck::cast_slice_mut(&mut self.workgroup_memory)) };
        let buffers: Vec<_> = bindings.iter().copied().chain([shared]).collect();
        Wave::new(&mut self.registers, &buffers, &mut self.masks, self.chunks)
            .run(&program.listing, &mut self.deadline)?;
        self.deadline.turn()
    }
}
