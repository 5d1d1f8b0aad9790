//! Running a kernel on the device: binding its arguments, and splitting its grid.

use polydev_wgsl::internals::parts;
use polydev_wgsl::{Binding, BindingKind};
use smallvec::SmallVec;

use super::Kernel;
use super::argument::{Call, Kind};
use super::route::{Convention, Version};
use crate::pool::Span;
use crate::queue::QueueId;
use crate::synced::{Access, DeviceUse, View};
use crate::transfer::{LAUNCH, Lane};
use crate::vendor::host_function::Taken;
use crate::vendor::{Arg, HostFunction, Launch, Program};
use crate::{DeviceBuffer, Error, Result};

/// A shader addresses whole words of this size.
pub(super) const WORD: usize = 4;

/// An argument in the form that the device can take.
pub(super) enum Bound<'a> {
    Value(&'a [u8]),
    Empty,
    Memory {
        used: DeviceUse<'a>,
        writes: bool,
    },
    /// Memory or a value that the device cannot bind where it is. Written memory goes back `home`.
    AlignedCopy(Box<AlignedCopy<'a>>),
}

pub(super) struct AlignedCopy<'a> {
    buffer: DeviceBuffer,
    span: Span,
    queue: QueueId,
    home: Option<DeviceUse<'a>>,
}

pub(super) type AllBound<'a> = SmallVec<[Bound<'a>; 6]>;

pub(super) fn run(kernel: &Kernel, version: &Version, call: &Call<'_>) -> Result<()> {
    let convention = version.convention();
    let shader = if convention == Convention::Native { None } else { kernel.shader()? };
    let bindings = shader.map_or(&[][..], |shader| shader.bindings());
    let watched = if let Version::Closure = version { watch_closure(kernel, call)? } else { None };

    let mut bound = AllBound::new();
    for (index, argument) in call.arguments.iter().enumerate() {
        // What this launch holds could not have been spilled.
        let held = || bound.iter().filter_map(Bound::span).map(|span| span.bytes).sum();
        let next = bind(call, &argument.kind, bindings.get(index), convention)
            .map_err(|error| error.with_spillable(|bytes| bytes.saturating_sub(held())))?;
        bound.push(next);
    }
    let closure = watched.as_ref().map(|(closure, _)| closure).or(kernel.host.as_ref());
    queue(closure, version, call, &bound)?;
    if let Some(taken) = watched.as_ref().and_then(|(_, taken)| taken.get()) {
        bound
            .iter_mut()
            .zip(taken)
            .filter(|(_, taken)| !**taken)
            .for_each(|(it, _)| it.only_read());
    }
    finish(call, &mut bound)
}

/// Queues `version`. If that is the closure, it is given as `closure`.
#[inline]
pub(super) fn queue(
    closure: Option<&HostFunction>,
    version: &Version,
    call: &Call<'_>,
    bound: &[Bound<'_>],
) -> Result<()> {
    let (compiled, closure, workgroup) = match version {
        Version::Compiled { program, workgroup, .. } => (program.program(), None, *workgroup),
        Version::Closure => (None, closure, None),
        Version::Interpreted(function) => (None, Some(function), None),
    };
    let program = compiled.as_deref().map(Program::Compiled).or(closure.map(Program::Host));
    let program = program.expect("a claimed program is kept, and a closure route has a closure");
    let outcome = match (version.convention(), workgroup) {
        (Convention::Translated { has_lengths }, Some(workgroup)) => {
            launch_translated(call, program, bound, workgroup, has_lengths)
        }
        (convention, _) => {
            let args: SmallVec<[_; 8]> = bound.iter().map(Bound::arg).collect();
            let whole = |axis: usize| workgroup.map_or(1, |size| size[axis] as usize);
            let grid = std::array::from_fn(|axis| call.grid[axis].next_multiple_of(whole(axis)));
            let is_native = compiled.is_some() && convention == Convention::Native;
            let shared_bytes = if is_native { call.shared_bytes } else { 0 };
            launch(
                &call.lane,
                &Launch { shared_bytes, ..Launch::new(program, &args, grid, workgroup) },
            )
        }
    };
    outcome.map_err(|error| match error {
        Error::InvalidArgument(message) => {
            Error::invalid(format!("kernel `{}`: {message}", call.lane.subject))
        }
        error => error,
    })
}

/// Counts the work that has been queued, and notes it in each memory.
#[inline]
pub(super) fn finish(call: &Call<'_>, bound: &mut [Bound<'_>]) -> Result<()> {
    call.context.kernels().launches.add(1);
    bound.iter_mut().try_for_each(|bound| bound.finish(&call.lane))
}

/// Where the shader leaves a writable argument alone, the closure may too, and only running it tells.
fn watch_closure(kernel: &Kernel, call: &Call<'_>) -> Result<Option<(HostFunction, Taken)>> {
    let bindings = kernel.shader()?.map_or(&[][..], |shader| shader.bindings());
    let is_in_doubt = bindings.iter().zip(call.arguments).any(|(binding, argument)| {
        !binding.written && matches!(argument.kind, Kind::Memory(_, Access::ReadWrite))
    });
    Ok(kernel.host.as_ref().filter(|_| is_in_doubt).map(HostFunction::watched))
}

#[inline]
fn launch(lane: &Lane<'_>, launch: &Launch<'_>) -> Result<()> {
    // SAFETY: each region belongs to a `Bound`, whose memory notes this work when it is dropped.
    lane.submit(LAUNCH, 0, |device, queue| unsafe { device.launch(queue, launch) })
}

/// Adds each binding's length and the place of each part in the whole grid, as the translator's
/// kernels expect.
fn launch_translated(
    call: &Call<'_>,
    program: Program<'_>,
    bound: &[Bound<'_>],
    workgroup: [u32; 3],
    has_lengths: bool,
) -> Result<()> {
    let length = |bound: &Bound<'_>| {
        bound.span().filter(|_| has_lengths).map(|span| (span.bytes as u64).to_ne_bytes())
    };
    let lengths: SmallVec<[_; 8]> = bound.iter().map(length).collect();
    let total = [0, 1, 2].map(|axis| call.grid[axis].div_ceil(workgroup[axis] as usize) as u32);
    for [first, count] in parts(total, call.context.info().limits.max_workgroups) {
        let place = [first, total].map(|[x, y, z]| [x, y, z, 0]);
        let mut args = SmallVec::<[_; 16]>::new();
        for (bound, length) in bound.iter().zip(&lengths) {
            args.push(bound.arg());
            args.extend(length.as_ref().map(|length| Arg::Value(length)));
        }
        args.push(Arg::Value(bytemuck::bytes_of(&place)));
        let grid = [0, 1, 2].map(|axis| count[axis] as usize * workgroup[axis] as usize);
        launch(&call.lane, &Launch::new(program, &args, grid, Some(workgroup)))?;
    }
    Ok(())
}

#[inline]
fn bind<'a>(
    call: &Call<'a>,
    kind: &'a Kind<'a>,
    binding: Option<&Binding>,
    convention: Convention,
) -> Result<Bound<'a>> {
    let lane = &call.lane;
    let uniform = binding.filter(|binding| binding.kind == BindingKind::Uniform);
    let bytes = match kind {
        Kind::Value(range) => call.values.get(range),
        Kind::Memory(view, _) if uniform.is_some() => {
            if !view.only_on_device()?.is_empty() {
                let why = "is a uniform that was written on the device, and so is waited for";
                note(call, binding, ("uniform-on-device", "a download of it"), why);
            }
            // SAFETY: the launch borrows the memory for reading.
            unsafe { view.host(Access::Read, lane.at)?.as_ref() }
        }
        Kind::Memory(view, _) if view.bytes == 0 => return Ok(Bound::Empty),
        Kind::Memory(view, access) => {
            // Only a shader has bindings. Another version may write what the shader does not.
            let access = if binding.is_some_and(|it| !it.written) { Access::Read } else { *access };
            return bind_memory(call, view, access, binding);
        }
    };
    bind_value(call, bytes, binding, convention)
}

#[inline]
pub(super) fn bind_value<'a>(
    call: &Call<'_>,
    bytes: &'a [u8],
    binding: Option<&Binding>,
    convention: Convention,
) -> Result<Bound<'a>> {
    let Some(binding) = binding else { return Ok(Bound::Value(bytes)) };
    let is_uniform = binding.kind == BindingKind::Uniform;
    let bytes = if is_uniform { &bytes[..binding.min_bytes] } else { bytes };
    if is_uniform && (convention == Convention::Wgsl || binding.by_value()) {
        return Ok(Bound::Value(bytes));
    }
    aligned_copy(call, bytes.len(), WORD, None, |lane, to| lane.upload(to, bytes))
}

#[inline]
fn bind_memory<'a>(
    call: &Call<'_>,
    view: &View<'a>,
    access: Access,
    binding: Option<&Binding>,
) -> Result<Bound<'a>> {
    let mut used = view.device(access, call.lane.queue, call.lane.at)?;
    let (unit, alignment) = binding.map_or((1, 1), |binding| (WORD, binding.alignment));
    let span = &mut used.span;
    let limits = &call.context.info().limits;
    // A neighbour's copy rewrites the whole of a unit that the two share, and could undo the kernel.
    let copy_unit = limits.copy_alignment;
    let exposed = copy_unit > unit && access.writes() && !span.owns_whole_units(copy_unit);
    let alignment = alignment.max(limits.binding_alignment);
    let is_whole = span.padded_bytes(unit).is_multiple_of(unit);
    if span.offset.is_multiple_of(alignment) && is_whole && !exposed {
        span.pad(unit);
        return Ok(Bound::Memory { used, writes: access.writes() });
    }
    let why = format!("does not start at a multiple of {alignment} bytes, or ends inside a word");
    bind_copy(call, used, binding, &why)
}

/// Binds an aligned copy of memory, and records `why`.
#[cold]
pub(super) fn bind_copy<'a>(
    call: &Call<'_>,
    used: DeviceUse<'a>,
    binding: Option<&Binding>,
    why: &str,
) -> Result<Bound<'a>> {
    note(call, binding, ("binding-alignment", "an aligned copy of it at each launch"), why);
    let from = used.span.clone();
    // Memory that is only read must still be held until its copy is queued.
    let (home, _held) = if used.access.writes() { (Some(used), None) } else { (None, Some(used)) };
    aligned_copy(call, from.bytes, binding.map_or(1, |_| WORD), home, |lane, to| {
        lane.copy(to, &from)
    })
}

/// Records a slower way to pass an argument. It has no capability behind it, so it is never denied.
#[cold]
fn note(
    call: &Call<'_>,
    binding: Option<&Binding>,
    (what, used): (&'static str, &'static str),
    why: &str,
) {
    let argument = binding.map_or("an argument".into(), |binding| format!("`{}`", binding.name));
    let reason = format!("{argument} of kernel `{}` {why}", call.lane.subject);
    call.context.degrade().note(what, &reason, &reason, used);
}

#[cold]
fn aligned_copy<'a>(
    call: &Call<'_>,
    bytes: usize,
    unit: usize,
    home: Option<DeviceUse<'a>>,
    write: impl FnOnce(&Lane<'_>, &Span) -> Result<()>,
) -> Result<Bound<'a>> {
    let lane = &call.lane;
    let mut buffer = DeviceBuffer::allocate(call.context, bytes, lane.at)?;
    buffer.replace(lane, 0..bytes, write)?;
    let (span, queue) = (buffer.span.padded(unit), lane.queue);
    Ok(Bound::AlignedCopy(Box::new(AlignedCopy { buffer, span, queue, home })))
}

impl Bound<'_> {
    #[inline]
    pub(super) fn span(&self) -> Option<&Span> {
        match self {
            Self::Memory { used, .. } => Some(&used.span),
            Self::AlignedCopy(copy) => Some(&copy.span),
            Self::Value(_) | Self::Empty => None,
        }
    }

    #[inline]
    fn arg(&self) -> Arg<'_> {
        match self {
            Self::Value(bytes) => Arg::Value(bytes),
            Self::Empty => Arg::Empty,
            Self::Memory { used, writes: true } => Arg::Write(used.span.region()),
            Self::Memory { used, .. } => Arg::Read(used.span.region()),
            Self::AlignedCopy(copy) if copy.home.is_some() => Arg::Write(copy.span.region()),
            Self::AlignedCopy(copy) => Arg::Read(copy.span.region()),
        }
    }

    /// The kernel has run, and has not written this.
    fn only_read(&mut self) {
        if let Self::Memory { used, .. } = self
            && used.access == Access::ReadWrite
        {
            used.access = Access::Read;
        }
    }

    /// The kernel has been queued.
    #[inline]
    fn finish(&mut self, lane: &Lane<'_>) -> Result<()> {
        match self {
            Self::Memory { used, .. } => used.succeeded = true,
            Self::AlignedCopy(copy) => {
                if let Some(home) = &mut copy.home {
                    lane.copy(&home.span, &copy.buffer.span)?;
                    home.succeeded = true;
                }
            }
            Self::Value(_) | Self::Empty => {}
        }
        Ok(())
    }
}

impl Drop for AlignedCopy<'_> {
    fn drop(&mut self) {
        let ticket = self.buffer.context().queues().latest(self.queue);
        self.buffer.end(ticket, true);
    }
}
