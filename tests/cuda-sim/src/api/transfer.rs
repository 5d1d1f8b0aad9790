//! Copies and fills. An asynchronous copy touches host memory only when it runs, pageable or not.

use crate::driver::{Driver, Handle, blocking_call, call};
use crate::queue::Work;
use crate::status::*;

impl Driver {
    fn upload(&self, to: usize, from: usize, len: usize) -> Outcome<Work> {
        let to = self.memory.device_span(self.current()?, to, len)?;
        Ok(Work::Copy { from: self.memory.host_span(from, len)?, to, len })
    }

    fn download(&self, to: usize, from: usize, len: usize) -> Outcome<Work> {
        let from = self.memory.device_span(self.current()?, from, len)?;
        Ok(Work::Copy { from, to: self.memory.host_span(to, len)?, len })
    }

    /// Each end is a context and an address.
    fn device_copy(&self, to: (Handle, usize), from: (Handle, usize), len: usize) -> Outcome<Work> {
        for context in [to.0, from.0] {
            self.context(context)?.lost.map_or(Ok(()), Err)?;
        }
        require(to.1.abs_diff(from.1) >= len, INVALID_VALUE, "the ranges overlap")?;
        let to = self.memory.device_span(to.0, to.1, len)?;
        Ok(Work::Copy { from: self.memory.device_span(from.0, from.1, len)?, to, len })
    }
}

fn enqueue(
    name: &str,
    len: usize,
    stream: Handle,
    work: impl FnOnce(&Driver) -> Outcome<Work>,
) -> Code {
    call(name, format_args!("bytes={len}, stream={stream}"), |driver| {
        driver.enqueue(stream, work(driver)?).map(drop)
    })
}

fn run_now(name: &str, len: usize, work: impl FnOnce(&Driver) -> Outcome<Work>) -> Code {
    blocking_call(name, format_args!("bytes={len}"), |d| Ok(vec![d.enqueue(0, work(d)?)?]))
}

fn fill(name: &str, to: usize, pattern: &[u8], count: usize, stream: Handle) -> Code {
    let len = count.saturating_mul(pattern.len());
    enqueue(name, len, stream, |driver| {
        require(to.is_multiple_of(pattern.len()), INVALID_VALUE, "the address is misaligned")?;
        let to = driver.memory.device_span(driver.current()?, to, len)?;
        Ok(Work::Fill { to, pattern: pattern.into(), len })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, len: usize, stream: Handle) -> Code {
    enqueue("cuMemcpyHtoDAsync", len, stream, |driver| driver.upload(to, from, len))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, len: usize, stream: Handle) -> Code {
    enqueue("cuMemcpyDtoHAsync", len, stream, |driver| driver.download(to, from, len))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyHtoD_v2(to: usize, from: usize, len: usize) -> Code {
    run_now("cuMemcpyHtoD", len, |driver| driver.upload(to, from, len))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoH_v2(to: usize, from: usize, len: usize) -> Code {
    run_now("cuMemcpyDtoH", len, |driver| driver.download(to, from, len))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoDAsync_v2(to: usize, from: usize, len: usize, stream: Handle) -> Code {
    enqueue("cuMemcpyDtoDAsync", len, stream, |driver| {
        let context = driver.current()?;
        driver.device_copy((context, to), (context, from), len)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyPeerAsync(
    to: usize,
    to_context: Handle,
    from: usize,
    from_context: Handle,
    len: usize,
    stream: Handle,
) -> Code {
    enqueue("cuMemcpyPeerAsync", len, stream, |driver| {
        driver.device_copy((to_context, to), (from_context, from), len)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(to: usize, value: u8, count: usize, stream: Handle) -> Code {
    fill("cuMemsetD8Async", to, &[value], count, stream)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD16Async(to: usize, value: u16, count: usize, stream: Handle) -> Code {
    fill("cuMemsetD16Async", to, &value.to_ne_bytes(), count, stream)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD32Async(to: usize, value: u32, count: usize, stream: Handle) -> Code {
    fill("cuMemsetD32Async", to, &value.to_ne_bytes(), count, stream)
}
