//! Plans that run: the planner's offsets, made into arenas on a device.

use bytemuck::Pod;

use crate::planner::{self, Buffer, Plan, Problem};
use crate::{Arena, Context, Error, Lifetime, Result, SyncedMemory};

/// A plan that suits one device's alignment and largest buffer. It holds no memory, so it also
/// serves as a dry run.
///
/// ```
/// use polydev::{DevicePlan, planner};
///
/// let mut graph = planner::Graph::new();
/// let [a, b, c] = ["a", "b", "c"].map(|id| graph.buffer(id, 1024));
/// graph.step(&[a], &[b]);
/// graph.step(&[b], &[c]);
///
/// let ctx = polydev::open("host")?;
/// let plan = DevicePlan::new(&ctx, graph.problem()?, &planner::Options::new())?;
/// assert_eq!((plan.bytes(), plan.fits()), (2048, Some(true)));
///
/// let arena = plan.allocate()?;
/// let first = arena.lease::<f32>(a, 256)?;
/// assert!(arena.lease::<f32>(c, 256).is_err()); // `c` has the bytes of `a`
/// drop(first);
/// assert!(arena.lease::<f32>(c, 256).is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct DevicePlan {
    context: Context,
    problem: Problem,
    plan: Plan,
}

fn refused(error: planner::Error) -> Error {
    Error::InvalidArgument(error.to_string())
}

fn to_usize(bytes: u64) -> usize {
    bytes.try_into().unwrap_or(usize::MAX)
}

impl DevicePlan {
    /// Plans `problem` for `context`, whose alignment and largest buffer replace those of `options`.
    /// There are several arenas if one would be too large.
    pub fn new(context: &Context, problem: Problem, options: &planner::Options) -> Result<Self> {
        let (alignment, largest) = (Arena::alignment(context), Arena::largest(context));
        if let Some(size) =
            problem.buffers().iter().map(|it| to_usize(it.size)).find(|&it| it > largest)
        {
            // No buffer is ever split, so this fails just as allocating it would.
            Arena::new(context, size)?;
        }
        let options = options.clone().alignment(alignment as u64).largest_arena(largest as u64);
        let plan = problem.plan(&options).map_err(refused)?;
        Ok(Self { context: context.clone(), problem, plan })
    }

    /// Plans the buffers of a [`Recording`](crate::Recording). They are numbered as they were
    /// allocated.
    pub fn from_recording(
        context: &Context,
        lifetimes: &[Lifetime],
        options: &planner::Options,
    ) -> Result<Self> {
        let buffer = |(index, it): (usize, &Lifetime)| {
            Buffer::new(index.to_string(), it.lower as i64..it.upper as i64, it.bytes as u64)
        };
        let problem = Problem::new(lifetimes.iter().enumerate().map(buffer).collect());
        Self::new(context, problem.map_err(refused)?, options)
    }

    /// The buffers.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// Where each of them lies.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The device memory that its arenas take.
    pub fn bytes(&self) -> usize {
        let alignment = Arena::alignment(&self.context) as u64;
        to_usize(self.plan.arena_sizes().iter().map(|size| size.next_multiple_of(alignment)).sum())
    }

    /// Whether the device has room for it now. `None` where nothing says how much room there is.
    pub fn fits(&self) -> Option<bool> {
        self.context.available_bytes().map(|available| self.bytes() <= available)
    }

    /// Allocates its arenas.
    #[track_caller]
    pub fn allocate(self) -> Result<PlannedArena> {
        let mut arenas = Vec::new();
        for &size in self.plan.arena_sizes() {
            arenas.push(Arena::new(&self.context, to_usize(size))?);
        }
        Ok(PlannedArena { plan: self, arenas })
    }
}

/// A [`DevicePlan`] with its memory. It leases the plan's buffers, by their index in the problem.
///
/// Drop each lease when its lifetime ends. Buffers never overlap, whatever the program does: if it
/// strays from the plan, a lease is refused, and it is time to plan again.
#[derive(Debug)]
pub struct PlannedArena {
    plan: DevicePlan,
    arenas: Vec<Arena>,
}

impl PlannedArena {
    /// The plan that it follows.
    pub fn plan(&self) -> &DevicePlan {
        &self.plan
    }

    /// Leases `buffer` as `len` zeros, which may be fewer than it was planned for.
    pub fn lease<T: Pod>(&self, buffer: usize, len: usize) -> Result<SyncedMemory<T>> {
        self.placed::<T, _>(buffer, len, |arena, offset| arena.lease(offset, len))
    }

    /// Leases `buffer`, which was planned in place of `input`, with the bytes that `input` has now.
    pub fn lease_in_place<T: Pod, U: Pod>(
        &self,
        input: SyncedMemory<T>,
        buffer: usize,
        len: usize,
    ) -> Result<SyncedMemory<U>> {
        self.placed::<U, _>(buffer, len, |arena, offset| arena.reuse(input, offset, len))
    }

    fn placed<T, R>(
        &self,
        index: usize,
        len: usize,
        lease: impl FnOnce(&Arena, usize) -> Result<R>,
    ) -> Result<R> {
        let buffers = self.plan.problem.buffers();
        let Some(Buffer { id, size, lifetime, .. }) = buffers.get(index) else {
            let count = buffers.len();
            return Err(Error::InvalidArgument(format!(
                "there is no buffer {index} in a plan of {count}"
            )));
        };
        let stale = |why| {
            Error::InvalidArgument(format!(
                "buffer {id:?}, planned as {size} bytes for the time {lifetime:?}: {why}; plan again if the \
                 program has changed"
            ))
        };
        let bytes = len as u128 * size_of::<T>() as u128;
        if bytes > u128::from(*size) {
            return Err(stale(format!("it cannot grow to {bytes} bytes")));
        }
        let placement = self.plan.plan.placements()[index];
        lease(&self.arenas[placement.arena], to_usize(placement.offset)).map_err(
            |error| match error {
                Error::InvalidArgument(why) => stale(why),
                error => error,
            },
        )
    }
}
