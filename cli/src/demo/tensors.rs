//! Where the tensors come from: safetensors files, or a generator.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use half::{bf16, f16};
use safetensors::tensor::{Dtype, Metadata};
use serde::Serialize;

use super::shards::{self, Shard};
use crate::output::printable;

/// The format's own limit.
const LARGEST_HEADER: u64 = 100_000_000;

/// The numbers are those of the kernel's `format` parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Format {
    F32 = 0,
    F16 = 1,
    Bf16 = 2,
}

impl Format {
    pub(super) const ALL: [Self; 3] = [Self::F32, Self::F16, Self::Bf16];

    pub(super) fn bytes(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }

    pub(super) fn for_each_value(self, bytes: &[u8], mut visit: impl FnMut(f32)) {
        let halves = bytes.as_chunks().0.iter().copied();
        match self {
            Self::F32 => bytes.as_chunks().0.iter().for_each(|&it| visit(f32::from_le_bytes(it))),
            Self::F16 => halves.for_each(|it| visit(f16::from_le_bytes(it).to_f32())),
            Self::Bf16 => halves.for_each(|it| visit(bf16::from_le_bytes(it).to_f32())),
        }
    }

    fn encode(self, value: f32, to: &mut [u8]) {
        match self {
            Self::F32 => to.copy_from_slice(&value.to_le_bytes()),
            Self::F16 => to.copy_from_slice(&f16::from_f32(value).to_le_bytes()),
            Self::Bf16 => to.copy_from_slice(&bf16::from_f32(value).to_le_bytes()),
        }
    }
}

pub(super) struct Tensor {
    pub(super) name: String,
    pub(super) format: Format,
    pub(super) bytes: usize,
    /// None for a generated tensor. A model may have more shards than a process may have open files.
    file: Option<PathBuf>,
    start: u64,
}

#[derive(Serialize)]
pub(super) struct Skipped {
    pub(super) name: String,
    pub(super) reason: String,
}

#[derive(Default)]
pub(super) struct Model {
    pub(super) tensors: Vec<Tensor>,
    pub(super) skipped: Vec<Skipped>,
}

impl Model {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        let mut model = Self::default();
        for shard in shards::find(path)? {
            model.add(&shard).map_err(|error| match shard.path == path {
                true => error,
                false => error.context(printable(&shard.path.to_string_lossy())),
            })?;
        }
        Ok(model)
    }

    fn add(&mut self, Shard { path, listed }: &Shard) -> anyhow::Result<()> {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let (metadata, data_start) = read_header(&mut File::open(path)?)?;
        if let Some(missing) = listed.iter().find(|name| metadata.info(name).is_none()) {
            bail!("it lacks `{}`, which the index says is in it", printable(missing));
        }
        let mut entries: Vec<_> = metadata.tensors().into_iter().collect();
        entries.sort_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));

        for (name, info) in entries {
            let (start, end) = info.data_offsets;
            let format = match info.dtype {
                _ if start == end => Err("it has no elements".into()),
                Dtype::F32 => Ok(Format::F32),
                Dtype::F16 => Ok(Format::F16),
                Dtype::BF16 => Ok(Format::Bf16),
                other => Err(format!("its type is {other}, and not F32, F16 or BF16")),
            };
            match format {
                Ok(format) => {
                    self.tensors.push(Tensor {
                        name,
                        format,
                        bytes: end - start,
                        file: Some(path.clone()),
                        start: data_start + start as u64,
                    });
                }
                Err(reason) => self.skipped.push(Skipped { name, reason }),
            }
        }
        Ok(())
    }

    /// The same few tensors on every run, of each format and of awkward sizes.
    pub(super) fn generated() -> Self {
        let shapes = [
            ("embedding.weight", Format::F32, 4096 * 768),
            ("attention.weight", Format::F16, 1536 * 768),
            ("attention.bias", Format::F16, 1537),
            ("output.weight", Format::Bf16, 768 * 1001),
            ("output.scale", Format::F32, 1),
        ];
        let tensors = shapes.into_iter().zip(0..).map(|((name, format, elements), index)| Tensor {
            name: name.into(),
            format,
            bytes: elements * format.bytes(),
            file: None,
            start: index << 32,
        });
        Self { tensors: tensors.collect(), skipped: Vec::new() }
    }
}

impl Tensor {
    /// Fills `to` from `offset` bytes into it.
    pub(super) fn read(&self, offset: usize, to: &mut [u8]) -> anyhow::Result<()> {
        let start = self.start + offset as u64;
        if let Some(path) = &self.file {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(start))?;
            return file.read_exact(to).context("the file was truncated while it was being read");
        }
        let size = self.format.bytes();
        for (element, at) in to.chunks_exact_mut(size).zip((start..).step_by(size)) {
            self.format.encode(fastrand::Rng::with_seed(at).f32() * 3.0 - 1.0, element);
        }
        Ok(())
    }
}

/// Also gives the offset of the data, having checked that all of it is there.
fn read_header(file: &mut File) -> anyhow::Result<(Metadata, u64)> {
    let length = file.metadata()?.len();
    let mut prefix = [0; 8];
    ensure!(
        length >= 8,
        "it is truncated: a safetensors file has at least 8 bytes, and it has {length}"
    );
    file.read_exact(&mut prefix)?;
    let header_bytes = u64::from_le_bytes(prefix);
    if &prefix == b"version " {
        bail!("it is a Git LFS pointer, and not the model; run `git lfs pull`");
    }
    ensure!(
        header_bytes <= LARGEST_HEADER,
        "it is not a safetensors file: its header's length would be {header_bytes} bytes"
    );
    let data_start = 8 + header_bytes;
    ensure!(
        data_start <= length,
        "it is truncated: its header ends at byte {data_start} of {length}"
    );
    let mut header = vec![0; header_bytes as usize];
    file.read_exact(&mut header)?;
    let metadata: Metadata =
        serde_json::from_slice(&header).context("its safetensors header is invalid")?;
    let end = u128::from(data_start) + metadata.data_len() as u128;
    ensure!(
        end <= length.into(),
        "it is truncated: its tensors end at byte {end}, and it has {length}"
    );
    Ok((metadata, data_start))
}
