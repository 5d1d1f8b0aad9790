//! Seeded random programs against a plain `Vec`, checking both the values and the bytes moved.

use std::ops::Range;

use fastrand::Rng;
use polydev::{Capability, Context, Head, Kernel, Result, Stream, SyncedMemory};
use polydev_test_support::for_each_backend;

use crate::kernels::{add, triple};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Current {
    Both,
    Host,
    Device,
}

struct Mirror {
    memory: SyncedMemory<u32>,
    values: Vec<u32>,
    current: Vec<Current>,
}

impl Mirror {
    /// Marks `range` as read on `side`, and returns the bytes that this has to move.
    fn read(&mut self, side: Current, range: &Range<usize>) -> u64 {
        let stale = self.current[range.clone()]
            .iter_mut()
            .filter(|it| **it != side && **it != Current::Both);
        stale.map(|it| *it = Current::Both).count() as u64 * 4
    }

    fn wrote(&mut self, side: Current, range: &Range<usize>, value: impl Fn(usize, u32) -> u32) {
        self.current[range.clone()].fill(side);
        for (index, old) in self.values[range.clone()].iter_mut().enumerate() {
            *old = value(index, *old);
        }
    }
}

struct Program {
    random: Rng,
    streams: [Stream; 3],
    kernels: [Kernel; 2],
    /// What should have been uploaded and downloaded.
    moved: (u64, u64),
}

impl Program {
    fn range(&mut self, len: usize) -> Range<usize> {
        let start = self.random.usize(..len);
        if self.random.u8(..5) == 0 { 0..len } else { start..self.random.usize(start + 1..=len) }
    }

    fn step(&mut self, ctx: &Context, x: &mut Mirror, y: &mut Mirror) -> Result<()> {
        use Current::{Device, Host};
        let range = self.range(x.values.len());
        let (value, stream) = (self.random.u32(..), self.streams[self.random.usize(..3)].clone());
        match self.random.u8(..9) {
            0 => {
                self.moved.1 += x.read(Host, &range);
                assert_eq!(x.memory.slice(range.clone())?.host()?[..], x.values[range]);
            }
            1 => {
                self.moved.1 += x.read(Host, &range);
                x.memory
                    .slice_mut(range.clone())?
                    .host_mut()?
                    .iter_mut()
                    .for_each(|it| *it ^= value);
                x.wrote(Host, &range, |_, old| old ^ value);
            }
            2 => {
                x.memory.slice_mut(range.clone())?.host_overwrite()?.fill(value);
                x.wrote(Host, &range, |_, _| value);
            }
            3 => {
                self.moved.0 += x.read(Device, &range);
                x.memory.slice(range)?.on(&stream).device()?;
            }
            4 => {
                self.moved.0 += x.read(Device, &range);
                x.memory.slice(range)?.prefetch(&stream)?;
            }
            5 => {
                self.moved.1 += x.read(Host, &range);
                x.memory.slice(range)?.prefetch_host(&stream)?;
            }
            6 | 7 => {
                self.moved.0 += x.read(Device, &range);
                let launch = ctx.launch(&self.kernels[0]).on(&stream);
                launch
                    .read_write(x.memory.slice_mut(range.clone())?)
                    .scalar(value)
                    .run(range.len())?;
                x.wrote(Device, &range, |_, old| old.wrapping_add(value));
            }
            _ => {
                let start = self.random.usize(..=y.values.len() - range.len());
                let output = start..start + range.len();
                self.moved.0 += x.read(Device, &range);
                let launch =
                    ctx.launch(&self.kernels[1]).on(&stream).read(x.memory.slice(range.clone())?);
                launch.write(y.memory.slice_mut(output.clone())?).run(range.len())?;
                y.wrote(Device, &output, |index, _| x.values[range.start + index].wrapping_mul(3));
            }
        }
        Ok(())
    }
}

fn run_programs(ctx: &Context, seeds: Range<u64>, counts_are_exact: bool) {
    let unified = ctx.capabilities().has(Capability::UnifiedMemory);
    let streams = [ctx.default_stream(), ctx.stream().unwrap(), ctx.stream().unwrap()];
    let mut program =
        Program { random: Rng::new(), streams, kernels: [add(), triple()], moved: (0, 0) };
    for seed in seeds {
        program.random = Rng::with_seed(seed);
        let len = program.random.usize(1..3000);
        let [mut x, mut y] = [SyncedMemory::new, SyncedMemory::pinned].map(|make| Mirror {
            memory: make(ctx, len).unwrap(),
            values: vec![0; len],
            current: vec![Current::Both; len],
        });
        for step in 0..120 {
            if program.random.bool() {
                std::mem::swap(&mut x, &mut y);
            }
            program.step(ctx, &mut x, &mut y).unwrap();
            let stats = ctx.stats();
            if counts_are_exact {
                let expected = if unified { (0, 0) } else { program.moved };
                assert_eq!(
                    (stats.bytes_uploaded, stats.bytes_downloaded),
                    expected,
                    "seed {seed}, step {step}"
                );
            }
            if counts_are_exact && x.current.contains(&Current::Device) {
                assert_eq!(x.memory.head(), Head::Device);
            }
        }
        for mut each in [x, y] {
            program.moved.1 += each.read(Current::Host, &(0..len));
            assert_eq!(each.memory.to_vec().unwrap(), each.values, "seed {seed}");
        }
    }
}

#[test]
fn random_accesses_give_the_right_values_and_move_only_stale_bytes() {
    for_each_backend(&[], |ctx| run_programs(ctx, 0..12, true));
}

#[test]
fn random_accesses_move_the_same_bytes_without_pinning_streams_or_a_pool() {
    let disable = ("disable", "pinned-memory,async-copy,unified-memory,streams");
    for_each_backend(&[disable, ("pool", "off")], |ctx| run_programs(ctx, 100..104, true));
}

#[test]
fn random_accesses_give_the_right_values_through_every_fallback() {
    for settings in [
        [("disable", "device-copy,device-fill,unified-memory"), ("pool", "debug")],
        [("disable", "kernels"), ("pool", "on")],
        [("spill", "true"), ("memory_limit", "48 KiB")],
    ] {
        for_each_backend(&settings, |ctx| {
            run_programs(ctx, 200..204, false);
            assert_eq!(ctx.stats().overruns, 0);
        });
    }
}

#[test]
fn random_copies_and_fills_are_exact_to_the_byte_across_contexts() {
    let other = polydev_test_support::open("host", &[("disable", "unified-memory")]);
    for_each_backend(&[], |ctx| {
        const LEN: usize = 67;
        let mut random = Rng::with_seed(7);
        let contexts = [ctx, ctx, other.as_ref().unwrap_or(ctx)];
        let mut all =
            contexts.map(|ctx| (SyncedMemory::<u8>::new(ctx, LEN).unwrap(), vec![0; LEN]));
        for step in 0..600 {
            random.shuffle(&mut all);
            let [(to, to_values), (from, from_values), _] = &mut all;
            let len = random.usize(..34);
            let [a, b] =
                [(); 2].map(|()| random.usize(..=LEN - len)).map(|start| start..start + len);
            let (mut view, value) = (to.slice_mut(a.clone()).unwrap(), random.u8(..));
            match random.u8(..6) {
                0 => {
                    to_values[a.clone()].fill_with(|| random.u8(..));
                    view.copy_from_slice(&to_values[a]).unwrap();
                }
                1 => {
                    view.fill(value).unwrap();
                    to_values[a].fill(value);
                }
                2 => drop(view.device_mut().unwrap()),
                3 => {
                    view.copy_from(from.slice(b.clone()).unwrap()).unwrap();
                    to_values[a].copy_from_slice(&from_values[b]);
                }
                4 => assert_eq!(view.host().unwrap()[..], to_values[a], "step {step}"),
                _ => {
                    let mut out = vec![0xEE; LEN];
                    to.copy_to_slice(&mut out).unwrap();
                    assert_eq!(out, *to_values, "step {step}");
                }
            }
        }
    });
}
