//! Modules and launches. A module is a shared library that the stand-in NVRTC built.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use super::device::{MAX_BLOCK, MAX_GRID, MAX_THREADS};
use crate::compiler::{ENTRY_PREFIX, Format, Image};
use crate::driver::{Driver, Handle, call};
use crate::ffi::{Array, Out, Text};
use crate::memory::{Kind, Span};
use crate::queue::Work;
use crate::status::*;

const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;

pub(crate) struct Module {
    pub(crate) context: Handle,
    library: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) module: Handle,
    entry: Entry,
    /// The most dynamic shared memory that a launch may have.
    most_shared: u32,
}

/// `sim::Entry` of `prelude/launch.h`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    run: unsafe extern "C" fn(&[u32; 3], &[u32; 3], usize, *const *const u8) -> bool,
    parameter_count: usize,
    parameters: usize,
}

/// `sim::Parameter` of `prelude/launch.h`.
#[repr(C)]
struct Parameter {
    size: usize,
    alignment: usize,
    /// The alignment of what it points to, or 0 if it is not a pointer.
    target_alignment: usize,
}

impl Function {
    fn parameters(&self) -> &[Parameter] {
        let Entry { parameters, parameter_count, .. } = self.entry;
        // SAFETY: the array is a constant of the module, and a function is forgotten on unloading.
        unsafe { std::slice::from_raw_parts(parameters as *const Parameter, parameter_count) }
    }
}

impl Module {
    fn symbol(&self, name: &str) -> Option<*mut c_void> {
        let name = CString::new(name).ok()?;
        // SAFETY: the library is open.
        let symbol = unsafe { libc::dlsym(self.library as _, name.as_ptr()) };
        (!symbol.is_null()).then_some(symbol)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the library is open, and no queued launch shares it any more.
        unsafe { libc::dlclose(self.library as _) };
    }
}

pub(crate) struct Launch {
    entry: Entry,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: usize,
    /// With device addresses changed to where the CPU finds the bytes.
    arguments: Vec<Vec<u8>>,
    _memory: Vec<Span>,
    _module: Arc<Module>,
}

impl Launch {
    /// False if the kernel trapped.
    pub(crate) fn run(self) -> bool {
        let arguments: Vec<_> = self.arguments.iter().map(|bytes| bytes.as_ptr()).collect();
        // SAFETY: there is an argument of the right size for each parameter, and the driver's lock
        // keeps other launches off the module's globals. The kernel's author answers for the rest.
        unsafe { (self.entry.run)(&self.grid, &self.block, self.shared_bytes, arguments.as_ptr()) }
    }
}

impl Driver {
    fn load(&mut self, image: &str) -> Outcome<Handle> {
        let context = self.current()?;
        let image = Image::parse(image).ok_or(INVALID_PTX)?;
        let device = self.settings.architecture;
        let same_major = image.architecture / 10 == device / 10;
        match image.format {
            // The stand-in NVRTC is that of CUDA 12.9.
            Format::Ptx if self.settings.driver_version < 12090 => {
                return Err(UNSUPPORTED_PTX_VERSION.into());
            }
            Format::Ptx if image.architecture > device => return Err(INVALID_PTX.into()),
            Format::Cubin if image.architecture > device || !same_major => {
                return Err(NO_BINARY_FOR_GPU.into());
            }
            _ => {}
        }
        let path = CString::new(image.library).map_err(|_| INVALID_PTX)?;
        // SAFETY: the library holds only the prelude and the caller's kernels.
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) } as usize;
        if library == 0 {
            return Err(INVALID_PTX.into());
        }
        let handle = self.new_handle();
        self.modules.insert(handle, Arc::new(Module { context, library }));
        Ok(handle)
    }

    fn module(&self, handle: Handle) -> Outcome<&Arc<Module>> {
        let module = self.modules.get(&handle);
        let module = module.ok_or_else(|| misuse(INVALID_HANDLE, "no such module"))?;
        self.require_current(module.context)?;
        Ok(module)
    }

    fn function(&self, handle: Handle) -> Outcome<Function> {
        let function = self.functions.get(&handle);
        let function = function.ok_or_else(|| misuse(INVALID_HANDLE, "no such function"))?;
        self.module(function.module)?;
        Ok(*function)
    }

    /// Memory that a kernel of the current context can reach.
    fn reachable(&self, address: usize, alignment: usize) -> Outcome<Span> {
        let context = self.current()?;
        require(address.is_multiple_of(alignment), INVALID_VALUE, "a pointer is misaligned")?;
        let span = self.memory.span(address, 0)?;
        let peers = &self.context(context)?.peers;
        let reachable = span.block.as_ref().is_some_and(|block| match block.kind {
            Kind::Device => block.context == context || peers.contains(&block.context),
            Kind::Pinned => true,
            Kind::Registered => false,
        });
        require(reachable, INVALID_VALUE, "an argument is memory that the device cannot reach")?;
        Ok(span)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleLoadData(module: Out<Handle>, image: Text) -> Code {
    call("cuModuleLoadData", format_args!(""), |driver| module.set(driver.load(&image.get())?))
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: Text,
    count: u32,
    options: Array<u32>,
    values: Array<usize>,
) -> Code {
    let image = image.get();
    let title = image.lines().next().filter(|_| Image::parse(&image).is_some());
    call("cuModuleLoadDataEx", format_args!("{}", title.unwrap_or("")), |driver| {
        let (options, values) = (options.first(count as usize)?, values.first(count as usize)?);
        let value = |wanted| options.iter().position(|&o| o == wanted).map(|index| values[index]);
        let loaded = driver.load(&image);
        if let Err(Failure::Error(INVALID_PTX)) = loaded
            && let Some(log) = value(CU_JIT_ERROR_LOG_BUFFER)
            && let Some(capacity) = value(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
        {
            // SAFETY: `Out` is a pointer, and the value of this option is the caller's buffer.
            let log = unsafe { std::mem::transmute::<usize, Out<u8>>(log) };
            log.set_text("the simulator loads only PTX that its own NVRTC made", capacity)?;
        }
        module.set(loaded?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Code {
    call("cuModuleUnload", format_args!("module={module}"), |driver| {
        let idle = Arc::strong_count(driver.module(module)?) == 1;
        require(idle, INVALID_VALUE, "a queued launch still uses this module")?;
        driver.modules.remove(&module);
        driver.functions.retain(|_, function| function.module != module);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Code {
    let name = name.get();
    call("cuModuleGetFunction", format_args!("name={name}"), |driver| {
        let library = driver.module(module)?;
        // Without `extern "C"` the kernel's own symbol is mangled, here as on a GPU.
        let entry = library.symbol(&name).and(library.symbol(&format!("{ENTRY_PREFIX}{name}")));
        // SAFETY: the compiler defines every symbol with this prefix as an `Entry`.
        let entry = unsafe { entry.ok_or(NOT_FOUND)?.cast::<Entry>().read() };
        let handle = driver.new_handle();
        driver.functions.insert(handle, Function { module, entry, most_shared: 48 << 10 });
        function.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<i32>, attribute: u32, function: Handle) -> Code {
    const MAX_THREADS_PER_BLOCK: u32 = 0;
    call("cuFuncGetAttribute", format_args!("attribute={attribute}"), |driver| {
        driver.function(function)?;
        match attribute {
            MAX_THREADS_PER_BLOCK => value.set(MAX_THREADS as i32),
            _ => Err(INVALID_VALUE.into()),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32) -> Code {
    const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
    call("cuFuncSetAttribute", format_args!("attribute={attribute}, value={value}"), |driver| {
        let old = driver.function(function)?;
        if attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES || value > 96 << 10 {
            return Err(INVALID_VALUE.into());
        }
        driver.functions.insert(function, Function { most_shared: value, ..old });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetParamInfo(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Code {
    call("cuFuncGetParamInfo", format_args!("index={index}"), |driver| {
        let function = driver.function(function)?;
        let parameter = function.parameters().get(index).ok_or(INVALID_VALUE)?;
        let earlier = function.parameters()[..index].iter();
        let end = earlier.fold(0, |end: usize, p| end.next_multiple_of(p.alignment) + p.size);
        offset.set(end.next_multiple_of(parameter.alignment))?;
        size.set_if_wanted(parameter.size)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Handle,
    values: Array<Array<u8>>,
    extra: Array<usize>,
) -> Code {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let details = format_args!("grid={grid:?}, block={block:?}, stream={stream}");
    call("cuLaunchKernel", details, |driver| {
        let function = driver.function(function)?;
        require(extra.is_null(), NOT_SUPPORTED, "`extra` is not simulated")?;
        require(
            shared_bytes <= function.most_shared,
            INVALID_VALUE,
            "too much dynamic shared memory",
        )?;
        let within =
            |size: [u32; 3], max: [u32; 3]| (0..3).all(|i| (1..=max[i]).contains(&size[i]));
        let fits = within(grid, MAX_GRID)
            && within(block, MAX_BLOCK)
            && block.iter().product::<u32>() <= MAX_THREADS;
        require(fits, INVALID_VALUE, "the grid or block is empty or too large")?;

        let (mut arguments, mut memory) = (Vec::new(), Vec::new());
        let parameters = function.parameters();
        for (parameter, value) in parameters.iter().zip(values.first(parameters.len())?) {
            let mut bytes = value.first(parameter.size)?.to_vec();
            if parameter.target_alignment != 0
                && let Ok(address @ 1..) = bytes[..].try_into().map(usize::from_ne_bytes)
            {
                let span = driver.reachable(address, parameter.target_alignment)?;
                bytes.copy_from_slice(&span.bytes.to_ne_bytes());
                memory.push(span);
            }
            arguments.push(bytes);
        }
        let (entry, module) = (function.entry, driver.module(function.module)?.clone());
        let shared_bytes = shared_bytes as usize;
        let launch = Launch {
            entry,
            grid,
            block,
            shared_bytes,
            arguments,
            _memory: memory,
            _module: module,
        };
        driver.enqueue(stream, Work::Launch(launch)).map(drop)
    })
}
