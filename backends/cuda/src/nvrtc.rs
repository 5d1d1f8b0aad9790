//! Compiling CUDA C with NVRTC, which comes with the toolkit and not with the driver.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult};

use crate::library::{self, function_table};
use crate::target::{Target, Version};
use crate::{search, system};

function_table! {
    Functions from sys -> nvrtcResult {
        nvrtcVersion(*mut c_int, *mut c_int);
        nvrtcGetNumSupportedArchs(*mut c_int);
        nvrtcGetSupportedArchs(*mut c_int);
        nvrtcCreateProgram(
            *mut nvrtcProgram, *const c_char, *const c_char, c_int, *const *const c_char,
            *const *const c_char
        );
        nvrtcDestroyProgram(*mut nvrtcProgram);
        nvrtcCompileProgram(nvrtcProgram, c_int, *const *const c_char);
        nvrtcGetProgramLogSize(nvrtcProgram, *mut usize);
        nvrtcGetProgramLog(nvrtcProgram, *mut c_char);
        nvrtcGetPTXSize(nvrtcProgram, *mut usize);
        nvrtcGetPTX(nvrtcProgram, *mut c_char);
        nvrtcGetCUBINSize(nvrtcProgram, *mut usize);
        nvrtcGetCUBIN(nvrtcProgram, *mut c_char);
    }
}

/// The name with no version comes first, since it is the one that the user's library path chooses.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"]
} else {
    &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"]
};

const BUILTINS: &[&str] = &["libnvrtc-builtins.so.*", "nvrtc-builtins64_*.dll"];

/// NVRTC, aimed at one card.
pub(crate) struct Compiler {
    functions: Functions,
    version: Version,
    target: Target,
    headers: Option<PathBuf>,
}

impl Compiler {
    /// The first NVRTC that knows the card, or else the first that can make anything for it. The error
    /// says why each that was found does not suit, and what to install.
    pub(crate) fn find(driver: Version, card: i32) -> Result<Self, String> {
        let (mut suitable, mut refusals) = (Vec::new(), Vec::new());
        for path in search::candidates(NAMES) {
            match Self::load(&path, driver, card) {
                Ok(Some(it)) if it.target == Target::Cubin(card) => return Ok(it),
                Ok(it) => suitable.extend(it),
                Err(why) if refusals.contains(&why) => {}
                Err(why) => refusals.push(why),
            }
        }
        suitable.into_iter().min_by_key(|it| it.target).ok_or_else(|| {
            let problem = match refusals.is_empty() {
                true => "NVRTC, NVIDIA's compiler for kernels, was not found".into(),
                false => format!("no NVRTC suits this card and driver ({})", refusals.join("; ")),
            };
            // Release 12 knows every card of a CUDA 12 or 13 driver, and both load its cubins.
            format!(
                "{problem}; run `pip install nvidia-cuda-nvrtc-cu12`, or name its folder in \
                 POLYDEV_CUDA_LIBRARIES"
            )
        })
    }

    fn load(path: &Path, driver: Version, card: i32) -> Result<Option<Self>, String> {
        let (mut version, mut count) = ((0, 0), 0);
        let refuse = |path: &Path, why: String| format!("{} {why}", path.display());
        // SAFETY: libraries of these names are NVIDIA's, they stay loaded, and results have room.
        unsafe {
            let Some(library) = library::open(path).map_err(|why| refuse(path, why))? else {
                return Ok(None);
            };
            let functions =
                Functions::load(library).map_err(|name| refuse(path, format!("lacks {name}")))?;
            // A bare name also finds a library that is loaded already, from anywhere.
            let path = &system::file_of(functions.nvrtcVersion as _).unwrap_or(path.into());
            let answer = |code| {
                check(code).map_err(|error| refuse(path, format!("does not answer: {error}")))
            };
            answer((functions.nvrtcVersion)(&mut version.0, &mut version.1))?;
            answer((functions.nvrtcGetNumSupportedArchs)(&mut count))?;
            let mut known = vec![0; count.max(0) as usize];
            answer((functions.nvrtcGetSupportedArchs)(known.as_mut_ptr()))?;
            let release = format!("is release {}.{}", version.0, version.1);
            let target = Target::of(version, &known, driver, card)
                .map_err(|why| refuse(path, format!("{release}, which {why}")))?;
            log::debug!("{} {release} of NVRTC, and can make {target}", path.display());
            // NVRTC opens this one by name, and may find it only if it is loaded already.
            if let Some(folder) = path.parent().filter(|it| it.is_absolute()) {
                search::matching(folder, BUILTINS).iter().for_each(|it| drop(library::open(it)));
            }
            Ok(Some(Self { functions, version, target, headers: search::headers(path) }))
        }
    }

    /// Gives an image that the driver can load: a cubin, or PTX that ends in NUL.
    pub(crate) fn compile(&self, name: &CStr, source: &CStr) -> DeviceResult<Vec<u8>> {
        let nvrtc = &self.functions;
        let program = Program::new(nvrtc, name, source)?;
        let options = self.options();
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the program is alive, and so are the options.
        let code = unsafe {
            (nvrtc.nvrtcCompileProgram)(program.raw, options.len() as c_int, options.as_ptr())
        };
        if let Err(error) = check(code) {
            let log = program.output(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)?;
            let log = String::from_utf8_lossy(&log);
            return Err(match log.trim_end_matches(['\0', '\n']) {
                "" => error,
                log => DeviceError::new(DeviceErrorKind::Compile, log),
            });
        }
        match self.target {
            Target::Ptx(_) => program.output(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX),
            _ => program.output(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN),
        }
    }

    fn options(&self) -> Vec<CString> {
        let mut options = vec![format!("--gpu-architecture={}", self.target)];
        // NVRTC has no headers of its own, not even cuda_fp16.h.
        options.extend(self.headers.iter().map(|it| format!("--include-path={}", it.display())));
        options.into_iter().filter_map(|option| CString::new(option).ok()).collect()
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NVRTC {:?} with {:?}", self.version, self.options())
    }
}

struct Program<'a> {
    nvrtc: &'a Functions,
    raw: nvrtcProgram,
}

impl<'a> Program<'a> {
    fn new(nvrtc: &'a Functions, name: &CStr, source: &CStr) -> DeviceResult<Self> {
        let (mut raw, name, source) = (null_mut(), name.as_ptr(), source.as_ptr());
        // SAFETY: both strings end in NUL, there are no headers, and the result has room.
        check(unsafe { (nvrtc.nvrtcCreateProgram)(&mut raw, source, name, 0, null(), null()) })?;
        Ok(Self { nvrtc, raw })
    }

    /// Reads one output through its pair of functions.
    fn output(
        &self,
        get_size: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> u32,
        get: unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> u32,
    ) -> DeviceResult<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is alive, and the buffer has the size that NVRTC asked for.
        unsafe {
            check(get_size(self.raw, &mut size))?;
            let mut bytes = vec![0u8; size.max(1)];
            check(get(self.raw, bytes.as_mut_ptr().cast())).map(|()| bytes)
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        unsafe { (self.nvrtc.nvrtcDestroyProgram)(&mut self.raw) };
    }
}

fn check(code: u32) -> DeviceResult<()> {
    match code {
        0 => Ok(()),
        _ => Err(DeviceError::new(DeviceErrorKind::Other, "NVRTC failed").with_code(code)),
    }
}

/// Windows has no simulated driver, so this is its only test of NVIDIA's real library.
#[cfg(all(test, windows))]
#[test]
#[ignore = "it needs NVRTC"]
fn the_nvrtc_of_the_python_environment_compiles() {
    // The second search finds it already loaded.
    let compiler = Compiler::find((12, 4), 70).and_then(|_| Compiler::find((12, 4), 70)).unwrap();
    assert!(system::file_of(compiler.functions.nvrtcVersion as _).unwrap().ends_with(NAMES[1]));
    let cubin = compiler.compile(c"nothing", c"__global__ void nothing() {}").unwrap();
    assert!(cubin.starts_with(b"\x7fELF"));
}
