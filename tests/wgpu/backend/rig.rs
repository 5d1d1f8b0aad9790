//! A device for one test, and the trait's calls in safe, short form.

use std::ptr::NonNull;
use std::time::Duration;

use polydev::Language;
use polydev::vendor::{
    Arg, Code, Device, DeviceResult, Direction, Handle, Launch, Program, Region, Transfer,
};
use polydev::wgpu::wgpu;

use crate::framework::Framework;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Rig {
    pub(crate) device: Box<dyn Device>,
    pub(crate) raw: wgpu::Device,
}

impl Rig {
    pub(crate) fn new() -> Option<Self> {
        Self::with_limits(wgpu::Limits::default())
    }

    pub(crate) fn with_limits(limits: wgpu::Limits) -> Option<Self> {
        let Framework { device: raw, queue } = Framework::with_limits(limits)?;
        Some(Self { device: polydev::wgpu::adopt(raw.clone(), queue).unwrap(), raw })
    }

    pub(crate) fn words(&self, count: usize) -> Handle {
        self.device.allocate(4 * count).unwrap()
    }

    pub(crate) fn upload(&self, to: Region<'_>, words: &[u32]) {
        assert_eq!(to.bytes, size_of_val(words));
        let transfer = Transfer::new(Direction::Upload, to, NonNull::from(words).cast(), TIMEOUT);
        // SAFETY: this backend has read an upload's memory by the time the call returns.
        unsafe { self.device.transfer(None, transfer) }.unwrap();
    }

    pub(crate) fn download(&self, from: Region<'_>) -> Vec<u32> {
        let mut words = vec![0xdead_beef; from.bytes / 4];
        let host = NonNull::from(&mut words[..]).cast();
        // SAFETY: the vector is not touched until the wait has returned.
        unsafe {
            self.device.transfer(None, Transfer::new(Direction::Download, from, host, TIMEOUT))
        }
        .unwrap();
        assert!(self.finish().unwrap());
        words
    }

    pub(crate) fn finish(&self) -> DeviceResult<bool> {
        self.device.wait(None, &self.device.fence(None)?, TIMEOUT)
    }

    pub(crate) fn copy(&self, to: Region<'_>, from: Region<'_>) {
        // SAFETY: wgpu keeps buffers alive while it uses them.
        unsafe { self.device.copy(None, to, from) }.unwrap();
    }

    pub(crate) fn fill(&self, to: Region<'_>, word: u32) {
        // SAFETY: as in `copy`.
        unsafe { self.device.fill(None, to, word.to_le_bytes()) }.unwrap();
    }

    pub(crate) fn compile(&self, text: &str) -> DeviceResult<Handle> {
        self.device.compile(&Code::new(&Language::WGSL, text, "main"))
    }

    pub(crate) fn launch(
        &self,
        program: &Handle,
        args: &[Arg<'_>],
        grid: [usize; 3],
    ) -> DeviceResult<()> {
        // SAFETY: as in `copy`.
        unsafe {
            self.device.launch(None, &Launch::new(Program::Compiled(program), args, grid, None))
        }
    }

    /// The bytes of wgpu's allocations that are in use, where its backend says.
    pub(crate) fn allocated_bytes(&self) -> Option<u64> {
        Some(self.raw.generate_allocator_report()?.total_allocated_bytes)
    }
}

/// `count` words of `memory`, from the word `first`.
pub(crate) fn at(memory: &Handle, first: usize, count: usize) -> Region<'_> {
    Region { memory, offset: 4 * first, bytes: 4 * count }
}

pub(crate) fn counting(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}
