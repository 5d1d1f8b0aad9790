//! The mock's `Device`, and a test's controls over it.

use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use polydev_core::vendor::{
    Arg, Device, DeviceError, DeviceResult, Direction, Handle, HostAllocation, HostArg, Launch,
    Native, Program, Queue, Region, Transfer,
};
use polydev_core::{Capability, Context, DeviceInfo, DeviceKind, Language, NativeMemory, Options};

use super::machine::{Machine, Work};
use super::memory::{Allocation, addresses, slice};

/// The device. Its clones share their queues and memory, so a test keeps one to steer it with.
#[derive(Clone)]
pub struct Mock {
    /// What it reports, and holds its callers to.
    pub info: DeviceInfo,
    /// Runs before and after queueing and waiting, so that a model checker can switch threads there.
    pub pause: fn(),
    machine: Arc<Machine>,
}

impl Mock {
    /// A discrete device of 256 MiB with every capability but unified memory.
    pub fn discrete() -> Self {
        let mut info = DeviceInfo::new("mock", "Mock", DeviceKind::Discrete);
        info.capabilities = Capability::ALL.iter().copied().collect();
        info.capabilities.set(Capability::UnifiedMemory, false);
        info.languages = vec![Language::HOST];
        info.memory_bytes = Some(256 << 20);
        let machine = Arc::<Machine>::default();
        machine.lock().add_queue();
        Self { info, pause: || {}, machine }
    }

    /// An integrated device with every capability.
    pub fn unified() -> Self {
        let mut mock = Self::discrete();
        mock.info.kind = DeviceKind::Integrated;
        mock.info.capabilities.set(Capability::UnifiedMemory, true);
        mock
    }

    /// Copies only whole units of `copy` bytes, and binds only at multiples of `binding`.
    #[must_use]
    pub fn aligned(mut self, copy: usize, binding: usize) -> Self {
        (self.info.limits.copy_alignment, self.info.limits.binding_alignment) = (copy, binding);
        self
    }

    /// Takes capabilities away.
    #[must_use]
    pub fn without(mut self, capabilities: &[Capability]) -> Self {
        capabilities.iter().for_each(|&each| self.info.capabilities.set(each, false));
        self
    }

    /// A context on it.
    pub fn open(&self, options: &Options) -> Context {
        Context::new(Box::new(self.clone()), options).expect("the mock opens")
    }

    /// While it is held, no work runs, even for a wait.
    pub fn hold(&self, held: bool) {
        self.machine.hold(held);
    }

    /// How many pieces of work have been queued and have not run.
    pub fn pending(&self) -> usize {
        self.machine.lock().pending()
    }

    /// The device and pinned memory that is allocated.
    pub fn allocated_bytes(&self) -> usize {
        let state = self.machine.lock();
        state.device_bytes + state.pinned_bytes
    }

    /// Queues setting every byte of `memory`, as a user's own driver call would.
    ///
    /// # Safety
    /// `memory` is this device's, from a guard for writing.
    pub unsafe fn set_native(&self, memory: &NativeMemory, value: u8) {
        let (Some(start), Some(Native::Address(queue))) = (memory.address(), &memory.queue) else {
            panic!("the memory is not the mock's");
        };
        let to = start as usize..start as usize + memory.bytes;
        // SAFETY: the caller vouches for the memory.
        self.run(*queue as usize, vec![to.clone()], move || unsafe {
            slice(&to).as_mut().fill(value)
        });
    }

    fn needs(&self, capability: Capability) {
        assert!(self.info.capabilities.has(capability), "the mock was asked for {capability}");
    }

    fn run(&self, queue: usize, touched: Vec<Range<usize>>, work: impl FnOnce() + Send + 'static) {
        self.push(queue, Work::Run(touched, Box::new(work)));
    }

    fn push(&self, queue: usize, work: Work) {
        (self.pause)();
        self.machine.lock().push(queue, work);
        (self.pause)();
    }

    fn copy_bytes(
        &self,
        queue: Queue<'_>,
        to: Range<usize>,
        from: Range<usize>,
    ) -> DeviceResult<()> {
        assert!(to.len() == from.len() && (to.end <= from.start || from.end <= to.start));
        // SAFETY: whoever queues work keeps its memory until it has run.
        self.run(index(queue)?, vec![to.clone(), from.clone()], move || unsafe {
            slice(&to).as_mut().copy_from_slice(slice(&from).as_ref())
        });
        Ok(())
    }

    fn copied(&self, region: Region<'_>) -> DeviceResult<Range<usize>> {
        let unit = self.info.limits.copy_alignment;
        assert!(region.bytes.is_multiple_of(unit), "{region:?} is not whole units of {unit}");
        locate(region, unit)
    }

    fn allocate_on_device(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        assert!(0 < bytes && bytes <= self.info.limits.max_buffer_bytes, "{bytes} bytes");
        let quota = self.info.memory_bytes.unwrap_or(usize::MAX);
        Allocation::allocate(&self.machine, bytes, |state| &mut state.device_bytes, quota)
    }
}

fn index(queue: Queue<'_>) -> DeviceResult<usize> {
    queue.map_or(Ok(0), |queue| queue.get().copied())
}

fn locate(region: Region<'_>, alignment: usize) -> DeviceResult<Range<usize>> {
    let whole = &region.memory.get::<Allocation>()?.addresses;
    let fits = region.bytes > 0 && region.offset + region.bytes <= whole.len();
    assert!(fits, "{region:?} is empty, or beyond {} bytes", whole.len());
    assert!(region.offset.is_multiple_of(alignment), "{region:?} is not aligned to {alignment}");
    Ok(whole.start + region.offset..whole.start + region.offset + region.bytes)
}

/// A kernel's argument, kept until the kernel runs.
enum Kept {
    Read(Range<usize>),
    Write(Range<usize>),
    Empty,
    Value(Vec<u8>),
}

impl Device for Mock {
    fn describe(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        self.allocate_on_device(bytes).map(HostAllocation::into_handle)
    }

    unsafe fn transfer(&self, queue: Queue<'_>, transfer: Transfer<'_>) -> DeviceResult<()> {
        let device = self.copied(transfer.device)?;
        let host = addresses(transfer.host, device.len());
        match transfer.direction {
            Direction::Upload => self.copy_bytes(queue, device, host),
            Direction::Download => self.copy_bytes(queue, host, device),
        }
    }

    fn wait(&self, _: Queue<'_>, fence: &Handle, timeout: Duration) -> DeviceResult<bool> {
        (self.pause)();
        let passed = self.machine.wait(*fence.get()?, timeout);
        (self.pause)();
        Ok(passed)
    }

    fn fence(&self, queue: Queue<'_>) -> DeviceResult<Handle> {
        let fence = self.machine.lock().fence(index(queue)?);
        (self.pause)();
        Ok(Handle::new(fence))
    }

    fn allocate_pinned(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        self.needs(Capability::PinnedMemory);
        Allocation::allocate(&self.machine, bytes, |state| &mut state.pinned_bytes, usize::MAX)
    }

    fn allocate_unified(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        self.needs(Capability::UnifiedMemory);
        self.allocate_on_device(bytes)
    }

    unsafe fn register(&self, host: NonNull<u8>, bytes: usize) -> DeviceResult<Handle> {
        self.needs(Capability::HostRegister);
        Ok(Allocation::borrow(&self.machine, addresses(host, bytes)))
    }

    fn create_queue(&self) -> DeviceResult<Handle> {
        self.needs(Capability::Streams);
        Ok(Handle::new(self.machine.lock().add_queue()))
    }

    fn queue_wait(&self, queue: Queue<'_>, fence: &Handle) -> DeviceResult<()> {
        self.push(index(queue)?, Work::Await(*fence.get()?));
        Ok(())
    }

    unsafe fn copy(&self, queue: Queue<'_>, to: Region<'_>, from: Region<'_>) -> DeviceResult<()> {
        self.needs(Capability::DeviceCopy);
        self.copy_bytes(queue, self.copied(to)?, self.copied(from)?)
    }

    unsafe fn copy_from_peer(
        &self,
        queue: Queue<'_>,
        to: Region<'_>,
        peer: &dyn Device,
        from: Region<'_>,
    ) -> DeviceResult<()> {
        self.needs(Capability::PeerCopy);
        let peer: &Self = (peer as &dyn Any).downcast_ref().ok_or_else(DeviceError::unsupported)?;
        self.copy_bytes(queue, self.copied(to)?, peer.copied(from)?)
    }

    unsafe fn fill(&self, queue: Queue<'_>, to: Region<'_>, pattern: [u8; 4]) -> DeviceResult<()> {
        self.needs(Capability::DeviceFill);
        assert!(to.bytes.is_multiple_of(4), "{to:?} is not whole words");
        let to = locate(to, 4)?;
        // SAFETY: the caller keeps the memory until the work has run.
        self.run(index(queue)?, vec![to.clone()], move || unsafe {
            slice(&to).as_mut().copy_from_slice(&pattern.repeat(to.len() / 4))
        });
        Ok(())
    }

    fn timestamp(&self, queue: Queue<'_>) -> DeviceResult<Handle> {
        self.needs(Capability::Timestamps);
        let reading = Arc::<OnceLock<Instant>>::default();
        let handle = Handle::new(reading.clone());
        self.run(index(queue)?, Vec::new(), move || _ = reading.set(Instant::now()));
        Ok(handle)
    }

    fn elapsed(&self, start: &Handle, end: &Handle) -> DeviceResult<Duration> {
        let read = |stamp: &Handle| {
            stamp.get::<Arc<OnceLock<Instant>>>().map(|it| *it.get().expect("it was waited for"))
        };
        Ok(read(end)?.saturating_duration_since(read(start)?))
    }

    unsafe fn launch(&self, queue: Queue<'_>, launch: &Launch<'_>) -> DeviceResult<()> {
        self.needs(Capability::Kernels);
        let Program::Host(function) = launch.program else {
            return Err(DeviceError::unsupported());
        };
        let (mut kept, mut touched) = (Vec::new(), Vec::new());
        let mut bind = |region| {
            locate(region, self.info.limits.binding_alignment)
                .inspect(|it| touched.push(it.clone()))
        };
        for arg in launch.args {
            kept.push(match *arg {
                Arg::Read(region) => Kept::Read(bind(region)?),
                Arg::Write(region) => Kept::Write(bind(region)?),
                Arg::Empty => Kept::Empty,
                Arg::Value(bytes) => Kept::Value(bytes.to_vec()),
            });
        }
        let (function, grid) = (function.clone(), launch.grid);
        self.run(index(queue)?, touched, move || {
            let args = kept.iter().map(|kept| match kept {
                Kept::Read(addresses) => HostArg::Read(slice(addresses)),
                Kept::Write(addresses) => HostArg::Write(slice(addresses)),
                Kept::Empty => HostArg::EMPTY,
                Kept::Value(bytes) => HostArg::Value(bytes),
            });
            // SAFETY: the caller keeps the memory until the work has run.
            unsafe { function.call(&args.collect::<Vec<_>>(), grid) }.expect("the kernel succeeds");
        });
        Ok(())
    }

    fn export_memory(&self, memory: &Handle) -> DeviceResult<Native> {
        Ok(Native::Address(memory.get::<Allocation>()?.addresses.start as u64))
    }

    fn export_queue(&self, queue: Queue<'_>) -> DeviceResult<Native> {
        Ok(Native::Address(index(queue)? as u64))
    }

    unsafe fn import_memory(&self, memory: &Native, bytes: usize) -> DeviceResult<Handle> {
        let &Native::Address(start) = memory else { return Err(DeviceError::unsupported()) };
        Ok(Allocation::borrow(&self.machine, start as usize..start as usize + bytes))
    }
}
