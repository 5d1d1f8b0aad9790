//! The `Device` of a plugin: each method is one call of its slot.

use std::any::Any;
use std::ffi::{CString, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use polydev_core::DeviceInfo;
use polydev_core::vendor::{
    Arg, Code, Device, DeviceError, DeviceErrorKind, DeviceResult, Direction, Handle,
    HostAllocation, Launch, Native, Program, Queue, Region, Transfer,
};
use smallvec::SmallVec;

use crate::backend::broken;
use crate::library::call;
use crate::object::{Opened, raw, raw_queue, region};
use crate::table::{self, Table};

pub(crate) struct PluginDevice {
    pub(crate) info: DeviceInfo,
    pub(crate) opened: Arc<Opened>,
}

/// Calls a slot of the device.
macro_rules! slot {
    ($device:ident.$slot:ident($($argument:expr),*)) => {
        // SAFETY: the device is open, each handle is one that the plugin gave for this purpose,
        // each result has room, and the contract of `Device` is the slot's.
        unsafe { call!($device.opened.library, $slot($device.opened.raw $(, $argument)*)) }
    };
}

impl PluginDevice {
    fn table(&self) -> &Table {
        &self.opened.library.table
    }
}

impl Device for PluginDevice {
    fn describe(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        self.opened.own(self.table().release_memory, |out| slot!(self.allocate(bytes, out)))
    }

    unsafe fn transfer(&self, queue: Queue<'_>, transfer: Transfer<'_>) -> DeviceResult<()> {
        let (queue, device) = (raw_queue(queue)?, region(transfer.device)?);
        let (host, timeout) = (transfer.host.as_ptr().cast(), nanoseconds(transfer.timeout));
        match transfer.direction {
            Direction::Upload => slot!(self.upload(queue, device, host, timeout)),
            Direction::Download => slot!(self.download(queue, host, device, timeout)),
        }
    }

    fn wait(&self, queue: Queue<'_>, fence: &Handle, timeout: Duration) -> DeviceResult<bool> {
        if self.table().wait.is_none() {
            return Ok(true);
        }
        let fence = if self.table().fence.is_some() { raw(fence)? } else { null_mut() };
        let mut passed = false;
        slot!(self.wait(raw_queue(queue)?, fence, nanoseconds(timeout), &mut passed))?;
        Ok(passed)
    }

    fn fence(&self, queue: Queue<'_>) -> DeviceResult<Handle> {
        if self.table().fence.is_none() {
            return Ok(Handle::new(()));
        }
        self.opened.own(self.table().release_fence, |out| slot!(self.fence(raw_queue(queue)?, out)))
    }

    fn allocate_pinned(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        let release = self.table().release_pinned;
        let handle = self.opened.own(release, |out| slot!(self.allocate_pinned(bytes, out)))?;
        let host = host_address("allocate_pinned", raw(&handle)?)?;
        // SAFETY: the handle owns that memory.
        Ok(unsafe { HostAllocation::new(handle, host) })
    }

    fn allocate_unified(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        let (release, mut host) = (self.table().release_memory, null_mut());
        let handle =
            self.opened.own(release, |out| slot!(self.allocate_unified(bytes, out, &mut host)))?;
        let host = host_address("allocate_unified", host)?;
        // SAFETY: the handle owns that memory.
        Ok(unsafe { HostAllocation::new(handle, host) })
    }

    unsafe fn register(&self, host: NonNull<u8>, bytes: usize) -> DeviceResult<Handle> {
        self.opened.own(self.table().unregister_host, |out| {
            *out = host.as_ptr().cast();
            slot!(self.register_host(*out, bytes))
        })
    }

    fn create_queue(&self) -> DeviceResult<Handle> {
        self.opened.own(self.table().release_queue, |out| slot!(self.create_queue(out)))
    }

    fn queue_wait(&self, queue: Queue<'_>, fence: &Handle) -> DeviceResult<()> {
        slot!(self.queue_wait(raw_queue(queue)?, raw(fence)?))
    }

    unsafe fn copy(&self, queue: Queue<'_>, to: Region<'_>, from: Region<'_>) -> DeviceResult<()> {
        slot!(self.copy(raw_queue(queue)?, region(to)?, region(from)?))
    }

    unsafe fn copy_from_peer(
        &self,
        queue: Queue<'_>,
        to: Region<'_>,
        peer: &dyn Device,
        from: Region<'_>,
    ) -> DeviceResult<()> {
        let peer = (peer as &dyn Any).downcast_ref::<Self>().map(|peer| &peer.opened);
        let peer = peer.filter(|peer| peer.library.identity == self.opened.library.identity);
        let peer = peer.ok_or_else(DeviceError::unsupported)?;
        slot!(self.copy_from_peer(raw_queue(queue)?, region(to)?, peer.raw, region(from)?))
    }

    unsafe fn fill(&self, queue: Queue<'_>, to: Region<'_>, pattern: [u8; 4]) -> DeviceResult<()> {
        slot!(self.fill(raw_queue(queue)?, region(to)?, u32::from_ne_bytes(pattern)))
    }

    fn timestamp(&self, queue: Queue<'_>) -> DeviceResult<Handle> {
        let release = self.table().release_timestamp;
        self.opened.own(release, |out| slot!(self.timestamp(raw_queue(queue)?, out)))
    }

    fn elapsed(&self, start: &Handle, end: &Handle) -> DeviceResult<Duration> {
        let mut elapsed = 0;
        slot!(self.elapsed(raw(start)?, raw(end)?, &mut elapsed))?;
        Ok(Duration::from_nanos(elapsed))
    }

    fn compile(&self, code: &Code<'_>) -> DeviceResult<Handle> {
        let (language, text) = (c_string(code.language.name())?, c_string(code.text)?);
        let entry_point = c_string(code.entry_point)?;
        let names = code.constants.iter().map(|(name, _)| c_string(name));
        let names = names.collect::<DeviceResult<Vec<_>>>()?;
        let pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let values: Vec<_> = code.constants.iter().map(|&(_, value)| value).collect();
        let source = table::Source {
            struct_size: size_of::<table::Source>(),
            language: language.as_ptr(),
            text: text.as_ptr(),
            entry_point: entry_point.as_ptr(),
            constant_count: values.len(),
            constant_names: pointers.as_ptr(),
            constant_values: values.as_ptr(),
        };
        self.opened.own(self.table().release_program, |out| slot!(self.compile(&source, out)))
    }

    unsafe fn launch(&self, queue: Queue<'_>, launch: &Launch<'_>) -> DeviceResult<()> {
        let Program::Compiled(program) = launch.program else {
            return Err(DeviceError::unsupported());
        };
        let args = launch.args.iter().map(argument).collect::<DeviceResult<SmallVec<[_; 8]>>>()?;
        let launch = table::Launch {
            struct_size: size_of::<table::Launch>(),
            program: raw(program)?,
            args: args.as_ptr(),
            arg_count: args.len(),
            grid: launch.grid,
            workgroup: launch.workgroup.unwrap_or_default(),
        };
        slot!(self.launch(raw_queue(queue)?, &launch))
    }

    fn export_memory(&self, memory: &Handle) -> DeviceResult<Native> {
        let mut native = null_mut();
        slot!(self.export_memory(raw(memory)?, &mut native))?;
        Ok(Native::Pointer(native))
    }

    fn export_queue(&self, queue: Queue<'_>) -> DeviceResult<Native> {
        let mut native = null_mut();
        slot!(self.export_queue(raw_queue(queue)?, &mut native))?;
        Ok(Native::Pointer(native))
    }

    unsafe fn import_memory(&self, memory: &Native, bytes: usize) -> DeviceResult<Handle> {
        let native = memory.pointer().ok_or_else(|| invalid("a plugin imports only pointers"))?;
        let release = self.table().release_memory;
        self.opened.own(release, |out| slot!(self.import_memory(native, bytes, out)))
    }

    fn free_bytes(&self) -> Option<usize> {
        let mut bytes = 0;
        slot!(self.free_bytes(&mut bytes)).ok().map(|()| bytes)
    }

    fn trim(&self) {
        if let Some(trim) = self.table().trim {
            // SAFETY: the device is open.
            unsafe { trim(self.opened.raw) };
        }
    }
}

fn argument(arg: &Arg<'_>) -> DeviceResult<table::Arg> {
    let nowhere = |bytes| table::Region { memory: null_mut(), offset: 0, bytes };
    let (region, value) = match *arg {
        Arg::Read(memory) | Arg::Write(memory) => (region(memory)?, null()),
        Arg::Value(bytes) => (nowhere(bytes.len()), bytes.as_ptr().cast()),
        Arg::Empty => (nowhere(0), null()),
    };
    Ok(table::Arg { region, value, writable: matches!(arg, Arg::Write(_)) })
}

fn host_address(slot: &str, host: *mut c_void) -> DeviceResult<NonNull<u8>> {
    NonNull::new(host.cast()).ok_or_else(|| broken(format!("the plugin's `{slot}` gave null")))
}

/// At most 292 years, so that a plugin can add it to its clock.
fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().min(i64::MAX as u128) as u64
}

fn c_string(text: &str) -> DeviceResult<CString> {
    CString::new(text).map_err(|_| invalid("a kernel's source or name holds a NUL character"))
}

fn invalid(message: &str) -> DeviceError {
    DeviceError::new(DeviceErrorKind::InvalidArgument, message)
}
