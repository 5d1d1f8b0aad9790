//! The instructions that a shader becomes.

use crate::wave::Wave;

/// A 32-bit word for each lane, before it has been given a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Register {
    /// A word of a variable. The number is its row.
    Variable(u32),
    /// Written by one step.
    Temporary(u32),
    /// Filled before a wave starts.
    Given(Given),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Given {
    Constant(u32),
    /// Up to a word of a buffer that nothing writes.
    Bytes {
        buffer: u32,
        offset: u32,
        count: u8,
    },
    /// How many elements there are from `offset` to the end of a buffer.
    Length {
        buffer: u32,
        offset: u32,
        stride: u32,
    },
    LocalIndex,
    LocalId(usize),
    WorkgroupId(usize),
    WorkgroupCount(usize),
    /// Where the memory of the lane's workgroup starts, within that of the wave.
    WorkgroupMemory,
}

impl Register {
    pub(crate) const fn constant(bits: u32) -> Self {
        Self::Given(Given::Constant(bits))
    }
}

/// A place where lanes wait until they are resumed.
pub(crate) type Bay = usize;

pub(crate) type Work = Box<dyn Fn(&Wave<'_>, &[u32]) + Send + Sync>;

/// What an optimiser may assume about a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Its one output is its one input.
    Copies,
    /// It only writes its outputs, and may write over its inputs.
    Computes,
    /// It changes memory or variables.
    Writes,
}

/// Work on all active lanes. What it leaves in the outputs of other lanes is never used.
pub(crate) struct Step<R> {
    pub(crate) work: Work,
    /// Its outputs, and then its inputs.
    pub(crate) operands: Vec<R>,
    pub(crate) outputs: usize,
    pub(crate) effect: Effect,
    /// The operands again, with the variable that its one output is then assigned to in the first place.
    pub(crate) assigning: Option<Vec<R>>,
}

pub(crate) enum Instruction<R> {
    Step(Step<R>),
    /// Copies a word in the active lanes.
    Assign {
        to: R,
        from: R,
    },
    /// Parks the active lanes, or those of them in which a condition has the given value.
    Park {
        only: Option<(R, bool)>,
        bay: Bay,
    },
    Resume(Bay),
    /// The start of a loop.
    Loop,
    /// The end of the innermost loop, which turns again if any lane is active.
    Repeat,
}

impl<R> Instruction<R> {
    pub(crate) fn outputs(&self) -> &[R] {
        match self {
            Self::Step(step) => &step.operands[..step.outputs],
            _ => &[],
        }
    }

    pub(crate) fn inputs(&mut self) -> &mut [R] {
        match self {
            Self::Step(step) => &mut step.operands[step.outputs..],
            Self::Assign { from: input, .. } | Self::Park { only: Some((input, _)), .. } => {
                std::slice::from_mut(input)
            }
            _ => &mut [],
        }
    }

    /// Whether it can change which lanes are active, or where they go on.
    pub(crate) fn is_control(&self) -> bool {
        !matches!(self, Self::Step(_) | Self::Assign { .. })
    }
}

/// A shader with every call inlined.
#[derive(Default)]
pub(crate) struct Code {
    pub(crate) instructions: Vec<Instruction<Register>>,
    pub(crate) temporaries: u32,
    /// For each row of the variables, whether a step reaches it without naming it as an operand.
    pub(crate) is_indexed: Vec<bool>,
    pub(crate) bays: usize,
    /// The memory of one workgroup.
    pub(crate) workgroup_bytes: u32,
}
