//! NVIDIA's own compiler, which needs no GPU.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

type Program = *mut c_void;
type Strings = *const *const c_char;

/// The library.
pub struct Nvrtc {
    library: Library,
    /// NVRTC opens this one by name, which finds it only if it is loaded already.
    _builtins: Vec<Library>,
}

impl Nvrtc {
    /// `None` if the test is skipped for the lack of it.
    pub fn find() -> Option<Self> {
        Some(Self::load(&Self::path("POLYDEV_TEST_NVRTC")?))
    }

    /// The library that `variable` names. `None` if the test is skipped for the lack of it.
    pub fn path(variable: &str) -> Option<PathBuf> {
        let path = std::env::var_os(variable);
        if path.is_none() {
            crate::skip("NVIDIA's NVRTC", &format!("{variable} does not name its library"));
        }
        path.map(PathBuf::from)
    }

    fn load(path: &Path) -> Self {
        // SAFETY: these are NVIDIA's libraries, whose initializers are sound.
        let open = |path: &Path| unsafe { Library::new(path) }.expect("the library loads");
        let beside = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten();
        let builtins = beside
            .flatten()
            .filter(|file| file.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so"));
        Self { _builtins: builtins.map(|file| open(&file.path())).collect(), library: open(path) }
    }

    /// Gives the PTX, or else the compiler's log. An architecture such as `sm_80` goes on down to machine
    /// code, and one such as `compute_80` does not.
    pub fn compile(&self, source: &str, architecture: &str) -> Result<String, String> {
        type Create =
            extern "C" fn(&mut Program, *const c_char, *const c_char, c_int, Strings, Strings);
        type Compile = extern "C" fn(Program, c_int, Strings) -> c_int;
        let source = CString::new(source).unwrap();
        let mut program = null_mut();
        let option = CString::new(format!("--gpu-architecture={architecture}")).unwrap();
        let options = [option.as_ptr()];

        // SAFETY: the signatures are those of `nvrtc.h`, and the text has the size that NVRTC gave.
        unsafe {
            self.get::<Create>("nvrtcCreateProgram")(
                &mut program,
                source.as_ptr(),
                null(),
                0,
                null(),
                null(),
            );
            let status = self.get::<Compile>("nvrtcCompileProgram")(program, 1, options.as_ptr());
            let output = if status == 0 { "PTX" } else { "ProgramLog" };
            let mut size = 0;
            self.get::<extern "C" fn(Program, &mut usize)>(&format!("nvrtcGet{output}Size"))(
                program, &mut size,
            );
            let mut text = vec![0_u8; size + 1];
            self.get::<extern "C" fn(Program, *mut u8)>(&format!("nvrtcGet{output}"))(
                program,
                text.as_mut_ptr(),
            );
            self.get::<extern "C" fn(&mut Program)>("nvrtcDestroyProgram")(&mut program);
            let text = CStr::from_bytes_until_nul(&text).unwrap().to_string_lossy().into_owned();
            if status == 0 { Ok(text) } else { Err(text) }
        }
    }

    /// # Safety
    /// `F` must be the pointer type of the function `name`.
    unsafe fn get<F: Copy>(&self, name: &str) -> F {
        // SAFETY: the caller vouches for the type.
        *unsafe { self.library.get(name) }.expect("NVRTC has the function")
    }
}
