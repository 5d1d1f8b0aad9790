//! Allocation, within the quotas.

use crate::driver::{Driver, Handle, call};
use crate::ffi::Out;
use crate::memory::Kind;
use crate::status::*;

impl Driver {
    /// What is left on the current context's device.
    fn device_bytes_free(&self) -> Outcome<usize> {
        let device = self.context(self.current()?)?.device;
        let blocks = self.memory.blocks().filter(|block| {
            block.kind == Kind::Device && self.contexts[&block.context].device == device
        });
        Ok(self.settings.device_memory.saturating_sub(blocks.map(|block| block.len).sum()))
    }

    fn allocate_device(&mut self, len: usize) -> Outcome<usize> {
        if len > self.device_bytes_free()? {
            return Err(OUT_OF_MEMORY.into());
        }
        self.memory.allocate(Kind::Device, self.current()?, len)
    }

    fn check_pinned_quota(&self, len: usize) -> Outcome {
        let locked = self.memory.blocks().filter(|block| block.kind != Kind::Device);
        let left = self.settings.pinned_memory.saturating_sub(locked.map(|block| block.len).sum());
        if len > left { Err(self.settings.pinned_error.into()) } else { Ok(()) }
    }

    fn check_memory_pools(&self, stream: Handle) -> Outcome {
        self.stream(stream)?;
        require(self.settings.memory_pools, NOT_SUPPORTED, "the device has no memory pools")
    }
}

fn free(name: &str, kind: Kind, address: usize) -> Code {
    call(name, format_args!("address={address:#x}"), |driver| {
        driver.memory.free(kind, driver.current()?, address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Code {
    call("cuMemGetInfo", format_args!(""), |driver| {
        free.set(driver.device_bytes_free()?)?;
        total.set(driver.settings.device_memory)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<usize>, len: usize) -> Code {
    call("cuMemAlloc", format_args!("bytes={len}"), |d| address.set(d.allocate_device(len)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: usize) -> Code {
    free("cuMemFree", Kind::Device, address)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<usize>, len: usize, stream: Handle) -> Code {
    call("cuMemAllocAsync", format_args!("bytes={len}, stream={stream}"), |driver| {
        driver.check_memory_pools(stream)?;
        address.set(driver.allocate_device(len)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: usize, stream: Handle) -> Code {
    call("cuMemFreeAsync", format_args!("address={address:#x}, stream={stream}"), |driver| {
        driver.check_memory_pools(stream)?;
        driver.memory.take(Kind::Device, driver.current()?, address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<usize>, len: usize, flags: u32) -> Code {
    call("cuMemHostAlloc", format_args!("bytes={len}, flags={flags}"), |driver| {
        let context = driver.current()?;
        require(flags < 8, INVALID_VALUE, "unknown flags")?;
        driver.check_pinned_quota(len)?;
        address.set(driver.memory.allocate(Kind::Pinned, context, len)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: usize) -> Code {
    free("cuMemFreeHost", Kind::Pinned, address)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostRegister_v2(address: usize, len: usize, flags: u32) -> Code {
    let details = format_args!("address={address:#x}, bytes={len}, flags={flags}");
    call("cuMemHostRegister", details, |driver| {
        let context = driver.current()?;
        require(flags < 16, INVALID_VALUE, "unknown flags")?;
        require(driver.settings.host_register, NOT_SUPPORTED, "the device cannot register")?;
        driver.check_pinned_quota(len)?;
        driver.memory.register(context, address, len)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostUnregister(address: usize) -> Code {
    free("cuMemHostUnregister", Kind::Registered, address)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetAddressRange_v2(base: Out<usize>, len: Out<usize>, address: usize) -> Code {
    call("cuMemGetAddressRange", format_args!("address={address:#x}"), |driver| {
        driver.current()?;
        let block = driver.memory.overlapping(address, 1).filter(|b| b.kind == Kind::Device);
        let block = block.ok_or(NOT_FOUND)?;
        base.set_if_wanted(block.address)?;
        len.set_if_wanted(block.len)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttribute(value: Out<u8>, attribute: u32, address: usize) -> Code {
    const CONTEXT: u32 = 1;
    const MEMORY_TYPE: u32 = 2;
    const DEVICE_ORDINAL: u32 = 9;
    let details = format_args!("attribute={attribute}, address={address:#x}");
    call("cuPointerGetAttribute", details, |driver| {
        let block = driver.memory.overlapping(address, 1).ok_or(INVALID_VALUE)?;
        match attribute {
            CONTEXT => value.set_all(&block.context.to_ne_bytes()),
            MEMORY_TYPE => {
                let memory_type: u32 = if block.kind == Kind::Device { 2 } else { 1 };
                value.set_all(&memory_type.to_ne_bytes())
            }
            DEVICE_ORDINAL => value.set_all(&driver.context(block.context)?.device.to_ne_bytes()),
            _ => Err(INVALID_VALUE.into()),
        }
    })
}
