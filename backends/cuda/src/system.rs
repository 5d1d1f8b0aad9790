//! Each system's loader, kept from taking code out of the working directory.

#[cfg(unix)]
pub(crate) use self::unix::*;
#[cfg(windows)]
pub(crate) use self::windows::*;

#[cfg(unix)]
mod unix {
    use std::ffi::{CStr, OsStr, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use libloading::{Error, Library};

    /// # Safety
    /// The library's initialisers are sound.
    pub(crate) unsafe fn load(path: &Path) -> Result<Library, Error> {
        // SAFETY: these are parts of the C library, and the caller vouches for the other.
        unsafe {
            // NVIDIA's wheel of NVRTC 12.9 looks for any of these that is not loaded in the working directory.
            let _needed = ["libpthread.so.0", "librt.so.1", "libdl.so.2", "libm.so.6"]
                .map(|it| Library::new(it));
            Library::new(path)
        }
    }

    /// The file from which the code at `address` was loaded.
    pub(crate) fn file_of(address: *const c_void) -> Option<PathBuf> {
        // SAFETY: the result has room, and its name lasts while the library is loaded.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let name = (libc::dladdr(address, &mut found) != 0).then_some(found.dli_fname);
            let name = CStr::from_ptr(name.filter(|it| !it.is_null())?);
            Some(PathBuf::from(OsStr::from_bytes(name.to_bytes()))).filter(|it| it.is_absolute())
        }
    }
}

#[cfg(windows)]
mod windows {
    use std::ffi::{OsString, c_void};
    use std::os::windows::ffi::OsStringExt;
    use std::path::{Path, PathBuf};

    use libloading::os::windows::{
        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR,
    };
    use libloading::{Error, Library};

    /// # Safety
    /// The library's initialisers are sound.
    pub(crate) unsafe fn load(path: &Path) -> Result<Library, Error> {
        // By default, Windows does not look for a library's dependencies beside it.
        let beside = if path.is_absolute() { LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR } else { 0 };
        let flags = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside;
        // SAFETY: the contracts are the same.
        unsafe { libloading::os::windows::Library::load_with_flags(path, flags) }.map(Into::into)
    }

    /// The file from which the code at `address` was loaded.
    pub(crate) fn file_of(address: *const c_void) -> Option<PathBuf> {
        const BORROW_THE_MODULE_AT_THIS_ADDRESS: u32 = 2 | 4;
        unsafe extern "system" {
            fn GetModuleHandleExW(flags: u32, at: *const c_void, module: *mut *mut c_void) -> i32;
            fn GetModuleFileNameW(module: *mut c_void, name: *mut u16, room: u32) -> u32;
        }
        let (mut module, mut name) = (std::ptr::null_mut(), vec![0; 1 << 15]);
        // SAFETY: the results have room.
        let len = unsafe {
            (GetModuleHandleExW(BORROW_THE_MODULE_AT_THIS_ADDRESS, address, &mut module) != 0)
                .then(|| GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32))
        };
        Some(OsString::from_wide(&name[..len.filter(|&it| it > 0)? as usize]).into())
    }
}
