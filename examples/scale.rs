//! Scales an array on the first device that opens, and uploads a batch from pinned memory.
//!
//! `cargo run --example scale -- "cuda, opencl:1, host"`

use polydev::{Kernel, SyncedMemory};

const SCALE: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<f32>;
    @group(0) @binding(1) var<uniform> factor: f32;

    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&x) { x[id.x] *= factor; }
    }";

pub(crate) fn run(spec: &str) -> polydev::Result<()> {
    let scale = Kernel::new("scale").wgsl(SCALE).host(|call| {
        let factor: f32 = call.scalar(1)?;
        call.write::<f32>(0)?.iter_mut().for_each(|x| *x *= factor);
        Ok(())
    });
    let bytes = &[7; 4096][..];

    let ctx = polydev::open(spec)?;
    let mut x = SyncedMemory::<f32>::new(&ctx, 1 << 20)?; // allocates nothing; reads as zeros
    x.host_mut()?.fill(1.0);
    ctx.launch(&scale).read_write(&mut x).scalar(2.0f32).run(1 << 20)?; // uploads, then runs
    assert_eq!(x.slice(..4)?.host()?[..], [2.0; 4]); // waits; at most 16 bytes come back
    assert!(ctx.stats().bytes_downloaded <= 16);

    let mut batch = SyncedMemory::<u8>::pinned(&ctx, bytes.len())?; // pageable where it cannot be
    batch.host_overwrite()?.copy_from_slice(bytes);
    batch.prefetch(&ctx.stream()?)?; // starts the upload; later uses wait for it
    println!("{}: pinned: {}", ctx.info().id(), batch.is_pinned());
    Ok(())
}

fn main() -> polydev::Result<()> {
    run(&std::env::args().nth(1).unwrap_or_default())
}
