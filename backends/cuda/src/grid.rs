//! Dividing a grid of invocations into blocks.

use polydev_core::Limits;
use polydev_core::vendor::{DeviceError, DeviceResult};

use crate::error::invalid;

/// Enough to hide latency, and few enough for several blocks to share a multiprocessor.
const PREFERRED_THREADS: u32 = 256;

#[derive(Debug, PartialEq)]
pub(crate) struct Shape {
    pub(crate) blocks: [u32; 3],
    pub(crate) threads: [u32; 3],
}

impl Shape {
    /// Covers `grid` exactly, so that a kernel needs no bounds check.
    pub(crate) fn new(
        grid: [usize; 3],
        workgroup: Option<[u32; 3]>,
        max_threads: u32,
        limits: &Limits,
    ) -> DeviceResult<Self> {
        let threads = workgroup.or_else(|| pick(grid, max_threads, limits));
        let threads = threads.ok_or_else(|| too_large(grid, limits))?;
        if count(threads) > max_threads {
            return Err(invalid(format!(
                "a workgroup of {threads:?} is too large for this kernel, whose registers allow \
                 {max_threads} invocations"
            )));
        }
        let blocks = [0, 1, 2].map(|axis| grid[axis] / threads[axis].max(1) as usize);
        if (0..3).any(|axis| blocks[axis] > limits.max_workgroups[axis] as usize) {
            return Err(too_large(grid, limits));
        }
        Ok(Self { blocks: blocks.map(|blocks| blocks as u32), threads })
    }
}

/// Gives each axis the threads that it needs to fit, and then the rest to x first.
fn pick(grid: [usize; 3], max_threads: u32, limits: &Limits) -> Option<[u32; 3]> {
    let divides = |axis: usize| move |&threads: &u32| grid[axis].is_multiple_of(threads as usize);
    let mut threads = [1; 3];
    for axis in 0..3 {
        let least = grid[axis].div_ceil(limits.max_workgroups[axis] as usize).try_into().ok()?;
        threads[axis] = (least..=limits.max_workgroup_size[axis]).find(divides(axis))?;
    }
    if count(threads) > max_threads {
        return None;
    }
    for axis in 0..3 {
        let room = PREFERRED_THREADS.min(max_threads) / (count(threads) / threads[axis]);
        let most = grid[axis].min(room.min(limits.max_workgroup_size[axis]) as usize) as u32;
        threads[axis] = (threads[axis]..=most).rfind(divides(axis)).unwrap_or(threads[axis]);
    }
    Some(threads)
}

fn count(threads: [u32; 3]) -> u32 {
    threads.into_iter().fold(1, u32::saturating_mul)
}

fn too_large(grid: [usize; 3], limits: &Limits) -> DeviceError {
    let most = limits.max_workgroups;
    invalid(format!("a grid of {grid:?} needs more than the device's {most:?} workgroups"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(grid: [usize; 3], workgroup: Option<[u32; 3]>, max: u32) -> DeviceResult<Shape> {
        let mut limits = Limits::default();
        limits.max_workgroups = [i32::MAX as u32, 65535, 65535];
        limits.max_workgroup_size = [1024, 1024, 64];
        Shape::new(grid, workgroup, max, &limits)
    }

    fn threads(grid: [usize; 3], max: u32) -> [u32; 3] {
        let Shape { blocks, threads } = shape(grid, None, max).unwrap();
        assert_eq!([0, 1, 2].map(|axis| blocks[axis] as usize * threads[axis] as usize), grid);
        threads
    }

    #[test]
    fn a_picked_block_is_the_largest_that_divides_the_grid() {
        assert_eq!(threads([1 << 20, 1, 1], 1024), [256, 1, 1]);
        assert_eq!(threads([1000, 1, 1], 1024), [250, 1, 1]);
        assert_eq!(threads([1009, 1, 1], 1024), [1, 1, 1]);
        assert_eq!(threads([4, 2, 512], 1024), [4, 2, 32]);
        assert_eq!(threads([1, 1, 512], 1024), [1, 1, 64]);
        assert_eq!(threads([1 << 20, 1, 1], 96), [64, 1, 1]);
    }

    #[test]
    fn a_long_axis_gets_the_threads_that_it_needs_to_fit() {
        assert_eq!(threads([1024, 1 << 20, 1], 1024), [8, 32, 1]);
    }

    #[test]
    fn a_shape_beyond_the_device_or_the_kernel_is_refused() {
        assert!(shape([1, 65537, 1], None, 1024).is_err());
        assert!(shape([1, 1 << 20, 1], Some([1, 1, 1]), 1024).is_err());
        assert!(shape([512, 1, 1], Some([512, 1, 1]), 256).is_err());
    }
}
