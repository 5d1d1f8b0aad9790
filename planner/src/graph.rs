//! Lifetimes from a sequence of steps.

use crate::{Buffer, Error, Problem, Result};

/// Steps that run in order, each reading some buffers and writing others.
///
/// Step number `n` runs at time `n`. A buffer lives from the step that first writes it through the
/// last step that uses it. One that is read first, or never used, is an input of the graph and
/// lives from time 0.
///
/// ```
/// use polydev_planner::{Graph, Options};
///
/// let mut graph = Graph::new();
/// let [x, hidden, active, sum] = ["x", "hidden", "active", "sum"].map(|id| graph.buffer(id, 64));
/// graph.step(&[x], &[hidden]);
/// graph.step(&[hidden], &[active]);
/// graph.in_place(hidden, active);
/// graph.step(&[x, active], &[sum]);
/// graph.keep(sum);
///
/// let plan = graph.problem()?.plan(&Options::new())?;
/// assert_eq!(plan.placements()[hidden], plan.placements()[active]);
/// assert_eq!(plan.height(), 3 * 64);
/// # Ok::<(), polydev_planner::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// A lifetime is empty until a step uses the buffer.
    buffers: Vec<Buffer>,
    kept: Vec<usize>,
    steps: i64,
    /// The first index given that names no buffer. [`Graph::problem`] reports it.
    unknown: Option<usize>,
}

impl Graph {
    /// A graph with no buffers and no steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares a buffer of `size` bytes. Returns its index in this graph, its problem and its plan.
    pub fn buffer(&mut self, id: impl Into<String>, size: u64) -> usize {
        self.buffers.push(Buffer::new(id, 0..0, size));
        self.buffers.len() - 1
    }

    /// Requires the offset of `buffer` to be a multiple of `alignment`.
    pub fn align(&mut self, buffer: usize, alignment: u64) {
        self.update(buffer, |buffer| buffer.alignment = alignment);
    }

    /// Appends a step, and returns the time at which it runs.
    pub fn step(&mut self, inputs: &[usize], outputs: &[usize]) -> i64 {
        let now = self.steps;
        self.steps += 1;
        for &input in inputs {
            self.update(input, |buffer| buffer.lifetime.end = now + 1);
        }
        for &output in outputs {
            self.update(output, |Buffer { lifetime, .. }| {
                *lifetime = if lifetime.is_empty() { now } else { lifetime.start }..now + 1;
            });
        }
        now
    }

    /// Puts `output` in the place of `input`. The step that first writes `output` must be the last
    /// to use `input`.
    pub fn in_place(&mut self, input: usize, output: usize) {
        self.update(output, |buffer| buffer.in_place_of = Some(input));
    }

    /// Keeps `buffer` live to the end, so that it can be read after the last step.
    pub fn keep(&mut self, buffer: usize) {
        self.update(buffer, |_| ());
        self.kept.push(buffer);
    }

    /// The buffers with their lifetimes. Kept buffers are still live at the time after the last
    /// step.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if an index named no buffer, and those of [`Problem::new`].
    pub fn problem(&self) -> Result<Problem> {
        if let Some(index) = self.unknown {
            return Err(Error::InvalidArgument(format!(
                "buffer number {index} was used, but not declared in this graph before that"
            )));
        }
        let mut buffers = self.buffers.clone();
        for buffer in &mut buffers {
            buffer.lifetime.end = buffer.lifetime.end.max(1);
        }
        for &kept in &self.kept {
            buffers[kept].lifetime.end = self.steps + 1;
        }
        Problem::new(buffers)
    }

    fn update(&mut self, index: usize, change: impl FnOnce(&mut Buffer)) {
        match self.buffers.get_mut(index) {
            Some(buffer) => change(buffer),
            None => self.unknown = self.unknown.or(Some(index)),
        }
    }
}
