//! Turns CUDA C into a shared library with g++, and names that library in a made-up image.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fmt::{self, Write as _};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::harness::replace_file;

/// Begins the symbol that describes a kernel to the driver.
pub(crate) const ENTRY_PREFIX: &str = "sim_entry_";

const PRELUDE: &str = concat!(
    "#line 1 \"launch.h\"\n",
    include_str!("../prelude/launch.h"),
    "#line 1 \"intrinsics.h\"\n",
    include_str!("../prelude/intrinsics.h"),
);
/// What `__global__` expands to.
const KERNEL_MARK: &str = "__attribute__((visibility(\"protected\")))";
const END_OF_PRELUDE: &str = "struct sim_end_of_prelude;";
/// A source that has one of these needs a stack for each thread.
const BARRIERS: [&str; 6] = ["__syncthreads", "__syncwarp", "__shfl", "__ballot", "__any", "__all"];
/// NVRTC has no standard headers either.
const LANGUAGE: &str = "-x c++ -std=c++17 -nostdinc -w";
/// With its analysis of ranges on, g++ 12 miscompiles `t[x]` for an `int` after `(u64)x < 12 && (u64)x + 1 < 12`.
const BUILD: &str = "-O2 -fno-tree-vrp \
    -pipe -shared -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti \
    -fno-builtin -fno-math-errno -fno-strict-aliasing -fno-threadsafe-statics -fcf-protection=none \
    -mno-red-zone -nodefaultlibs -Wl,--no-undefined,-Bsymbolic -lm -lc -lgcc";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    Ptx,
    Cubin,
}

/// What stands in for PTX or a cubin.
pub(crate) struct Image<'a> {
    pub(crate) format: Format,
    pub(crate) architecture: i32,
    pub(crate) library: &'a str,
}

impl<'a> Image<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (title, library) = text.strip_prefix("simulated ")?.split_once('\n')?;
        let (format, architecture) = match title.split_once(" for sm_")? {
            ("Ptx", architecture) => (Format::Ptx, architecture),
            ("Cubin", architecture) => (Format::Cubin, architecture),
            _ => return None,
        };
        Some(Self { format, architecture: architecture.parse().ok()?, library })
    }
}

impl fmt::Display for Image<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "simulated {:?} for sm_{}\n{}", self.format, self.architecture, self.library)
    }
}

/// Gives the path of the built library, or the compiler's messages.
pub(crate) fn compile(name: &str, source: &str, defines: &[String]) -> Result<String, String> {
    let mut hasher = DefaultHasher::new();
    (PRELUDE, LANGUAGE, BUILD, source, defines).hash(&mut hasher);
    let library = cache().join(format!("{:016x}.so", hasher.finish()));
    if !library.exists() {
        let source = with_dynamic_shared(source);
        let unit = format!("{PRELUDE}\n{END_OF_PRELUDE}\n#line 1 {name:?}\n{source}\n");
        let mut unit = gxx(&unit, |command| command.arg("-E").args(defines))?;
        unit += &entries(unit.split_once(END_OF_PRELUDE).map_or("", |(_, source)| source));
        replace_file(&library, |path| {
            gxx(&unit, |command| command.args(BUILD.split_whitespace()).arg("-o").arg(path))
                .map(drop)
                .map_err(std::io::Error::other)
        })
        .map_err(|error| error.to_string())?;
    }
    Ok(library.to_string_lossy().into())
}

fn with_dynamic_shared(source: &str) -> String {
    let mut parts = source.split("extern __shared__");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| {
        all + "extern" + &part.replacen(';', " asm(\"sim_dynamic_shared\");", 1)
    })
}

/// Defines an entry for each kernel in preprocessed source. Templates have no name to find them by.
fn entries(source: &str) -> String {
    let barriers = BARRIERS.iter().any(|name| source.contains(name));
    let kernels: BTreeSet<_> = source
        .match_indices(KERNEL_MARK)
        .filter(|&(at, _)| {
            !source[..at].rsplit([';', '}']).next().is_some_and(|head| head.contains("template"))
        })
        .filter_map(|(at, _)| {
            let declaration = source[at + KERNEL_MARK.len()..].split('(').next()?;
            declaration.split_whitespace().next_back()
        })
        .collect();
    kernels.into_iter().fold(String::new(), |mut text, kernel| {
        let _ = writeln!(
            text,
            "extern \"C\" [[gnu::visibility(\"default\")]] const sim::Entry {ENTRY_PREFIX}{kernel} = \
             sim::Kernel<{kernel}, {barriers}>::entry;"
        );
        text
    })
}

/// Runs the compiler on `input`, and gives its output or its messages.
fn gxx(input: &str, set_up: impl FnOnce(&mut Command) -> &mut Command) -> Result<String, String> {
    let failed = |error| format!("the simulator cannot run g++: {error}");
    let mut command = Command::new("g++");
    set_up(command.args(LANGUAGE.split(' ')).arg("-"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(failed)?;
    // g++ reads all its input before it writes, so this cannot deadlock.
    child
        .stdin
        .take()
        .map_or(Ok(()), |mut pipe| pipe.write_all(input.as_bytes()))
        .map_err(failed)?;
    let output = child.wait_with_output().map_err(failed)?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// The folder `kernels` beside this library.
fn cache() -> PathBuf {
    // SAFETY: `Dl_info` is plain data, and its file name lives as long as this library.
    let library = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        assert_ne!(libc::dladdr(cache as *const _, &mut info), 0);
        CStr::from_ptr(info.dli_fname).to_string_lossy()
    };
    let library = Path::new(&*library);
    library.canonicalize().as_deref().unwrap_or(library).with_file_name("kernels")
}
