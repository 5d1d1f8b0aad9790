//! The test's side: installing the library, and reaching the copy that the process has loaded.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, io};

/// Puts `libcuda.so`, `libnvrtc.so` and `libcublas.so` in `dir`, for a child process's `LD_LIBRARY_PATH`.
/// They lack the functions whose names begin with one of `hidden`.
///
/// Call it from a test of a crate that depends on this one: Cargo leaves the library beside the test.
pub(crate) fn install(dir: &Path, hidden: &[&str]) -> io::Result<()> {
    let built = std::env::current_exe()?.with_file_name("libpolydev_cuda_sim.so");
    let mut library = fs::read(built)?;
    let names = symbol_names(&library).ok_or_else(|| io::Error::other("no dynamic symbols"))?;
    for name in library[names].split_mut(|&byte| byte == 0) {
        if hidden.iter().any(|prefix| name.starts_with(prefix.as_bytes())) {
            name[0] = b'_';
        }
    }
    fs::create_dir_all(dir)?;
    let turn = fs::File::open(dir)?;
    turn.lock()?;
    // A process that has loaded the old file would load a new one again under its other names, and so
    // have two simulators that know nothing of each other.
    let driver = dir.join("libcuda.so");
    if !fs::read(&driver).is_ok_and(|present| present == library) {
        replace_file(&driver, |path| fs::write(path, &library))?;
    }
    ["libnvrtc.so", "libcublas.so"].into_iter().try_for_each(|name| {
        replace_file(&dir.join(name), |path| std::os::unix::fs::symlink("libcuda.so", path))
    })
}

/// Where a 64-bit ELF file keeps the names of its dynamic symbols.
fn symbol_names(elf: &[u8]) -> Option<std::ops::Range<usize>> {
    const SECTION_HEADER_LEN: usize = 64;
    const SHT_DYNSYM: usize = 11;
    let field = |at: usize, len: usize| {
        Some(elf.get(at..at + len)?.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte)))
    };
    let (table, count) = (field(0x28, 8)?, field(0x3C, 2)?);
    let section = |index| table + index * SECTION_HEADER_LEN;
    let symbols = (0..count).map(section).find(|at| field(at + 4, 4) == Some(SHT_DYNSYM))?;
    let names = section(field(symbols + 40, 4)?);
    let start = field(names + 24, 8)?;
    Some(start..start + field(names + 32, 8)?)
}

/// Lets `write` make a file, then renames it to `path`, so that no reader sees a part of it.
pub(crate) fn replace_file(
    path: &Path,
    write: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let unique = format!("{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    let temporary = path.with_added_extension(unique);
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    write(&temporary)?;
    fs::rename(temporary, path)
}

/// Changes the setting `CUDA_SIM_<name>` of the running simulator.
pub fn set(name: &str, value: impl Display) {
    let (name, value) = (c_string(name), c_string(&value.to_string()));
    // SAFETY: this is the function's signature.
    let set = unsafe { function::<extern "C" fn(*const c_char, *const c_char)>(c"cudaSimSet") };
    set(name.as_ptr(), value.as_ptr());
}

/// One of the running simulator's counts, which the README lists.
pub fn count(name: &str) -> u64 {
    // SAFETY: this is the function's signature.
    let count = unsafe { function::<extern "C" fn(*const c_char) -> u64>(c"cudaSimCount") };
    count(c_string(name).as_ptr())
}

/// Makes every later driver call fail, as at the exit of the process.
pub fn shut_down() {
    // SAFETY: this is the function's signature.
    let shut_down = unsafe { function::<extern "C" fn()>(c"cudaSimShutDown") };
    shut_down();
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("a name or value has no NUL")
}

/// # Safety
/// `F` must be the pointer type of the function `name`.
unsafe fn function<F>(name: &CStr) -> F {
    // SAFETY: the library is never closed, and the caller vouches for the type.
    unsafe {
        let library = libc::dlopen(c"libcuda.so".as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "the simulator is not on LD_LIBRARY_PATH");
        let symbol = libc::dlsym(library, name.as_ptr());
        assert!(!symbol.is_null(), "libcuda.so is not the simulator");
        std::mem::transmute_copy(&symbol)
    }
}
