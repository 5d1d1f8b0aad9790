//! Contexts, and each thread's stack of current ones.

use std::cell::RefCell;

use crate::driver::{Driver, Handle, blocking_call, call};
use crate::ffi::Out;
use crate::queue::Stream;
use crate::status::*;

pub(crate) struct Context {
    pub(crate) device: i32,
    /// `None` unless this is its device's primary context.
    retains: Option<u32>,
    pub(crate) legacy_stream: Handle,
    pub(crate) lost: Option<Code>,
    pub(crate) peers: Vec<Handle>,
}

/// An array, since a thread-local with a destructor could be gone when another one frees memory.
struct Stack {
    handles: [Handle; 32],
    len: usize,
}

thread_local! {
    static STACK: RefCell<Stack> = const { RefCell::new(Stack { handles: [0; 32], len: 0 }) };
}

pub(crate) fn current() -> Option<Handle> {
    STACK.with_borrow(|stack| stack.handles[..stack.len].last().copied())
}

fn push(context: Handle) -> Outcome {
    STACK.with_borrow_mut(|stack| {
        require(stack.len < stack.handles.len(), INVALID_VALUE, "pushes are not being popped")?;
        stack.handles[stack.len] = context;
        stack.len += 1;
        Ok(())
    })
}

fn pop() -> Option<Handle> {
    let top = current()?;
    STACK.with_borrow_mut(|stack| stack.len -= 1);
    Some(top)
}

impl Driver {
    fn create_context(&mut self, device: i32, retains: Option<u32>) -> Outcome<Handle> {
        self.check_device(device)?;
        let (handle, legacy_stream) = (self.new_handle(), self.new_handle());
        self.streams.insert(legacy_stream, Stream::new(handle, false));
        let context = Context { device, retains, legacy_stream, lost: None, peers: Vec::new() };
        self.contexts.insert(handle, context);
        Ok(handle)
    }

    /// Takes everything in the context with it: pinned memory is unmapped, queued work never runs.
    fn destroy_context(&mut self, handle: Handle) {
        self.contexts.remove(&handle);
        self.streams.retain(|_, stream| stream.context != handle);
        self.events.retain(|_, event| event.context != handle);
        self.modules.retain(|_, module| module.context != handle);
        self.functions.retain(|_, function| self.modules.contains_key(&function.module));
        self.memory.free_all(handle);
    }

    fn primary(&mut self, device: i32) -> Option<(Handle, &mut u32)> {
        let mut of_device = self.contexts.iter_mut().filter(|(_, c)| c.device == device);
        of_device.find_map(|(&handle, context)| Some((handle, context.retains.as_mut()?)))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Code {
    call("cuDevicePrimaryCtxRetain", format_args!("device={device}"), |driver| {
        context.set(match driver.primary(device) {
            Some((handle, retains)) => {
                *retains += 1;
                handle
            }
            None => driver.create_context(device, Some(1))?,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Code {
    call("cuDevicePrimaryCtxRelease", format_args!("device={device}"), |driver| {
        let primary = driver.primary(device);
        let (handle, retains) = primary.ok_or_else(|| misuse(INVALID_CONTEXT, "not retained"))?;
        *retains -= 1;
        if *retains == 0 {
            driver.destroy_context(handle);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v2(context: Out<Handle>, flags: u32, device: i32) -> Code {
    call("cuCtxCreate", format_args!("flags={flags}, device={device}"), |driver| {
        let handle = driver.create_context(device, None)?;
        push(handle)?;
        context.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxDestroy_v2(context: Handle) -> Code {
    call("cuCtxDestroy", format_args!("context={context}"), |driver| {
        let created = driver.context(context)?.retains.is_none();
        require(created, INVALID_CONTEXT, "a primary context must be released instead")?;
        driver.destroy_context(context);
        if current() == Some(context) {
            pop();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Code {
    call("cuCtxGetCurrent", format_args!(""), |_| context.set(current().unwrap_or(0)))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Code {
    call("cuCtxSetCurrent", format_args!("context={context}"), |driver| {
        if context == 0 {
            pop();
            return Ok(());
        }
        driver.context(context)?;
        pop();
        push(context)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Code {
    call("cuCtxPushCurrent", format_args!("context={context}"), |driver| {
        driver.context(context)?;
        push(context)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Code {
    call("cuCtxPopCurrent", format_args!(""), |_| {
        context.set_if_wanted(pop().ok_or_else(|| misuse(INVALID_CONTEXT, "the stack is empty"))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Code {
    call("cuCtxGetDevice", format_args!(""), |driver| {
        device.set(driver.context(driver.current()?)?.device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Code {
    blocking_call("cuCtxSynchronize", format_args!(""), |driver| {
        let context = driver.current()?;
        Ok(driver.ends(|_, stream| stream.context == context))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) -> Code {
    call("cuCtxEnablePeerAccess", format_args!("peer={peer}"), |driver| {
        let (handle, peer_device) = (driver.current()?, driver.context(peer)?.device);
        require(flags == 0, INVALID_VALUE, "the flags are not 0")?;
        require(handle != peer, INVALID_CONTEXT, "a context is not its own peer")?;
        let context = driver.contexts.get_mut(&handle).ok_or(INVALID_CONTEXT)?;
        if !driver.settings.peer_access || context.device == peer_device {
            return Err(PEER_ACCESS_UNSUPPORTED.into());
        }
        if context.peers.contains(&peer) {
            return Err(PEER_ACCESS_ALREADY_ENABLED.into());
        }
        context.peers.push(peer);
        Ok(())
    })
}
