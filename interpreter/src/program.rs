//! A shader that is ready to run, and its arguments.

use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use polydev_wgsl::{Shader, internals};

use crate::grid::{Launch, Shape};
use crate::memory::Buffer;
use crate::registers::{self, Rows};
use crate::wave::Listing;
use crate::{lower, optimise};

/// A shader sees a buffer in whole words of this size.
const WORD: usize = 4;

/// Why a launch failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The arguments or the grid do not suit the shader.
    #[error("{0}")]
    Invalid(String),
    /// There is no room for this many bytes.
    #[error("there is no room for {0} bytes of variables")]
    OutOfMemory(usize),
    /// It ran for longer than it was given, and was stopped part of the way through.
    #[error("it did not finish within the timeout")]
    Timeout,
}

/// The bytes of one binding.
#[derive(Debug)]
pub enum Argument<'a> {
    /// For a binding that the shader does not write.
    Read(&'a [u8]),
    /// For any binding.
    Write(&'a mut [u8]),
}

/// A shader that is ready to run, on any number of threads at once.
pub struct Program {
    pub(crate) listing: Listing,
    pub(crate) rows: Rows,
    pub(crate) bays: usize,
    pub(crate) shape: Shape,
    /// How long the last wave that was timed took, in nanoseconds.
    pub(crate) wave_time: AtomicU64,
    /// For each binding, its alignment and whether the shader writes it.
    bindings: Vec<(usize, bool)>,
}

impl Program {
    /// Prepares `shader`.
    ///
    /// # Errors
    ///
    /// It uses something that the translations refuse too, or its workgroup is too large.
    pub fn new(shader: &Shader) -> Result<Self, polydev_wgsl::Error> {
        internals::on_large_stack(|| {
            internals::check_for_host(shader)?;
            let mut code = lower::lower(shader);
            optimise::optimise(&mut code);
            let (bays, shape) = (code.bays, Shape::new(shader, code.workgroup_bytes));
            let (listing, rows) = registers::allocate(code);
            let bindings = shader.bindings().iter().map(|it| (it.alignment, it.written)).collect();
            Ok(Self { listing, rows, bays, shape, wave_time: u64::MAX.into(), bindings })
        })
    }

    /// Runs `grid` invocations, rounded up to whole workgroups. It uses every core if that pays.
    ///
    /// There is an argument for each of the shader's bindings. One that is misaligned, or ends
    /// inside a word, is copied.
    ///
    /// # Errors
    ///
    /// See [`Error`].
    pub fn run(
        &self,
        arguments: &mut [Argument<'_>],
        grid: [usize; 3],
        timeout: Duration,
    ) -> Result<(), Error> {
        let mut pairs = arguments.iter().zip(&self.bindings);
        let writes_an_input = pairs.any(|pair| matches!(pair, (Argument::Read(_), (_, true))));
        if arguments.len() != self.bindings.len() || writes_an_input {
            return Err(Error::Invalid("the arguments do not match the shader's bindings".into()));
        }
        let copies =
            arguments.iter().zip(&self.bindings).map(|(it, &(alignment, _))| it.copy(alignment));
        let mut copies = copies.collect::<Result<Vec<_>, _>>()?;
        let bound = arguments.iter_mut().zip(&mut copies).zip(&self.bindings);
        let buffers = bound.map(|((argument, copy), &(_, written))| {
            let padded = argument.bytes().len().next_multiple_of(WORD);
            match (argument, copy) {
                (_, Some(copy)) => Buffer::writable(&mut bytemuck::cast_slice_mut(copy)[..padded]),
                (Argument::Write(bytes), None) => {
                    if written {
                        Buffer::writable(bytes)
                    } else {
                        Buffer::readable(bytes)
                    }
                }
                (Argument::Read(bytes), None) => Buffer::readable(bytes),
            }
        });
        Launch::new(self, buffers.collect(), grid, Instant::now().checked_add(timeout))?.run()?;
        for ((argument, copy), &(_, written)) in
            arguments.iter_mut().zip(copies).zip(&self.bindings)
        {
            if let (Argument::Write(bytes), Some(copy), true) = (argument, copy, written) {
                bytes.copy_from_slice(&bytemuck::cast_slice(&copy)[..bytes.len()]);
            }
        }
        Ok(())
    }
}

impl Argument<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Write(bytes) => bytes,
        }
    }

    /// An aligned copy with zeros after it, if it cannot be used where it is.
    fn copy(&self, alignment: usize) -> Result<Option<Vec<u64>>, Error> {
        let bytes = self.bytes();
        let is_aligned = bytes.as_ptr().addr().is_multiple_of(alignment.min(align_of::<u64>()));
        if is_aligned && bytes.len().is_multiple_of(WORD) {
            return Ok(None);
        }
        let mut copy = zeros(bytes.len().div_ceil(size_of::<u64>()))?;
        bytemuck::cast_slice_mut(&mut copy)[..bytes.len()].copy_from_slice(bytes);
        Ok(Some(copy))
    }
}

pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>, Error> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::OutOfMemory(len.saturating_mul(size_of::<T>())))
}
