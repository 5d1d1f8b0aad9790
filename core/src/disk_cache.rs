//! Compiled kernels on disk, shared between processes. Whatever goes wrong here costs only time.
//!
//! An entry is a file named by the hash of its key. It holds a hash of the key and the binary, and
//! then that binary. It appears whole, by a rename, and its time of change is that of its last use.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::Options;

const ENTRY: &str = ".kernel";
const UNFINISHED: &str = ".kernel-part";
/// An unfinished entry this old was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

pub(crate) struct DiskCache {
    folder: PathBuf,
    limit: u64,
}

/// The hash of all that a binary depends on.
pub(crate) struct Key(sha2::digest::Output<Sha256>);

impl Key {
    pub(crate) fn of(parts: &[&str]) -> Self {
        let mut hash = Sha256::new();
        for part in [env!("CARGO_PKG_VERSION")].iter().chain(parts) {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize())
    }

    fn seal(&self, binary: &[u8]) -> sha2::digest::Output<Sha256> {
        Sha256::new().chain_update(self.0).chain_update(binary).finalize()
    }
}

impl DiskCache {
    pub(crate) fn new(options: &Options) -> Option<Self> {
        // The process may change its working directory.
        let folder = std::path::absolute(options.cache_dir.path()?.join("kernels")).ok()?;
        Some(Self { folder, limit: options.cache_limit })
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{:x}{ENTRY}", key.0))
    }

    pub(crate) fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let (path, mut bytes) = (self.path(key), Vec::new());
        let file = path.is_file().then(|| File::open(&path).ok())??;
        (&file).take(self.limit).read_to_end(&mut bytes).ok()?;
        let (seal, binary) = bytes.split_at_checked(Sha256::output_size())?;
        if key.seal(binary)[..] != *seal {
            log::info!(target: "polydev", "{} is damaged, so it is compiled again", path.display());
            return None;
        }
        let _ = file.set_modified(SystemTime::now());
        Some(binary.to_vec())
    }

    pub(crate) fn write(&self, key: &Key, binary: &[u8]) {
        let bytes = (Sha256::output_size() + binary.len()) as u64;
        let Some(room) = self.limit.checked_sub(bytes) else { return };
        let written = make_private(&self.folder).and_then(|()| {
            self.shrink_to(room)?;
            let mut file = tempfile::Builder::new().suffix(UNFINISHED).tempfile_in(&self.folder)?;
            file.write_all(&[&key.seal(binary)[..], binary].concat())?;
            file.persist(self.path(key))?;
            // Other processes may have taken the same room.
            self.shrink_to(self.limit)
        });
        if let Err(error) = written {
            log::info!(target: "polydev", "cannot keep a kernel in {}: {error}", self.folder.display());
        }
    }

    /// Removes the entries that were used longest ago. It touches no other file.
    fn shrink_to(&self, mut room: u64) -> io::Result<()> {
        let mut entries = Vec::new();
        for file in fs::read_dir(&self.folder)?.flatten() {
            let Ok(metadata) = file.metadata() else { continue };
            let (name, used) = (file.file_name(), metadata.modified()?);
            let is = |suffix: &str| name.as_encoded_bytes().ends_with(suffix.as_bytes());
            if is(ENTRY) {
                entries.push((used, metadata.len(), file.path()));
            } else if is(UNFINISHED) && used.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(file.path());
            }
        }
        entries.sort();
        while let Some((_, bytes, _)) = entries.pop_if(|(_, bytes, _)| *bytes <= room) {
            room -= bytes;
        }
        // Another process may be removing them too.
        entries.into_iter().for_each(|(.., path)| drop(fs::remove_file(path)));
        Ok(())
    }
}

fn make_private(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
