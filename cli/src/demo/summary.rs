//! The minimum, maximum and mean of a tensor: by a kernel, and by plain code to check it.

use bytemuck::{Pod, Zeroable};
use polydev::{Kernel, SyncedMemory};

use super::tensors::Format;

/// These three are as in the shader.
const THREADS: usize = 64;
const LARGE: f32 = (1u128 << 64) as f32;
const SIGN: u32 = 1 << 31;
/// Each workgroup's share. A thread adds up few enough values that `f32` stays accurate.
const BYTES_PER_GROUP: usize = 128 << 10;

/// One workgroup's result. `lowest` and `highest` are ranks: bits that sort as their floats do.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Partial {
    lowest: u32,
    highest: u32,
    sum: f32,
    large_sum: f32,
}

fn rank(value: f32) -> u32 {
    if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | SIGN }
}

fn unrank(rank: u32) -> f32 {
    f32::from_bits(if rank & SIGN == 0 { !rank } else { rank & !SIGN })
}

pub(super) fn kernel() -> Kernel {
    Kernel::new("summarise").wgsl(include_str!("summary.wgsl")).host(|call| {
        let [_, format, _] = call.scalar::<[u32; 3]>(2)?;
        let blocks = call.read::<u8>(0)?.chunks(BYTES_PER_GROUP);
        for (partial, block) in call.write::<Partial>(1)?.iter_mut().zip(blocks) {
            let (mut lowest, mut highest, mut sums) = (u32::MAX, 0, [0.0; 2]);
            Format::ALL[format as usize].for_each_value(block, |value| {
                (lowest, highest) = (lowest.min(rank(value)), highest.max(rank(value)));
                sums[usize::from(value.abs() >= LARGE)] += f64::from(value);
            });
            let large_sum = (sums[1] / f64::from(LARGE)) as f32;
            *partial = Partial { lowest, highest, sum: sums[0] as f32, large_sum };
        }
        Ok(())
    })
}

/// Queues the kernel on `data`, and returns the memory that its results will be in.
pub(super) fn launch(
    kernel: &Kernel,
    data: &SyncedMemory<u8>,
    format: Format,
) -> polydev::Result<SyncedMemory<Partial>> {
    let (context, groups) = (data.context(), data.len().div_ceil(BYTES_PER_GROUP));
    let mut partials = SyncedMemory::new(context, groups)?;
    partials.set_name("partial results");
    let params =
        [data.len() / format.bytes(), format as usize, BYTES_PER_GROUP / 4].map(|it| it as u32);
    context.launch(kernel).read(data).write(&mut partials).scalar(params).run(groups * THREADS)?;
    Ok(partials)
}

/// Running totals over any number of values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Totals {
    min: f32,
    max: f32,
    any_nan: bool,
    sum: f64,
    /// The scale of the sum's rounding errors. Only the check keeps it.
    magnitude: f64,
}

impl Totals {
    pub(super) const EMPTY: Self = Self {
        min: f32::INFINITY,
        max: f32::NEG_INFINITY,
        any_nan: false,
        sum: 0.0,
        magnitude: 0.0,
    };

    fn see(&mut self, value: f32) {
        self.any_nan |= value.is_nan();
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
    }

    pub(super) fn add_values(&mut self, format: Format, bytes: &[u8]) {
        format.for_each_value(bytes, |value| {
            self.see(value);
            self.sum += f64::from(value);
            self.magnitude += f64::from(value.abs());
        });
    }

    pub(super) fn add_partials(&mut self, partials: &[Partial]) {
        for partial in partials {
            self.see(unrank(partial.lowest));
            self.see(unrank(partial.highest));
            self.sum += f64::from(partial.sum) + f64::from(partial.large_sum) * f64::from(LARGE);
        }
    }

    /// The minimum, maximum and mean. As in numpy, one NaN makes all three NaN.
    pub(super) fn figures(&self, elements: usize) -> [f64; 3] {
        let (min, max) = (f64::from(self.min), f64::from(self.max));
        match self.any_nan {
            true => [f64::NAN; 3],
            false if min.is_infinite() || max.is_infinite() => [min, max, min + max],
            false => [min, max, self.sum / elements as f64],
        }
    }

    /// Whether the kernel's totals agree with these, from plain code: the extremes exactly, and the
    /// mean within the rounding of `f32` sums.
    pub(super) fn confirms(&self, by_kernel: &Self, elements: usize) -> bool {
        let tolerance = 1e-4 * self.magnitude / elements as f64 + f64::from(f32::MIN_POSITIVE);
        let pairs = self.figures(elements).into_iter().zip(by_kernel.figures(elements));
        pairs.zip([0.0, 0.0, tolerance]).all(|((expected, actual), tolerance)| {
            expected == actual
                || expected.is_nan() && actual.is_nan()
                || (expected - actual).abs() <= tolerance
        })
    }
}
