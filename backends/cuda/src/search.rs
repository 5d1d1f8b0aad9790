//! Where toolkits, conda and pip put NVIDIA's libraries.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::system;

static ADDED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Has NVRTC and cuBLAS looked for in these folders first, for every device that the process opens
/// from now on. Each holds the libraries, or is a toolkit or a Python environment that does.
///
/// Config's `cuda_libraries` does this. Whoever can write to a folder can run code in this process.
pub fn add_library_folders(folders: &[PathBuf]) {
    let mut added = ADDED.lock().unwrap_or_else(PoisonError::into_inner);
    added.retain(|folder| !folders.contains(folder));
    added.splice(..0, folders.iter().cloned());
}

/// Each place where a library with one of `names` may be, best first. A bare name stands for the
/// system's library path.
pub(crate) fn candidates(names: &[&str]) -> impl Iterator<Item = PathBuf> {
    let added = ADDED.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let installed = std::iter::once_with(|| {
        let own = system::file_of(add_library_folders as _).unwrap_or_default();
        files(&prefixes(&|name| env::var_os(name), &own), names)
    });
    files(&added, names)
        .into_iter()
        .chain(names.iter().map(PathBuf::from))
        .chain(installed.flatten())
}

/// The folder of `cuda_fp16.h` and its like: beside `library` if they are there, else the toolkit's.
pub(crate) fn headers(library: &Path) -> Option<PathBuf> {
    let beside = library.ancestors().skip(2).take(2).filter(|it| it.is_absolute());
    let prefixes = beside.map(Path::to_owned).chain(toolkits(&|name| env::var_os(name)));
    let folders = ["include", "targets/*/include", "../cuda_runtime/include"];
    prefixes.flat_map(|it| matching(&it, &folders)).find(|it| it.join("cuda_fp16.h").is_file())
}

/// What exists of `patterns` under `folder`.
pub(crate) fn matching(folder: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let literal = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
    let walk = |pattern| glob::glob(&literal.join(pattern).to_string_lossy()).ok();
    patterns.iter().filter_map(walk).flatten().flatten().collect()
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

fn named(variables: Variables<'_>, names: &[&str]) -> Vec<PathBuf> {
    let values = names.iter().filter_map(|name| variables(name)).map(PathBuf::from);
    // A relative folder would let the working directory supply code.
    values.filter(|folder| folder.is_absolute()).collect()
}

fn toolkits(variables: Variables<'_>) -> Vec<PathBuf> {
    let mut toolkits = named(variables, &["CUDA_PATH", "CUDA_HOME"]);
    let newest_first = |folder: &Path, pattern| matching(folder, &[pattern]).into_iter().rev();
    for folder in named(variables, &["ProgramFiles"]) {
        toolkits.extend(newest_first(&folder, "NVIDIA GPU Computing Toolkit/CUDA/v*"));
    }
    if cfg!(unix) {
        toolkits.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
        toolkits.extend(newest_first("/usr/local".as_ref(), "cuda-*"));
    }
    toolkits
}

/// The toolkits and Python environments of this machine. `own` is the file that holds this code. If that
/// is in a Python package, its environment counts even though nobody has activated it.
fn prefixes(variables: Variables<'_>, own: &Path) -> Vec<PathBuf> {
    let mut prefixes = named(variables, &["CUDA_PATH", "CUDA_HOME"]);
    let is_site = |it: &&Path| it.ends_with("site-packages") || it.ends_with("dist-packages");
    prefixes.extend(own.ancestors().find(is_site).map(Path::to_owned));
    prefixes.extend(named(variables, &["VIRTUAL_ENV", "CONDA_PREFIX"]));
    prefixes.extend(toolkits(variables));
    let path = variables("PATH").unwrap_or_default();
    for folder in env::split_paths(&path).filter(|it| it.is_absolute()) {
        prefixes.extend(python_prefix(&folder));
        // There, the path is also where libraries are looked for.
        prefixes.extend(cfg!(windows).then_some(folder));
    }
    // These are where pip installs for one user, for pyenv's users, and as root on Debian.
    for home in named(variables, &["HOME", "APPDATA"]) {
        prefixes.extend(matching(&home, &[".local", "Python/Python3*", ".pyenv/versions/*"]));
    }
    prefixes.extend(cfg!(unix).then(|| "/usr/local".into()));
    prefixes
}

/// The environment of the Python in `folder`, if there is one.
fn python_prefix(folder: &Path) -> Option<PathBuf> {
    let has_python = ["python3", "python.exe"].iter().any(|it| folder.join(it).is_file());
    let is_nested = folder.ends_with("bin") || folder.ends_with("Scripts");
    let prefix = if is_nested { folder.parent()? } else { folder };
    has_python.then(|| prefix.into())
}

/// The files with one of `names` in each prefix. Every system's layouts are tried on all of them.
fn files(prefixes: &[PathBuf], names: &[&str]) -> Vec<PathBuf> {
    const PACKAGES: &[&str] = &["nvidia/*", "torch"];
    const SITES: &[&str] = &["lib/python3*/*-packages", "Lib/site-packages", "site-packages", ""];
    const LIBRARIES: &[&str] = &["lib64", "lib", "bin", "bin/x64", "bin/x86_64"];

    let mut files = Vec::new();
    for prefix in prefixes {
        let mut roots = vec![prefix.clone(), prefix.join("Library")];
        roots.extend(matching(prefix, SITES).iter().flat_map(|site| matching(site, PACKAGES)));
        let below = roots.iter().flat_map(|root| matching(root, LIBRARIES));
        for folder in [prefix.clone()].into_iter().chain(below) {
            let found = names.iter().map(|name| folder.join(name)).filter(|it| it.is_file());
            for file in found.filter_map(|it| std::path::absolute(it).ok()) {
                if !files.contains(&file) {
                    files.push(file);
                }
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes these files in a new folder, and searches with variables that name parts of it.
    fn finds(library: &str, others: &[&str], variables: &[(&str, &str)], own: &str) -> bool {
        let root = tempfile::Builder::new().prefix("[a] b").tempdir().unwrap();
        let library = root.path().join(library).join("library");
        for file in others.iter().map(|it| root.path().join(it)).chain([library.clone()]) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let variable = |name: &str| {
            variables.iter().find(|it| it.0 == name).map(|it| root.path().join(it.1).into())
        };
        let found = files(&prefixes(&variable, &root.path().join(own)), &["library"]);
        found.iter().any(|it| it.canonicalize().ok() == library.canonicalize().ok())
    }

    #[test]
    fn the_layouts_of_toolkits_conda_and_pip_are_searched_on_linux_and_windows() {
        for (variable, folder) in [
            ("CUDA_HOME", "lib64"),
            ("CUDA_HOME", "lib"),
            ("CUDA_PATH", "bin"),
            ("CUDA_PATH", "bin/x64"),
            ("ProgramFiles", "NVIDIA GPU Computing Toolkit/CUDA/v13.0/bin/x64"),
            ("CONDA_PREFIX", "lib"),
            ("CONDA_PREFIX", "Library/bin"),
            ("CONDA_PREFIX", "lib/python3.12/site-packages/nvidia/cublas/lib"),
            ("VIRTUAL_ENV", "lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib"),
            ("VIRTUAL_ENV", "lib/python3.13t/site-packages/nvidia/cu13/lib"),
            ("VIRTUAL_ENV", "Lib/site-packages/nvidia/cuda_nvrtc/bin"),
            ("VIRTUAL_ENV", "Lib/site-packages/nvidia/cu13/bin/x86_64"),
            ("VIRTUAL_ENV", "Lib/site-packages/torch/lib"),
            ("HOME", ".local/lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib"),
            ("HOME", ".pyenv/versions/3.11.7/lib/python3.11/site-packages/nvidia/cu13/lib"),
            ("APPDATA", "Python/Python312/site-packages/nvidia/cuda_nvrtc/bin"),
        ] {
            assert!(finds(folder, &[], &[(variable, "")], "x"), "{variable}: {folder}");
            assert!(!finds(folder, &[], &[], "x"), "{folder}");
        }
    }

    #[test]
    fn an_environment_is_found_through_its_python_or_our_own_package_without_being_activated() {
        for (python, folder) in [
            ("env/bin/python3", "env/lib/python3.11/site-packages/nvidia/cu13/lib"),
            ("env/Scripts/python.exe", "env/Lib/site-packages/nvidia/cuda_nvrtc/bin"),
            ("env/python.exe", "env/Lib/site-packages/nvidia/cuda_nvrtc/bin"),
        ] {
            let beside = python.rsplit_once('/').unwrap().0;
            let package = folder.split_once("nvidia").unwrap().0.to_owned() + "polydev/library";
            assert!(finds(folder, &[], &[], &package), "{package}");
            assert!(finds(folder, &[python], &[("PATH", beside)], "x"), "{python}");
            assert!(!finds(folder, &[python], &[], python), "{python}");
        }
    }

    #[test]
    fn the_working_directory_is_never_searched() {
        let all = prefixes(&|_| Some(".".into()), "polydev".as_ref());
        assert!(all.iter().all(|it| it.is_absolute()), "{all:?}");
    }
}
