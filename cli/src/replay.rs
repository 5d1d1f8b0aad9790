//! `polydev replay`: runs a workload's allocations through the pool.
//!
//! Each buffer is filled with a mark of its own when it is allocated, and read back whole before it
//! is freed. Of two buffers that share a byte, the older therefore shows the newer one's mark.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context as _, bail};
use indicatif::ProgressBar;
use polydev::planner::Buffer;
use polydev::planner::csv::Table;
use polydev::{Config, Context, DeviceBuffer};
use serde::Serialize;

use crate::output::{self, printable, size};

/// The most bytes that are read back at once.
const WINDOW: usize = 8 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The buffers, with the columns id,lower,upper,size (- for standard input)
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,
    /// Run the workload this many times on one pool
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
}

#[derive(Debug, Serialize)]
struct Report {
    device: String,
    buffers: usize,
    /// As requested: without rounding or guard bytes.
    peak_live_bytes: u64,
    peak_reserved_bytes: u64,
    driver_allocations: Vec<u64>,
}

/// At one tick, frees come first, since a lifetime excludes its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Free,
    Allocate,
}

pub(crate) fn run(args: &Args, config: &Config, json: bool) -> anyhow::Result<()> {
    let file = &args.file;
    let table = if file.as_os_str() == "-" {
        Table::read(std::io::stdin().lock())
    } else {
        Table::open(file)
    };
    let table = table.with_context(|| format!("cannot read {}", file.display()))?;
    for warning in table.warnings() {
        log::warn!("{}: {warning}", file.display());
    }
    output::print(&replay(&config.open()?, table.problem().buffers(), args.repeat)?, json)
}

fn replay(context: &Context, buffers: &[Buffer], repeats: u32) -> anyhow::Result<Report> {
    let steps = steps(buffers);
    let progress = ProgressBar::new(steps.len() as u64 * u64::from(repeats));
    let mut live: Vec<Option<Marked>> = buffers.iter().map(|_| None).collect();
    let (mut live_bytes, mut peak_live_bytes, mut serial) = (0, 0, 0);
    let (mut window, mut driver_allocations) = (vec![0; WINDOW / 4], Vec::new());
    for repeat in 1..=repeats {
        let before = context.stats().driver_allocations;
        for &(tick, action, index) in &steps {
            let Buffer { id, size, .. } = &buffers[index];
            let place = || format!("buffer `{}` at tick {tick} of repeat {repeat}", printable(id));
            if action == Action::Allocate {
                serial += 1;
                live[index] = Some(Marked::new(context, *size, serial).with_context(place)?);
                live_bytes += size;
                peak_live_bytes = live_bytes.max(peak_live_bytes);
            } else if let Some(marked) = live[index].take() {
                marked.check(&mut window).with_context(place)?;
                live_bytes -= size;
            }
            progress.inc(1);
        }
        driver_allocations.push(context.stats().driver_allocations - before);
    }
    progress.finish_and_clear();
    Ok(Report {
        device: context.info().id(),
        buffers: buffers.len(),
        peak_live_bytes,
        peak_reserved_bytes: context.stats().peak_reserved_bytes,
        driver_allocations,
    })
}

/// Each allocation and free in order, as its tick, what happens and the buffer's index.
fn steps(buffers: &[Buffer]) -> Vec<(i64, Action, usize)> {
    let lifetimes = buffers.iter().map(|buffer| &buffer.lifetime).enumerate();
    let mut steps: Vec<_> = (lifetimes.filter(|(_, life)| !life.is_empty()))
        .flat_map(|(at, life)| [(life.start, Action::Allocate, at), (life.end, Action::Free, at)])
        .collect();
    steps.sort_unstable();
    steps
}

struct Marked {
    buffer: DeviceBuffer,
    mark: u32,
}

impl Marked {
    fn new(context: &Context, bytes: u64, serial: u64) -> anyhow::Result<Self> {
        let mut buffer = DeviceBuffer::new(context, bytes.try_into()?)?;
        // An odd factor keeps marks distinct, and spreads the difference over all four bytes.
        let mark = (serial as u32).wrapping_mul(0x9E37_79B1);
        buffer.fill(mark.to_ne_bytes())?;
        Ok(Self { buffer, mark })
    }

    fn check(mut self, window: &mut [u32]) -> anyhow::Result<()> {
        let (len, mark) = (self.buffer.len(), self.mark.to_ne_bytes());
        for start in (0..len).step_by(WINDOW) {
            let bytes = WINDOW.min(len - start);
            let words = &mut window[..bytes.div_ceil(4)];
            // The last word may be read only in part.
            words[words.len() - 1] = self.mark;
            self.buffer.read(start, &mut bytemuck::cast_slice_mut(words)[..bytes])?;
            if words[0] != self.mark || words[1..] != words[..words.len() - 1] {
                let read: &[u8] = bytemuck::cast_slice(words);
                let intact = read.iter().zip(mark.iter().cycle()).take_while(|(a, b)| a == b);
                let at = start + intact.count();
                bail!(
                    "byte {at} of {len} has changed: it overlaps another, or the device is faulty"
                );
            }
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (live, reserved) = (self.peak_live_bytes, self.peak_reserved_bytes);
        let counts: Vec<_> = self.driver_allocations.iter().map(u64::to_string).collect();
        writeln!(f, "device              {}", self.device)?;
        writeln!(f, "buffers             {}, none overlapping", self.buffers)?;
        writeln!(f, "peak live           {live} bytes ({})", size(live))?;
        writeln!(f, "peak reserved       {reserved} bytes ({})", size(reserved))?;
        if live > 0 {
            writeln!(f, "reserved / live     {:.3}", reserved as f64 / live as f64)?;
        }
        writeln!(f, "driver allocations  {}", counts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::time::Duration;

    use polydev::vendor::{Device, DeviceResult, Direction, Handle, Queue, Transfer};
    use polydev::{DeviceInfo, DeviceKind, Options, PoolMode};

    use super::*;

    /// A device that puts its allocations wherever it is told to, in one array.
    struct Careless {
        memory: Mutex<Vec<u8>>,
        starts: Mutex<Vec<usize>>,
    }

    impl Device for Careless {
        fn describe(&self) -> DeviceInfo {
            DeviceInfo::new("careless", "Careless", DeviceKind::Software)
        }

        fn allocate(&self, _: usize) -> DeviceResult<Handle> {
            Ok(Handle::new(self.starts.lock().unwrap().remove(0)))
        }

        unsafe fn transfer(&self, _: Queue<'_>, transfer: Transfer<'_>) -> DeviceResult<()> {
            let (region, mut memory) = (transfer.device, self.memory.lock().unwrap());
            let start = region.memory.get::<usize>()? + region.offset;
            let device = memory[start..][..region.bytes].as_mut_ptr();
            // SAFETY: the caller vouches for the host's end, and the slice has checked the other.
            unsafe {
                match transfer.direction {
                    Direction::Upload => device.copy_from(transfer.host.as_ptr(), region.bytes),
                    Direction::Download => device.copy_to(transfer.host.as_ptr(), region.bytes),
                }
            }
            Ok(())
        }

        fn wait(&self, _: Queue<'_>, _: &Handle, _: Duration) -> DeviceResult<bool> {
            Ok(true)
        }
    }

    const LARGE: usize = WINDOW + 1001;

    /// Replays a large buffer at 256, and within its lifetime one of 8 bytes at `start`.
    fn replay_with_small_buffer_at(start: usize) -> anyhow::Result<Report> {
        let (memory, starts) = (vec![0; LARGE + 1024].into(), vec![256, start].into());
        let mut options = Options::default();
        options.pool = PoolMode::Off;
        let context = Context::new(Box::new(Careless { memory, starts }), &options)?;
        let buffers = [Buffer::new("large", 0..3, LARGE as u64), Buffer::new("small", 1..2, 8)];
        replay(&context, &buffers, 1)
    }

    #[test]
    fn an_overlap_shows_wherever_it_is() {
        for (start, byte) in [(252, 0), (256 + 70_000, 70_000), (255 + LARGE, LARGE - 1)] {
            let error = format!("{:#}", replay_with_small_buffer_at(start).unwrap_err());
            assert!(
                error.contains("`large`") && error.contains(&format!("byte {byte} ")),
                "{error}"
            );
        }
    }

    #[test]
    fn neighbours_are_no_overlap() {
        for start in [248, 260 + LARGE] {
            let report = replay_with_small_buffer_at(start).unwrap();
            assert_eq!(report.peak_live_bytes, LARGE as u64 + 8);
        }
    }
}
