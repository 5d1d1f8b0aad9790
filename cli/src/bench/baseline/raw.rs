//! A backend's `Device` with no core above it, for devices whose driver this program does not know.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::time::Duration;

use anyhow::{Result, ensure};
use polydev::vendor::{
    Arg, Code, Device, Direction, Handle, HostAllocation, Launch, Program, Region, Transfer,
};
use polydev::{Capability, DeviceInfo, Language, Selection};

use super::kernel::{self, AMOUNT, BYTES, LEN};
use super::{Baseline, Copier, Launcher, Named};

const NAME: &str = "raw Device calls";

pub(super) struct Raw {
    device: Box<dyn Device>,
    info: DeviceInfo,
    timeout: Duration,
}

impl Raw {
    pub(super) fn open(selection: &Selection) -> Result<Self> {
        let (info, timeout) =
            (selection.context.info().clone(), selection.context.options().timeout);
        Ok(Self { device: selection.open_raw()?, info, timeout })
    }

    /// [`kernel`] as the backend compiles it, if it can.
    pub(super) fn binary(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.compile()?.map(|program| self.device.save_binary(&program)).transpose()?)
    }

    fn compile(&self) -> Result<Option<Handle>> {
        let sources = [
            (Language::CUDA_C, kernel::CUDA_C),
            (Language::OPENCL_C, kernel::OPENCL_C),
            (Language::WGSL, kernel::WGSL),
        ];
        let source = sources.iter().find(|(language, _)| self.info.languages.contains(language));
        let source = source.filter(|_| self.info.capabilities.has(Capability::Kernels));
        let code = source.map(|(language, text)| Code::new(language, text, kernel::NAME));
        Ok(code.map(|code| self.device.compile(&code)).transpose()?)
    }

    fn pair(&self, bytes: usize, pinned: bool) -> Result<Pair<'_>> {
        let host = match pinned.then(|| self.device.allocate_pinned(bytes)?.holding(bytes)) {
            Some(Ok(allocation)) => {
                // SAFETY: the allocation is new, and this long.
                unsafe { allocation.address().write_bytes(0, bytes) };
                Host::Pinned(allocation)
            }
            _ => Host::Pageable(vec![0; bytes]),
        };
        let memory = ManuallyDrop::new((host, self.device.allocate(bytes)?));
        Ok(Pair { raw: self, memory, bytes, idle: true })
    }
}

impl Baseline for Raw {
    fn copiers(&self, bytes: usize) -> Result<Vec<Named<dyn Copier + '_>>> {
        let pinned = self.info.capabilities.has(Capability::PinnedMemory);
        Ok(vec![(NAME.into(), Box::new(self.pair(bytes, pinned)?))])
    }

    fn launchers(&self) -> Result<Vec<Named<dyn Launcher + '_>>> {
        let Some(program) = self.compile()? else { return Ok(Vec::new()) };
        let mut pair = self.pair(BYTES, false)?;
        pair.upload()?;
        Ok(vec![(NAME.into(), Box::new(Launches { pair, program }))])
    }
}

enum Host {
    Pageable(Vec<u8>),
    Pinned(HostAllocation),
}

struct Pair<'a> {
    raw: &'a Raw,
    /// It is leaked if work may still use it.
    memory: ManuallyDrop<(Host, Handle)>,
    bytes: usize,
    idle: bool,
}

impl Pair<'_> {
    fn host(&mut self) -> NonNull<u8> {
        match &mut self.memory.0 {
            Host::Pageable(bytes) => NonNull::from(&mut bytes[..]).cast(),
            Host::Pinned(allocation) => allocation.address(),
        }
    }

    fn region(&self) -> Region<'_> {
        Region { memory: &self.memory.1, offset: 0, bytes: self.bytes }
    }

    fn copy(&mut self, direction: Direction) -> Result<()> {
        let host = self.host();
        let transfer = Transfer::new(direction, self.region(), host, self.raw.timeout);
        // SAFETY: both ends are of this length, and are left alone until a wait has succeeded.
        unsafe { self.raw.device.transfer(None, transfer) }?;
        self.finish()
    }

    fn finish(&mut self) -> Result<()> {
        let Raw { device, timeout, .. } = self.raw;
        self.idle = false;
        self.idle = device.wait(None, &device.fence(None)?, *timeout)?;
        ensure!(self.idle, "the device gave no answer in {timeout:?}");
        Ok(())
    }
}

impl Copier for Pair<'_> {
    fn with_host(&mut self, visit: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        ensure!(self.idle, "the device is still using the memory");
        // SAFETY: the memory is ours, initialised, this long and in no work.
        visit(unsafe { NonNull::slice_from_raw_parts(self.host(), self.bytes).as_mut() });
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        self.copy(Direction::Upload)
    }

    fn download(&mut self) -> Result<()> {
        self.copy(Direction::Download)
    }
}

impl Drop for Pair<'_> {
    fn drop(&mut self) {
        if self.idle {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.memory) }
        }
    }
}

struct Launches<'a> {
    pair: Pair<'a>,
    program: Handle,
}

impl Launcher for Launches<'_> {
    fn launch(&mut self, count: usize) -> Result<()> {
        let amount = AMOUNT.to_ne_bytes();
        let args = [Arg::Write(self.pair.region()), Arg::Value(&amount)];
        let (program, workgroup) = (Program::Compiled(&self.program), [LEN as u32, 1, 1]);
        let launch = Launch::new(program, &args, [LEN, 1, 1], Some(workgroup));
        // SAFETY: the grid is the buffer's length, and the buffer is kept until a wait has succeeded.
        let queued =
            (0..count).try_for_each(|_| unsafe { self.pair.raw.device.launch(None, &launch) });
        self.pair.finish()?;
        Ok(queued?)
    }

    fn read(&mut self) -> Result<Vec<u32>> {
        let mut words = vec![0; LEN];
        self.pair.download()?;
        self.pair
            .with_host(&mut |host| bytemuck::cast_slice_mut(&mut words).copy_from_slice(host))?;
        Ok(words)
    }
}
