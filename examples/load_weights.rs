//! Loads a safetensors model so that it is held once, and says how much memory that took.
//!
//! `cargo run --release --example load_weights -- MODEL.safetensors...`

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use polydev::{Context, SyncedMemory};
use safetensors::SafeTensors;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each tensor's bytes, by its name. `slice(..)?.cast::<f32>()` gives them their type.
pub(crate) fn load(ctx: &Context, path: &Path) -> Result<BTreeMap<String, SyncedMemory<u8>>> {
    let file = File::open(path)?;
    // SAFETY: nothing changes a model while it is in use. Only the header's pages are read.
    let (header_bytes, header) =
        SafeTensors::read_metadata(&unsafe { memmap2::Mmap::map(&file) }?)?;
    let mut weights = BTreeMap::new();
    for (name, tensor) in header.tensors() {
        let (start, end) = tensor.data_offsets;
        let offset = (size_of::<u64>() + header_bytes + start) as u64;
        // SAFETY: as above.
        let mut memory = unsafe { SyncedMemory::from_file(ctx, &file, offset, end - start) }?;
        memory.set_name(&name);
        weights.insert(name, memory);
    }
    // This returns the staging memory that the loading used.
    ctx.trim()?;
    Ok(weights)
}

/// All that polydev has taken from the device and the host. Mapped files are not among it.
pub(crate) fn held_bytes(ctx: &Context) -> u64 {
    let stats = ctx.stats();
    stats.reserved_bytes + stats.host_bytes + stats.staging_bytes
}

fn main() -> Result<()> {
    let ctx = polydev::open_default()?;
    let mut weights = BTreeMap::new();
    for path in std::env::args_os().skip(1) {
        let path = Path::new(&path);
        weights.extend(load(&ctx, path).map_err(|error| format!("{}: {error}", path.display()))?);
    }
    if weights.is_empty() {
        return Err("usage: load_weights MODEL.safetensors...".into());
    }
    let bytes: u64 = weights.values().map(|memory| memory.len() as u64).sum();
    let mapped = bytes - ctx.stats().bytes_uploaded;
    println!(
        "{}: {} tensors of {bytes} bytes, {mapped} of them used in place, take {:.3} times their size",
        ctx.info().id(),
        weights.len(),
        (held_bytes(&ctx) + mapped) as f64 / bytes as f64
    );
    Ok(())
}
