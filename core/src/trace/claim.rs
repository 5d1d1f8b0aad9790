//! Finding a trace file that no other process is writing.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

/// The variables in which job launchers give a process's rank and the number of ranks: PyTorch's,
/// Open MPI's, MPICH's and Slurm's.
const RANK_VARIABLES: [(&str, &str); 4] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

/// Empties and locks the file for `wanted`, and gives its path.
///
/// A rank of a job has its number in the name, since ranks need not overlap in time. A process that
/// finds the file locked adds its own id.
pub(super) fn claim(wanted: &Path) -> io::Result<(File, PathBuf)> {
    if wanted.metadata().is_ok_and(|found| !found.is_file()) {
        return Ok((File::create(wanted)?, wanted.into()));
    }
    let first = rank().map_or(wanted.into(), |rank| tagged(wanted, &format!("rank{rank}")));
    let mut path = first.clone();
    loop {
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        // A file system with no locks leaves only the rank to go by.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            path = tagged(&path, &std::process::id().to_string());
            continue;
        }
        if path != first {
            let (first, path) = (first.display(), path.display());
            log::warn!(target: "polydev", "another process is writing {first}, so the trace goes to {path}");
        }
        return file.set_len(0).map(|()| (file, path));
    }
}

/// `None` unless this process is one of several in a job.
fn rank() -> Option<u32> {
    let number = |name| std::env::var(name).ok()?.trim().parse::<u32>().ok();
    RANK_VARIABLES
        .into_iter()
        .find_map(|(rank, ranks)| number(rank).filter(|_| number(ranks) > Some(1)))
}

/// `trace.json` becomes `trace.TAG.json`.
fn tagged(path: &Path, tag: &str) -> PathBuf {
    let mut extension = OsString::from(tag);
    if let Some(old) = path.extension() {
        extension.extend([".".as_ref(), old]);
    }
    path.with_extension(extension)
}
