//! Matmul.

use polydev_core::Result;
use polydev_opset::{Activation, Matmul, Opcode};

use super::{Operands, common, resized};
use crate::check::Slot::{In, Out};
use crate::check::{Check, Class, Sides};
use crate::kernel::{Arithmetic, Fold, Mode, Pass, Product, RUN, has_runs};
use crate::task::Task;
use crate::{Operand, Style, Traits};

pub(crate) fn opcode_of(activation: Activation) -> Option<Opcode> {
    match activation {
        Activation::Relu => Some(Opcode::Relu),
        Activation::Gelu => Some(Opcode::Gelu),
        Activation::GeluTanh => Some(Opcode::GeluTanh),
        Activation::Silu => Some(Opcode::Silu),
        _ => None,
    }
}

pub(super) fn check(matmul: &Matmul, check: &mut Check<'_>) -> Result<()> {
    let a = check.ranked(In(0), 2.., "[..., M, K]")?;
    let b = match check.has(In(3)) {
        true => check.ranked(In(1), 3..=3, "[E, K, N], since there are choices")?,
        false => check.ranked(In(1), 2.., "[..., K, N]")?,
    };
    let y = check.ranked(Out(0), 2.., "[..., M, N]")?;
    let last = |shape: &[usize]| [shape[shape.len() - 2], shape[shape.len() - 1]];
    let ([m, k], [rows, n], rank) = (last(a.shape()), last(b.shape()), y.rank());
    if rows != k {
        return Err(check.error(In(1), format_args!("has {rows} rows, and `a` has {k} columns")));
    }
    let matrices = |rows, columns| resized(&resized(y.shape(), rank - 2, rows), rank - 1, columns);
    check.shape(Out(0), &matrices(m, n))?;
    check.broadcast(In(0), &matrices(m, k))?;
    if !check.has(In(3)) {
        check.broadcast(In(1), &matrices(k, n))?;
    }
    check.broadcast(In(2), y.shape())?;
    check.broadcast(In(3), &matrices(m, 1))?;
    check.class([In(3)], Class::Integer)?;

    let values = [In(0), In(1), In(2), Out(0)].into_iter().filter_map(|it| check.layouts.get(it));
    let is_whole = |factor: f64| factor.fract() == 0.0 && factor.abs() < 2f64.powi(63);
    let suits_integers = is_whole(matmul.alpha)
        && is_whole(matmul.beta)
        && matches!(matmul.activation, Activation::None | Activation::Relu);
    let is_float = Arithmetic::common(values.map(|it| it.element())).is_float();
    check.ensure(
        is_float || suits_integers,
        || "integers take whole factors, and no activation but ReLU",
    )
}

pub(super) fn run<'a>(task: &Task<'_>, matmul: &Matmul, operands: &Operands<'a>) -> Result<()> {
    let (a, b, y) = (&operands[In(0)], &operands[In(1)], &operands[Out(0)]);
    let (bias, choices) = (operands.get(In(2)), operands.get(In(3)));
    let rank = y.layout.rank();
    let (m, n, k) = (y.shape()[rank - 2], y.shape()[rank - 1], a.shape()[rank - 1]);
    // The tiles are made for few rows, so a product with few columns runs as its transpose.
    if n < m.min(4) && choices.is_none() {
        let turned = |it: &Operand<'a>| it.transpose(rank - 2, rank - 1);
        let inputs = [Some(turned(b)?), Some(turned(a)?), bias.map(turned).transpose()?];
        return run(task, matmul, &Sides::new(inputs, [turned(y)?]));
    }

    let number = common([Some(a), Some(b), bias, Some(y)]);
    let mut pass = Pass::new(task, number, y.shape());
    pass.input("a", Some(a)).input("b", Some(b));
    if choices.is_some() {
        pass.indexed("b_expert", 2).size("experts", b.shape()[0]);
    }
    pass.input("bias", bias.filter(|_| matmul.beta != 0.0)).output("y", Some(y));
    if choices.is_some() {
        pass.operand("choices", choices, Mode::Read, Arithmetic::Int64).checks_indices();
    }
    let batches = pass.walk("batch_at", &pass.merged(0..rank - 2));
    pass.vector_strides("row", rank - 2).vector_strides("column", rank - 1);
    let activation = match matmul.activation {
        Activation::Relu => "fn activate(x: Number) -> Number { return relu_$(x); }",
        Activation::Gelu => "fn activate(x: Number) -> Number { return gelu_$(x); }",
        Activation::GeluTanh => "fn activate(x: Number) -> Number { return gelu_tanh_$(x); }",
        Activation::Silu => "fn activate(x: Number) -> Number { return silu_$(x); }",
        _ => "fn activate(x: Number) -> Number { return x; }",
    };
    pass.source(include_str!("matmul.wgsl")).source(activation);
    pass.real("alpha", matmul.alpha).real("beta", matmul.beta);
    let is_unit = |it: &Operand<'_>, from_end: usize| {
        it.layout.strides()[it.layout.rank() - 1 - from_end] == 1
    };
    let product = Product { batches, sizes: [m, n, k], along_k: [is_unit(a, 0), is_unit(b, 1)] };
    let in_runs = number == Arithmetic::F32
        && has_runs(b.element())
        && product.along_k == [true; 2]
        && k > 0
        && k.is_multiple_of(RUN);
    let runs = if in_runs { include_str!("matmul_runs.wgsl") } else { "" };
    // Where loads are dear, the fold's few for each run beat the product's for each element.
    let folds = in_runs && task.traits().style == Style::Lanes;
    if choices.is_some() {
        pass.source(include_str!("matmul_experts.wgsl"));
    } else if number.is_float() && !folds && pass.suits(&product) {
        pass.source(include_str!("matmul_product.wgsl"));
        return pass.source(runs).launch_product(&product);
    }

    pass.source(runs);
    let sizes = [if choices.is_some() { 1 } else { m }, n];
    let flags = [is_unit(a, 0), is_unit(b, 1), is_unit(b, 0)];
    let Tile { rows, columns, wide } = match in_runs {
        true => Tile::for_runs(task.traits(), sizes),
        false => Tile::new(task.traits(), sizes, flags),
    };
    let mut fold = Fold {
        items: batches * m.div_ceil(rows) * n.div_ceil(columns),
        runs: 1,
        length: if in_runs { k / RUN } else { k },
        state_turns: rows * (columns + 2),
        can_share: is_unit(b, 1),
        wide,
        ..Fold::default()
    };
    if columns > Tile::REGISTERS {
        pass.source(include_str!("matmul_lines.wgsl"));
        fold.step_turns = columns + 1;
    }
    pass.constant("ROWS", rows)
        .constant("COLUMNS", columns)
        .size("m", m)
        .size("n", n)
        .launch_fold(&fold)
}

/// The part of the result that one item computes, and how it goes along K.
struct Tile {
    rows: usize,
    columns: usize,
    wide: usize,
}

impl Tile {
    /// The most sums that a CPU keeps in its registers.
    const REGISTERS: usize = 64;

    /// The flags say whether `a` is contiguous along K, `b` along K, and `b` along N.
    fn new(
        traits: &Traits,
        [m, n]: [usize; 2],
        [a_along_k, b_along_k, b_along_n]: [bool; 3],
    ) -> Self {
        let rows = fitting(m, 4).max(fitting(m, 2));
        let (columns, wide) = match traits.style {
            // Neighbouring invocations read neighbours: along K if they share an item, and else along N.
            Style::Gpu => (1, 1),
            Style::Cpu if a_along_k && b_along_k => (fitting(n, if rows < 4 { 4 } else { 2 }), 8),
            Style::Cpu if b_along_n && n >= 256 && traits.has_large_arrays() => (256, 4),
            Style::Cpu if b_along_n && n * rows >= Self::REGISTERS => (Self::REGISTERS / rows, 1),
            Style::Lanes if rows == 1 => (fitting(n, 8), 1),
            _ => (fitting(n, 4), 1),
        };
        Self { rows, columns, wide }
    }

    /// Its rows share the decoding of a run of `b`, and its columns the loads of `a`.
    fn for_runs(traits: &Traits, [m, n]: [usize; 2]) -> Self {
        let (rows, columns) = match traits.style {
            Style::Gpu => (fitting(m, 2), 1),
            Style::Cpu => (fitting(m, 2), fitting(n, 4)),
            Style::Lanes => (fitting(m, 4), fitting(n, 4)),
        };
        Self { rows, columns, wide: 1 }
    }
}

fn fitting(size: usize, wanted: usize) -> usize {
    if size >= wanted { wanted } else { 1 }
}
