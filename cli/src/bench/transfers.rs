//! Uploads and downloads. Each is timed until its bytes have arrived.

use std::hint::black_box;

use anyhow::{Result, ensure};
use polydev::{Context, DeviceBuffer, Stream, SyncedMemory};

use super::baseline::{Baseline, Copier, Named, fastest, working};
use super::race::{Effort, runner};
use super::rows::Row;

pub(super) const SIZES: [usize; 3] = [4 << 10, 1 << 20, 64 << 20];

/// Synced memory, in which asking to write one side makes the other stale.
struct Synced(SyncedMemory<u8>, Stream);

impl Synced {
    fn new(context: &Context, bytes: usize) -> Result<Self> {
        Ok(Self(SyncedMemory::new(context, bytes)?, context.default_stream()))
    }
}

impl Copier for Synced {
    fn with_host(&mut self, visit: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        visit(&mut self.0.host_mut()?);
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        self.0.host_mut()?;
        self.0.device()?;
        Ok(self.1.synchronize()?)
    }

    fn download(&mut self) -> Result<()> {
        self.0.device_overwrite()?;
        Ok(self.0.host().map(drop)?)
    }
}

/// A device buffer, and pageable memory that polydev only borrows.
struct Sliced(DeviceBuffer, Vec<u8>, Stream);

impl Copier for Sliced {
    fn with_host(&mut self, visit: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        visit(&mut self.1);
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        self.0.write(0, &self.1)?;
        Ok(self.2.synchronize()?)
    }

    fn download(&mut self) -> Result<()> {
        Ok(self.0.read(0, &mut self.1)?)
    }
}

pub(super) fn rows(
    context: &Context,
    unified: Option<&Context>,
    baseline: &dyn Baseline,
    bytes: usize,
    effort: Effort,
) -> Result<Vec<Row>> {
    let mut data = vec![0; bytes];
    fastrand::Rng::with_seed(bytes as u64).fill(&mut data);
    let sliced =
        Sliced(DeviceBuffer::new(context, bytes)?, vec![0; bytes], context.default_stream());
    let mut copiers: Vec<Named<dyn Copier>> = vec![
        ("synced memory".into(), Box::new(Synced::new(context, bytes)?)),
        ("a device buffer".into(), Box::new(sliced)),
    ];
    copiers
        .extend(working(baseline.copiers(bytes), |it| it.upload().and_then(|()| it.download()))?);

    for (_, copier) in &mut copiers {
        copier.with_host(&mut |host| host.copy_from_slice(&data))?;
    }
    let up = race(&mut copiers, &data, effort, |copier| copier.upload())?;
    for (_, copier) in &mut copiers {
        copier.with_host(&mut |host| host.fill(0))?;
    }
    let down = race(&mut copiers, &data, effort, |copier| copier.download())?;
    for (name, copier) in &mut copiers {
        let mut right = false;
        copier.with_host(&mut |host| right = *host == *data)?;
        ensure!(right, "the bytes that came back through {name} are not those that were sent");
    }

    let mut rows = Vec::new();
    let names = [["upload", "upload-slice"], ["download", "download-slice"]];
    for (names, (seconds, memcpy)) in names.into_iter().zip([&up, &down]) {
        let best = fastest(&copiers[2..], &seconds[2..]);
        for (name, &seconds) in names.into_iter().zip(seconds) {
            rows.push_mut(Row::new(name, bytes, seconds, best)).memcpy_seconds = Some(*memcpy);
        }
    }
    drop(copiers);
    rows.extend(unified.map(|context| unified_row(context, &data, effort)).transpose()?);
    Ok(rows)
}

/// The seconds of `work` on each copier, and of a `memcpy` of `data`.
fn race(
    copiers: &mut [Named<dyn Copier + '_>],
    data: &[u8],
    effort: Effort,
    work: fn(&mut dyn Copier) -> Result<()>,
) -> Result<(Vec<f64>, f64)> {
    let mut copy = vec![0; data.len()];
    let mut runners = vec![runner(|| {
        black_box(&mut copy).copy_from_slice(data);
        Ok(())
    })];
    runners.extend(copiers.iter_mut().map(|(_, copier)| runner(move || work(&mut **copier))));
    let mut seconds = effort.race(runners)?;
    let memcpy = seconds.remove(0);
    Ok((seconds, memcpy))
}

/// An upload and a download of unified memory, neither of which may copy anything.
fn unified_row(context: &Context, data: &[u8], effort: Effort) -> Result<Row> {
    let mut synced = Synced::new(context, data.len())?;
    synced.0.copy_from_slice(data)?;
    let mut copiers: [Named<dyn Copier>; 1] = [(String::new(), Box::new(synced))];
    let (seconds, memcpy) = race(&mut copiers, data, effort, |copier| {
        copier.upload().and_then(|()| copier.download())
    })?;
    let (stats, mut right) = (context.stats(), false);
    let copied = stats.bytes_uploaded + stats.bytes_downloaded + stats.bytes_copied;
    ensure!(copied == 0, "unified memory copied {copied} bytes");
    copiers[0].1.with_host(&mut |host| right = host == data)?;
    ensure!(right, "unified memory lost its contents");
    let mut row = Row::new("unified-round-trip", data.len(), seconds[0], ("memcpy", memcpy));
    row.memcpy_seconds = Some(memcpy);
    Ok(row)
}
