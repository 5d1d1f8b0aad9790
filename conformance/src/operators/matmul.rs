//! Matmul.

use polydev_ops::{Activation, Element, Layout, Matmul, Opcode};

use super::array::{Array, with};
use super::case::Case;
use super::number::Number;
use super::{DEEP, map, sample};

fn case(
    matmul: Matmul,
    [a, b]: [Array; 2],
    more: [Option<Array>; 2],
    element: Element,
    shape: &[usize],
) -> Case {
    let ([bias, choices], rank) = (&more, shape.len());
    let factor = |it: f64| if element.is_float() { it.into() } else { Number::Whole(it as i128) };
    let expert = |index: &[usize]| {
        choices
            .as_ref()
            .map(|it| it.real(index))
            .map(|it| (0.0..b.shape[0] as f64).contains(&it).then_some(it as usize))
    };
    let mut has_bad_index = false;
    let y = Array::from_fn(element, shape, |index| {
        let terms = (0..a.shape[a.shape.len() - 1]).map(|k| match expert(index) {
            None => a.at(&with(index, rank - 1, k)) * b.at(&with(index, rank - 2, k)),
            Some(Some(expert)) => {
                a.at(&with(index, rank - 1, k)) * b.at(&[expert, k, index[rank - 1]])
            }
            Some(None) => Number::Whole(0),
        });
        has_bad_index |= expert(index) == Some(None);
        let bias = bias
            .as_ref()
            .filter(|_| matmul.beta != 0.0)
            .map(|it| it.at(index) * factor(matmul.beta));
        let sum = terms.sum::<Number>() * factor(matmul.alpha) + bias.unwrap_or(Number::Whole(0));
        let opcode = match matmul.activation {
            Activation::Relu => Opcode::Relu,
            Activation::Gelu => Opcode::Gelu,
            Activation::GeluTanh => Opcode::GeluTanh,
            Activation::Silu => Opcode::Silu,
            _ => return sum,
        };
        Number::Real {
            value: map::real(opcode, element, sum.real(), sum.real()).real(),
            size: 1.2 * sum.size(),
        }
    });
    let [bias, choices] = more;
    Case::new(matmul, [Some(a), Some(b), bias, choices], [y]).with_bad_index(has_bad_index)
}

/// `[..., K, N]`, in a block format with the blocks along K.
fn weights(element: Element, shape: &[usize]) -> Array {
    let (k, n) = (shape.len() - 2, shape.len() - 1);
    let swapped = |index: &[usize]| with(&with(index, k, index[n]), n, index[k]);
    let rows = Array::random(element, &swapped(shape), 2);
    let blocks = rows.blocks.clone().map(|(layout, bytes)| {
        (
            Layout::strided(element, shape, swapped(layout.strides())).expect("it is a transpose"),
            bytes,
        )
    });
    Array { blocks, ..Array::from_fn(element, shape, |index| rows.at(&swapped(index))) }
}

pub(super) fn cases(element: Element) -> Vec<Case> {
    let (own, k) = if element.is_quantised() { (Element::F32, 512) } else { (element, 19) };
    let plain = |a: &[usize], b: &[usize], y: &[usize]| {
        let a = Array::with_edges(own, a, a.len() - 2);
        case(Matmul::new(), [a, weights(element, b)], [None, None], own, y)
    };
    let layer = |matmul: Matmul, bias: Array, [m, k]: [usize; 2]| {
        let inputs = [Array::random(own, &[2, m, k], 1), weights(element, &[k, 9])];
        case(matmul, inputs, [Some(bias), None], own, &[2, m, 9])
    };
    let linear = |matmul: Matmul, bias: Array| layer(matmul, bias, [6, k]);
    let experts = || {
        let choices = Array::list(Element::I32, &[2, 3, 1], &[2.0, 0.0, 3.0, 1.0, -1.0, 2.0]);
        let inputs = [Array::random(own, &[3, k], 1), weights(element, &[3, k, 5])];
        case(Matmul::new(), inputs, [None, Some(choices)], own, &[2, 3, 5])
    };

    let mut cases = vec![plain(&[7, k], &[k, 10], &[7, 10]).shuffled(true)];
    if element.is_float() || element.is_quantised() {
        cases.push(plain(&[1, 512], &[512, 21], &[1, 21]).shuffled(true));
    }
    if element == Element::Q4_0 {
        cases.extend([experts(), plain(&[13, k], &[k, 9], &[13, 9])]);
    }
    if element.is_float() || element == Element::I32 {
        let scaled = Matmul::new().alpha(2.0).beta(-3.0);
        cases.push(linear(scaled, Array::random(own, &[9], 3)).shuffled(true));
    }
    if element.is_float() {
        cases.push(plain(&[3, 7, 5], &[3, 5, 6], &[3, 7, 6]).shuffled(true));
        cases.push(plain(&[37, 70], &[70, 45], &[37, 45]).shuffled(true));
    }
    if let Element::F16 | Element::BF16 = element {
        // Weights that lie along K are read in runs, as block formats are.
        cases.extend([5, 13].map(|m| plain(&[m, 96], &[96, 9], &[m, 9]).transposing(1)));
    }
    if let Element::F16 | Element::BF16 | Element::I8 = element {
        // A sum in the inputs' own type would stop growing, or wrap.
        let wider = if element.is_float() { Element::F32 } else { Element::I32 };
        let inputs = [[4, 2100], [2100, 4]].map(|shape| Array::list(element, &shape, &[1.0]));
        cases.push(case(Matmul::new(), inputs, [None, None], wider, &[4, 4]));
    }
    let activations = [Activation::Relu, Activation::Gelu, Activation::GeluTanh, Activation::Silu];
    for activation in sample(element, 0, activations) {
        cases.push(linear(Matmul::new().activation(activation), Array::random(own, &[6, 1], 3)));
    }
    if element == Element::F32 {
        cases.extend([
            experts(),
            linear(Matmul::new().beta(0.0), Array::list(own, &[9], &[f64::NAN])),
            plain(&[2, 1, 7, 5], &[3, 5, 4], &[2, 3, 7, 4]).shuffled(true),
            plain(&[2, 2, 32, 2], &[2, 1, 2, 32], &[2, 2, 32, 32]),
            plain(&[9, 40], &[40, 1], &[9, 1]).shuffled(true),
            // Several tiles along each axis, and what is left over, in each style.
            layer(Matmul::new().alpha(2.0), Array::random(own, &[9], 3), [13, 270]).transposing(1),
            plain(&[200, 3], &[3, 70], &[200, 70]),
            plain(&[6, 75], &[75, 21], &[6, 21]).transposing(1),
            plain(&[1, 75], &[75, 21], &[1, 21]).transposing(1),
            plain(&[1, 19], &[19, 70], &[1, 70]),
            plain(&[3, 11], &[11, 300], &[3, 300]),
            plain(&[300, 11], &[11, 2], &[300, 2]).transposing(0),
            plain(&[13, 0], &[0, 9], &[13, 9]),
            plain(&[5, 1], &[1, 6], &[5, 6]).shuffled(true),
            plain(&[5, 0], &[0, 6], &[5, 6]),
            plain(&[2, DEEP], &[DEEP, 1], &[2, 1]),
        ]);
    }
    cases
}
