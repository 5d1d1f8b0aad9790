//! Counts the bytes of a file of any size on a device, reading the next chunk while the last one
//! uploads. Nothing here waits by hand: each buffer knows what work still uses it.
//!
//! `cargo run --release --example pipeline -- FILE`

use std::fs::File;
use std::io::{self, Read};

use polydev::{Context, Kernel, SyncedMemory};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CHUNK: usize = 8 << 20;
const WORDS_PER_THREAD: usize = 256;

const COUNT: &str = "
    override WORDS_PER_THREAD: u32;
    @group(0) @binding(0) var<storage, read> words: array<u32>;
    @group(0) @binding(1) var<uniform> length: u32;
    // Each count has a low and a high word.
    @group(0) @binding(2) var<storage, read_write> counts: array<array<atomic<u32>, 2>, 256>;
    var<workgroup> ours: array<atomic<u32>, 256>;

    @compute @workgroup_size(256)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) me: u32) {
        let start = 4u * id.x * WORDS_PER_THREAD;
        for (var at = start; at < min(start + 4u * WORDS_PER_THREAD, length); at++) {
            atomicAdd(&ours[extractBits(words[at / 4u], at % 4u * 8u, 8u)], 1u);
        }
        workgroupBarrier();
        let more = atomicLoad(&ours[me]);
        if atomicAdd(&counts[me][0], more) > 0xffffffffu - more { atomicAdd(&counts[me][1], 1u); }
    }";

/// Reads until `buffer` is full or the input ends.
fn read_chunk(input: &mut impl Read, mut buffer: &mut [u8]) -> io::Result<usize> {
    io::copy(&mut input.take(buffer.len() as u64), &mut buffer).map(|bytes| bytes as usize)
}

pub(crate) fn count_bytes(ctx: &Context, mut input: impl Read, chunk: usize) -> Result<Vec<u64>> {
    let count =
        Kernel::new("count").wgsl(COUNT).constant("WORDS_PER_THREAD", WORDS_PER_THREAD as u32);
    let count = count.host(|call| {
        let counts = call.write::<u64>(2)?;
        call.read::<u8>(0)?.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        Ok(())
    });
    let uploads = ctx.stream()?;
    let mut buffers = [SyncedMemory::<u8>::pinned(ctx, chunk)?, SyncedMemory::pinned(ctx, chunk)?];
    let mut counts = SyncedMemory::<u64>::new(ctx, 256)?;
    loop {
        buffers.swap(0, 1);
        // This waits for the upload from two rounds ago, and for nothing else.
        let length = read_chunk(&mut input, &mut buffers[0].host_overwrite()?)?;
        if length == 0 {
            return Ok(counts.to_vec()?);
        }
        let filled = buffers[0].slice(..length)?;
        filled.prefetch(&uploads)?;
        let threads = length.div_ceil(4 * WORDS_PER_THREAD);
        ctx.launch(&count)
            .read(filled)
            .scalar(length as u32)
            .read_write(&mut counts)
            .run(threads)?;
    }
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).ok_or("usage: pipeline FILE")?;
    let ctx = polydev::open_default()?;
    let counts = count_bytes(&ctx, File::open(path)?, CHUNK)?;
    let total: u64 = counts.iter().sum();
    let shares =
        counts.iter().filter(|&&count| count > 0).map(|&count| count as f64 / total as f64);
    let entropy: f64 = shares.map(|share| share * (1.0 / share).log2()).sum();
    println!("{}: {total} bytes, {entropy:.4} bits of entropy each", ctx.info().id());
    Ok(())
}
