//! A checked call on its way to the portable kernels.

use polydev_core::internals::{Job, Obstacle, Place};
use polydev_core::{Capability, Context, OperatorChoice, Result};
use polydev_opset::{Element, Layout, Map, Operator};

use crate::check::Sides;
use crate::{Operand, Operators, Traits, families, split};

/// What every launch for one call shares.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub(crate) operators: &'a Operators,
    pub(crate) job: Job<'a>,
    pub(crate) place: &'a Place,
    /// Those of the device, with any style that tuning chose.
    pub(crate) traits: Traits,
    /// Whose code may run it, by config and else by tuning.
    pub(crate) choice: OperatorChoice,
    /// Some operand is in memory that is larger than any buffer of the device.
    pub(crate) is_too_large: bool,
    /// For a call with indices, the word that says that one was out of range.
    pub(crate) bad_index: Option<Operand<'a>>,
}

impl Task<'_> {
    pub(crate) fn context(&self) -> &Context {
        self.operators.context()
    }

    pub(crate) fn traits(&self) -> &Traits {
        if let Place::Device = self.place { &self.traits } else { &Traits::HOST }
    }

    /// Runs a call, whose broadcast operands have their full rank, by the portable kernels.
    pub(crate) fn run(&self, operator: &Operator<'_>, operands: &Sides<Operand<'_>>) -> Result<()> {
        if operands.outputs().all(|output| output.layout.is_empty()) {
            return Ok(());
        }
        split::run(operator, operands, self.traits().page_bytes, &|operator, operands| {
            families::run(self, operator, operands)
        })
    }

    /// Runs a map as one step of this call.
    pub(crate) fn map(&self, map: &Map, inputs: &[Operand<'_>], output: Operand<'_>) -> Result<()> {
        self.run(&map.into(), &Sides::new(inputs.iter().copied(), [output]))
    }

    /// Converts `from` into `to` as one step of this call.
    pub(crate) fn copy(&self, from: Operand<'_>, to: Operand<'_>) -> Result<()> {
        self.map(&Map::of(to.element(), |[x]| [x]), &[from], to)
    }
}

/// Where the portable kernels of a call would run.
pub(crate) fn place(
    job: Job<'_>,
    operator: &Operator<'_>,
    layouts: &Sides<Layout>,
    is_too_large: bool,
) -> Place {
    let context = job.stream.context();
    let in_instructions = match operator {
        Operator::Map(program) => program.iter().any(|it| it.element == Element::F64),
        _ => false,
    };
    let needs_f64 = in_instructions || layouts.iter().any(|it| it.element() == Element::F64);
    let obstacle = Obstacle::forced(context, job.name)
        .or_else(|| Obstacle::lacking(context, Capability::Kernels))
        .or_else(|| needs_f64.then(|| Obstacle::lacking(context, Capability::F64))?)
        .or_else(|| context.info().why_no_wgsl().map(|why| Obstacle::new(why.into())))
        .or_else(|| {
            let bindings =
                layouts.iter().count() + usize::from(families::has_indices(operator, layouts));
            let reason = match () {
                () if is_too_large => "an operand is in memory above the device's largest buffer",
                () if bindings > context.info().limits.max_bindings => {
                    "it has more operands than the device can bind"
                }
                () => return None,
            };
            Some(Obstacle::new(reason.into()))
        });
    obstacle.map_or(Place::Device, Place::Host)
}
