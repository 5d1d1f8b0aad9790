//! Output files that change all at once, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

/// Where a result will go.
pub(super) struct Output<'a> {
    /// The path as the user gave it.
    name: &'a Path,
    /// The file to replace. `None` for standard output, a pipe or a device, which are only written.
    target: Option<PathBuf>,
}

/// A result that is written, but has not yet replaced its target.
pub(super) struct Draft<'a> {
    output: Output<'a>,
    file: Option<NamedTempFile>,
}

impl<'a> Output<'a> {
    /// Fails if the file cannot be written, so that nobody waits for a plan to learn of a typo.
    pub(super) fn new(name: &'a Path) -> anyhow::Result<Self> {
        let is_stream =
            is_dash(name) || fs::metadata(name).is_ok_and(|m| !m.is_file() && !m.is_dir());
        let probe = || -> io::Result<PathBuf> {
            if name.to_string_lossy().ends_with(std::path::is_separator) {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let target = resolve(name)?;
            if target.exists() {
                File::options().append(true).open(&target)?;
            }
            beside(&target)?;
            Ok(target)
        };
        let target = (!is_stream).then(probe).transpose().with_context(|| cannot_write(name))?;
        Ok(Self { name, target })
    }

    pub(super) fn draft(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<Draft<'a>> {
        let file = match &self.target {
            Some(target) => beside(target).and_then(|mut file| {
                write(file.as_file_mut())?;
                file.as_file().sync_all()?;
                Ok(Some(file))
            }),
            None if is_dash(self.name) => write(&mut io::stdout().lock()).map(|()| None),
            None => {
                File::create(self.name).and_then(|mut stream| write(&mut stream)).map(|()| None)
            }
        };
        // A reader that has seen enough, such as `head`, must not cost the user the other file.
        let file =
            file.or_else(|e| if e.kind() == io::ErrorKind::BrokenPipe { Ok(None) } else { Err(e) });
        Ok(Draft { file: file.with_context(|| cannot_write(self.name))?, output: self })
    }
}

impl Draft<'_> {
    pub(super) fn publish(self) -> anyhow::Result<()> {
        if let Some((file, target)) = self.file.zip(self.output.target) {
            let renamed = file.persist(target).map_err(|failure| failure.error);
            renamed.with_context(|| cannot_write(self.output.name))?;
        }
        Ok(())
    }
}

pub(super) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((resolve(a), resolve(b)), (Ok(a), Ok(b)) if a == b)
}

fn cannot_write(name: &Path) -> String {
    format!("cannot write {}", name.display())
}

/// `path` with its links followed. The file need not exist, but its folder must.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|error| {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        Ok(fs::canonicalize(folder)?.join(name))
    })
}

/// A temporary file in the folder of `target`, with the permissions that `target` has or would get.
fn beside(target: &Path) -> io::Result<NamedTempFile> {
    let file = tempfile::Builder::new()
        .prefix(".polydev-")
        .make_in(target.parent().unwrap_or(target), |path| File::create_new(path))?;
    if let Ok(existing) = fs::metadata(target) {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file)
}
