//! Times polydev beside CubeCL on one wgpu adapter, in turns, and checks the data of both.
//!
//! `cargo run --release`, in this folder.

#[path = "../../../cli/src/bench/race.rs"]
mod race;

use std::hint::black_box;

use anyhow::{Context as _, Result, anyhow, ensure};
use cubecl::__private::Runtime;
use cubecl::bytes::Bytes;
use cubecl::client::Client;
use cubecl::wgpu::{AutoGraphicsApi, WgpuDevice, WgpuRuntime, init_setup};
use polydev::{Config, Context, DeviceBuffer, SyncedMemory};

use crate::race::{Effort, Runner, runner};

const SIZES: [usize; 3] = [4 << 10, 1 << 20, 64 << 20];

fn main() -> Result<()> {
    let device = WgpuDevice::default();
    let name = init_setup::<AutoGraphicsApi>(&device, Default::default()).adapter.get_info().name;
    let client = <WgpuRuntime>::client(&device);
    let config = Config::default().with_device("wgpu");
    let listed = config.survey()?.devices.into_iter().find(|it| it.info.name == name);
    let context = config.with_device(&listed.context("polydev lacks that adapter")?.id).open()?;

    println!("{name}\n");
    println!(
        "{:<10}{:>10}  {:<34}{:>12}{:>12}{:>8}",
        "WORK", "BYTES", "CUBECL'S CALL", "POLYDEV", "CUBECL", "RATIO"
    );
    for bytes in SIZES {
        transfers(&context, &client, bytes)?;
    }
    allocations(&context, &client)
}

fn transfers(context: &Context, client: &Client, bytes: usize) -> Result<()> {
    let mut data = vec![0; bytes];
    fastrand::fill(&mut data);
    let mut ours = SyncedMemory::from_slice(context, &data)?;
    // CubeCL takes ownership of what it uploads. A clone of shared bytes copies nothing.
    let shared = Bytes::from_bytes_vec(data.clone()).shared();
    let (written, mut created) = (client.empty(bytes), None);
    let upload = runner(|| {
        ours.host_mut()?;
        ours.device()?;
        Ok(context.synchronize()?)
    });
    let write = runner(|| {
        client.write(&written, shared.clone());
        sync(client)
    });
    let create = runner(|| {
        created = None;
        created = Some(client.create(shared.clone()));
        sync(client)
    });
    compare("upload", bytes, upload, [("write", write), ("create", create)])?;

    let read = |handle| client.read_one(handle).map_err(|error| anyhow!("{error}"));
    let mut copy = vec![0; bytes];
    ours.host_overwrite()?.fill(0);
    let download = runner(|| {
        ours.device_overwrite()?;
        Ok(ours.host().map(drop)?)
    });
    let in_staging = runner(|| read(written.clone()).map(|bytes| _ = black_box(&bytes[0])));
    let copied_out = runner(|| read(written.clone()).map(|bytes| copy.copy_from_slice(&bytes)));
    let theirs =
        [("read_one, left in mapped staging", in_staging), ("read_one, copied out", copied_out)];
    compare("download", bytes, download, theirs)?;

    ensure!(*ours.host()? == *data, "polydev gave back other bytes");
    let created = read(created.context("nothing was created")?)?;
    ensure!(copy == data && *created == *data, "CubeCL gave back other bytes");
    Ok(())
}

fn allocations(context: &Context, client: &Client) -> Result<()> {
    const BYTES: usize = 4096;

    let ours = runner(|| Ok(_ = black_box(&DeviceBuffer::new(context, black_box(BYTES))?)));
    // CubeCL allocates on its server's thread, so a turn ends when that has caught up.
    let theirs: Runner<'_> = Box::new(|times| {
        (0..times).for_each(|_| _ = black_box(&client.empty(black_box(BYTES))));
        client.exclusive(|| ()).map_err(|error| anyhow!("{error}"))
    });
    compare("allocate", BYTES, ours, [("empty", theirs)])
}

fn sync(client: &Client) -> Result<()> {
    cubecl::future::block_on(client.sync()).map_err(|error| anyhow!("{error}"))
}

/// Prints a row for each of CubeCL's ways.
fn compare<'a, const N: usize>(
    work: &str,
    bytes: usize,
    ours: Runner<'a>,
    theirs: [(&str, Runner<'a>); N],
) -> Result<()> {
    let (calls, mut runners): (Vec<_>, Vec<_>) = theirs.into_iter().unzip();
    runners.push(ours);
    let seconds = Effort::FULL.race(runners)?;
    for (call, theirs) in calls.iter().zip(&seconds) {
        let (ours, theirs, ratio) = (seconds[N] * 1e6, theirs * 1e6, seconds[N] / theirs);
        println!("{work:<10}{bytes:>10}  {call:<34}{ours:>9.2} µs{theirs:>9.2} µs{ratio:>8.2}");
    }
    Ok(())
}
