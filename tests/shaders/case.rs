//! A kernel with its inputs and right results, and how it is run on a device.

use bytemuck::Pod;
use polydev::{Context, Kernel, SyncedMemory};
use polydev_wgsl::Shader;

/// The words on each side of a binding, in the same allocation. 256 bytes suit every device.
const MARGIN: usize = 64;
/// What the margins and the unwritten outputs hold. As an `f32` it is finite and large.
const MARKER: u32 = 0x5eed_5eed;

/// What one word of a result must be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Word {
    Bits(u32),
    /// Equal as a number, since WGSL may ignore the sign of zero.
    Float(f32),
    /// Within a part in a thousand.
    Near(f32),
}

pub(crate) fn exactly<T: Pod>(values: &[T]) -> Vec<Word> {
    words(values).into_iter().map(Word::Bits).collect()
}

fn words<T: Pod>(values: &[T]) -> Vec<u32> {
    bytemuck::cast_slice::<T, u8>(values).chunks(4).map(bytemuck::pod_read_unaligned).collect()
}

impl Word {
    fn accepts(self, bits: u32) -> bool {
        let float = f32::from_bits(bits);
        match self {
            Self::Bits(expected) => bits == expected,
            Self::Float(expected) => float == expected,
            Self::Near(expected) => (float - expected).abs() <= 1e-3 * expected.abs() + 1e-6,
        }
    }
}

struct Buffer {
    before: Vec<u32>,
    after: Vec<Word>,
    written: bool,
}

pub(crate) struct Case {
    pub(crate) name: String,
    source: String,
    constants: Vec<(String, f64)>,
    grid: [usize; 3],
    buffers: Vec<Buffer>,
    /// What computed each word of the last buffer.
    labels: Vec<String>,
    /// Whether wgpu is left out, as it cannot run the kernel or may give another result.
    pub(crate) only_translated: bool,
    /// Whether it needs neither checks nor zeroed workgroup memory.
    pub(crate) is_in_range: bool,
    is_checked: bool,
}

impl Case {
    pub(crate) fn new(name: &str, source: impl Into<String>, invocations: usize) -> Self {
        Self {
            name: name.into(),
            source: source.into(),
            constants: Vec::new(),
            grid: [invocations, 1, 1],
            buffers: Vec::new(),
            labels: Vec::new(),
            only_translated: false,
            is_in_range: false,
            is_checked: true,
        }
    }

    pub(crate) fn grid(self, grid: [usize; 3]) -> Self {
        Self { grid, ..self }
    }

    pub(crate) fn constants(self, constants: &[(&str, f64)]) -> Self {
        Self { constants: constants.iter().map(|&(name, x)| (name.into(), x)).collect(), ..self }
    }

    pub(crate) fn labels(self, labels: Vec<String>) -> Self {
        Self { labels, ..self }
    }

    pub(crate) fn only_translated(self) -> Self {
        Self { only_translated: true, ..self }
    }

    pub(crate) fn in_range(self) -> Self {
        Self { is_in_range: true, ..self }
    }

    pub(crate) fn unchecked(self) -> Self {
        Self { is_checked: !self.is_in_range, ..self }
    }

    /// Adds a binding that the kernel must leave as it is.
    pub(crate) fn input<T: Pod>(mut self, values: &[T]) -> Self {
        self.buffers.push(Buffer { before: words(values), after: exactly(values), written: false });
        self
    }

    /// Adds a binding that the kernel must turn from `before` into `after`.
    pub(crate) fn update<T: Pod>(mut self, before: &[T], after: Vec<Word>) -> Self {
        assert_eq!(size_of_val(before), 4 * after.len(), "in {}", self.name);
        self.buffers.push(Buffer { before: words(before), after, written: true });
        self
    }

    /// Adds a binding that the kernel must fill.
    pub(crate) fn output(self, expected: Vec<Word>) -> Self {
        self.update(&vec![MARKER; expected.len()], expected)
    }

    pub(crate) fn shader(&self) -> Shader {
        Shader::parse(&self.source, None, &self.constants)
            .unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }

    /// Runs it, and says what is wrong with the results.
    pub(crate) fn check(&self, context: &Context) -> Result<(), String> {
        let results = self.run(context)?;
        let mut faults = Vec::new();
        for (binding, (buffer, result)) in self.buffers.iter().zip(results).enumerate() {
            for (index, (expected, bits)) in buffer.after.iter().zip(result).enumerate() {
                if !expected.accepts(bits) {
                    let label = self.labels.get(index).map_or("", String::as_str);
                    faults.push(format!(
                        "{}: word {index} of argument {binding} is {bits} ({:?}), not {expected:?} {label}",
                        self.name,
                        f32::from_bits(bits),
                    ));
                }
            }
        }
        faults.truncate(4);
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
    }

    /// Runs it with a margin around each binding, and gives what the bindings hold afterwards.
    pub(crate) fn run(&self, context: &Context) -> Result<Vec<Vec<u32>>, String> {
        let mut results =
            self.launch(context).map_err(|error| format!("{}: {error}", self.name))?;
        for (binding, result) in results.iter_mut().enumerate() {
            let after = result.split_off(result.len() - MARGIN);
            if !result.drain(..MARGIN).chain(after).all(|word| word == MARKER) {
                return Err(format!("{}: it wrote outside argument {binding}", self.name));
            }
        }
        Ok(results)
    }

    fn launch(&self, context: &Context) -> polydev::Result<Vec<Vec<u32>>> {
        let kernel = match self.is_checked {
            true => Kernel::new(&self.name).wgsl(&self.source),
            // SAFETY: the case says that it stays in range.
            false => unsafe { Kernel::new(&self.name).wgsl_unchecked(&self.source) },
        };
        let kernel =
            self.constants.iter().fold(kernel, |k, (name, value)| k.constant(name, *value));

        let mut memories = Vec::new();
        for buffer in &self.buffers {
            let padded = [&[MARKER; MARGIN], &buffer.before[..], &[MARKER; MARGIN]].concat();
            let mut memory = SyncedMemory::from_slice(context, &padded)?;
            // Makes the device's margins the only current ones, so that they are what is read back.
            memory.device_mut()?;
            memories.push(memory);
        }

        let mut launch = context.launch(&kernel);
        for (buffer, memory) in self.buffers.iter().zip(&mut memories) {
            let range = MARGIN..MARGIN + buffer.before.len();
            launch = if buffer.written {
                launch.read_write(memory.slice_mut(range)?)
            } else {
                launch.read(memory.slice(range)?)
            };
        }
        launch.run(self.grid)?;
        memories.iter().map(SyncedMemory::to_vec).collect()
    }
}
