//! Operators in `f32` at the shapes of real models, which `bench` and `tune` time.

use anyhow::Result;
use polydev::ops::{
    Attention, Convolution, Dropout, Element, Gather, Interpolation, Layout, Map, Matmul,
    NO_INPUTS, Norm, Operand, Operator, Operators, Pool, Pooling, Random, Reduce, Reduction,
    Resample, Rotary, Runner, Scan, Scatter, Softmax, Sort, Update,
};
use polydev::{Context, SyncedMemory};

pub(crate) struct Case {
    pub(crate) name: &'static str,
    operator: Result<Operator<'static>, Map>,
    /// The inputs, and last the output.
    shapes: &'static [&'static [usize]],
    /// This operand lies in memory with its last two axes swapped.
    transposed: Option<usize>,
}

#[rustfmt::skip]
pub(crate) fn cases() -> Vec<Case> {
    let case = |name, operator: Operator<'static>, shapes| Case { name, operator: Ok(operator), shapes, transposed: None };
    let map = |name, map, shapes| Case { name, operator: Err(map), shapes, transposed: None };
    let (matmul, same, sum) = (Matmul::new().into(), Convolution::new().padding([1]), Reduce::new(Reduction::Sum).into());
    let (add, causal) = (|| Map::of(Element::F32, |[a, b]| [a + b]), Attention::new().causal(true));
    vec![
        case("matmul-square", matmul, &[&[512, 512], &[512, 512], &[512, 512]]),
        case("matmul-linear", matmul, &[&[128, 768], &[768, 3072], &[128, 3072]]).transposing(1),
        case("matmul-gradient", matmul, &[&[384, 512], &[512, 1536], &[384, 1536]]).transposing(0),
        case("matmul-skinny", matmul, &[&[8, 768], &[768, 3072], &[8, 3072]]).transposing(1),
        case("matmul-odd", matmul, &[&[3, 197, 65], &[3, 65, 197], &[3, 197, 197]]),
        case("matmul-by-vector", matmul, &[&[3072, 768], &[768, 1], &[3072, 1]]),
        case("matmul-of-vector", matmul, &[&[1, 768], &[768, 3072], &[1, 3072]]),
        case("convolution-3x3", same.into(), &[&[1, 64, 56, 56], &[64, 64, 3, 3], &[1, 64, 56, 56]]),
        case("convolution-strided", same.stride([2]).into(), &[&[1, 256, 14, 14], &[512, 256, 3, 3], &[1, 512, 7, 7]]),
        case("convolution-depthwise", same.groups(144).into(), &[&[1, 144, 56, 56], &[144, 1, 3, 3], &[1, 144, 56, 56]]),
        case("convolution-weights", Operator::ConvolutionWeightGradient(same), &[&[1, 64, 56, 56], &[1, 64, 56, 56], &[64, 64, 3, 3]]),
        case("attention-prompt", causal.into(), &[&[12, 256, 64], &[12, 256, 64], &[12, 256, 64], &[12, 256, 64]]),
        case("attention-token", Attention::new().into(), &[&[12, 1, 64], &[12, 1024, 64], &[12, 1024, 64], &[12, 1, 64]]),
        case("softmax", Softmax::new(-1).into(), &[&[3072, 256], &[3072, 256]]),
        case("norm-layer", Norm::layer(1e-5).into(), &[&[1024, 768], &[768], &[768], &[1024, 768]]),
        case("norm-batch", Norm::batch(4, 1e-5).into(), &[&[8, 64, 56, 56], &[64, 1, 1], &[64, 1, 1], &[8, 64, 56, 56]]),
        case("reduce-rows", sum, &[&[1024, 1024], &[1024, 1]]),
        case("reduce-columns", sum, &[&[1024, 1024], &[1, 1024]]),
        case("reduce-all", sum, &[&[1024, 1024], &[1, 1]]),
        case("pool", Pool::new(Pooling::Maximum, [3]).stride([2]).padding([1]).into(), &[&[1, 64, 112, 112], &[1, 64, 56, 56]]),
        case("rotary", Rotary::new(1e4, 64).neox(true).into(), &[&[256, 12, 64], &[256, 1, 1], &[256, 12, 64]]),
        case("resample", Resample::new(Interpolation::Linear).into(), &[&[1, 64, 56, 56], &[1, 64, 112, 112]]),
        case("scan", Scan::new(Reduction::Sum, -1).into(), &[&[8, 32_000], &[8, 32_000]]),
        case("sort-top", Sort::new(-1).descending(true).into(), &[&[8, 32_000], &[8, 40]]),
        case("gather", Gather::new(0).into(), &[&[2048, 768], &[512, 1], &[512, 768]]),
        case("scatter", Scatter::new(0).update(Update::Add).into(), &[&[2048, 768], &[512, 1], &[512, 768], &[2048, 768]]),
        case("dropout", Dropout::new(0.1).into(), &[&[1024, 768], &[1024, 768]]),
        map("map-bias", add(), &[&[1024, 768], &[768], &[1024, 768]]),
        map("map-channel-bias", add(), &[&[8, 64, 56, 56], &[64, 1, 1], &[8, 64, 56, 56]]),
        map("map-gelu", Map::of(Element::F32, |[x]| [x.gelu()]), &[&[256, 3072], &[256, 3072]]),
        map("map-transpose", Map::of(Element::F32, |[x]| [x]), &[&[1000, 1000], &[1000, 1000]]).transposing(0),
    ]
}

impl Case {
    fn transposing(self, operand: usize) -> Self {
        Self { transposed: Some(operand), ..self }
    }

    fn operator(&self) -> Operator<'_> {
        self.operator.as_ref().map_or_else(Operator::from, |operator| *operator)
    }

    /// The operands' layouts, with the output's last.
    fn layouts(&self) -> Result<Vec<Layout>> {
        let has_indices = matches!(self.operator, Ok(Operator::Gather(_) | Operator::Scatter(_)));
        let one = |(index, shape): (usize, &&[usize])| match index {
            1 if has_indices => Layout::new(Element::I32, shape),
            _ if self.transposed == Some(index) => {
                Layout::strided(Element::F32, shape, [1, shape[0]])
            }
            _ => Layout::new(Element::F32, shape),
        };
        Ok(self.shapes.iter().enumerate().map(one).collect::<Result<_, _>>()?)
    }

    /// The name under which tuning knows it.
    pub(crate) fn kind(&self) -> Result<&'static str> {
        let layouts = self.layouts()?;
        let (inputs, outputs) = layouts.split_at(layouts.len() - 1);
        Ok(Operators::kind_of(self.operator(), inputs, outputs)?)
    }

    /// Memory for each operand, with random numbers in it. Indices name rows of the first.
    pub(crate) fn memory(&self, context: &Context) -> Result<Vec<SyncedMemory<f32>>> {
        let ops = Operators::new(context);
        let one = |(seed, layout): (u64, Layout)| {
            let random = match layout.element() {
                Element::I32 => Random::whole(0..=self.shapes[0][0] as i64 - 1),
                _ => Random::normal(0.0, 1.0),
            };
            let mut memory = SyncedMemory::new(context, layout.len())?;
            ops.run(random.seed(seed), NO_INPUTS, [Operand::with_layout(&mut memory, layout)?])?;
            Ok(memory)
        };
        (0..).zip(self.layouts()?).map(one).collect()
    }

    pub(crate) fn operands<'a>(
        &self,
        memory: &'a mut [SyncedMemory<f32>],
    ) -> Result<Vec<Operand<'a>>> {
        let both = memory.iter_mut().zip(self.layouts()?);
        both.map(|(memory, layout)| Ok(Operand::with_layout(memory, layout)?)).collect()
    }

    pub(crate) fn runner(&self, ops: &Operators, operands: &[Operand<'_>]) -> Result<Runner> {
        let (inputs, outputs) = operands.split_at(operands.len() - 1);
        Ok(ops.runner(
            self.operator(),
            inputs.iter().map(Operand::layout),
            outputs.iter().map(Operand::layout),
        )?)
    }

    pub(crate) fn queue(&self, ops: &Operators, operands: &[Operand<'_>]) -> Result<()> {
        let (inputs, outputs) = operands.split_at(operands.len() - 1);
        Ok(ops.run(self.operator(), inputs.iter().copied(), outputs.iter().copied())?)
    }

    /// Runs it once, and waits.
    pub(crate) fn run(&self, ops: &Operators, operands: &[Operand<'_>]) -> Result<()> {
        self.queue(ops, operands)?;
        Ok(ops.context().synchronize()?)
    }
}
