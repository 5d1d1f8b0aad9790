//! Map.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use polydev_ops::Opcode::{self, *};
use polydev_ops::{Element, Map, Value};

use super::array::Array;
use super::case::Case;
use super::number::{Number, is_signed};

const ARITHMETIC: [Opcode; 18] = [
    Add, Mul, Div, Pow, Max, Less, Sub, Rem, FloorDiv, FloorRem, Min, Equal, Neg, Abs, Sign, Relu,
    NotEqual, LessEqual,
];
const BITS: [Opcode; 6] = [Not, And, Or, Xor, Shl, Shr];
const FUNCTIONS: [Opcode; 36] = [
    Exp,
    Log,
    Tanh,
    Gelu,
    Silu,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Trunc,
    Rsqrt,
    Expm1,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Sigmoid,
    Softplus,
    SiluSlope,
    GeluSlope,
    GeluTanh,
    GeluTanhSlope,
    Atan2,
    Copysign,
    Exp,
    Log,
];

fn values(element: Element) -> Vec<Number> {
    if element.is_float() {
        let sizes =
            [0.0, 1e-8, 1e-3, 0.3, 0.5, 0.9, 1.0, 1.75, 2.0, 2.5, 3.0, 4.0, 7.25, 10.0, 21.0, 88.0];
        let huge = [100.0, 1000.5, 65520.0, 3e9, 1e19, 1e30, f64::INFINITY];
        let signed = sizes.into_iter().chain(huge).flat_map(|size| [size, -size]);
        return signed.chain([f64::NAN]).map(Number::from).collect();
    }
    let top = 1 << (8 * element.block_bytes() - 1);
    let sizes =
        [0, 1, 2, 3, 7, 10, 31, 32, 33, 64, top - 1, top, top / 3, 0x1_0000_0001, (1 << 53) + 1];
    sizes.into_iter().flat_map(|size| [size, -size]).map(Number::Whole).collect()
}

pub(super) fn cases(element: Element) -> Vec<Case> {
    let values = values(element);
    let [a, b] =
        [[values.len(), 1], [1, values.len()]].map(|shape| Array::list(element, &shape, &values));
    let shape = [values.len(); 2];
    let is_narrow = element.block_bytes() < 4;
    let arithmetic = &ARITHMETIC[..if is_narrow { 6 } else { 18 }];
    let special =
        if element.is_float() { &FUNCTIONS[..if is_narrow { 6 } else { 36 }] } else { &BITS };

    let mut cases = Vec::new();
    for opcodes in [arithmetic, special].concat().as_chunks::<6>().0 {
        let map = Map::of(element, |[a, b]| {
            opcodes.map(|it| if it.arity() == 1 { a.unary(it) } else { a.binary(it, b) })
        });
        cases.push(case(map, vec![a.clone(), b.clone()], &shape));
    }
    let plain: Vec<_> = Element::ALL.iter().copied().filter(|it| !it.is_quantised()).collect();
    for targets in [&plain[..7], &plain[6..]] {
        // A call with `f64` may need the host, so only that type's cases have it.
        let target =
            |index: usize| Some(targets[index]).filter(|it| *it != Element::F64).unwrap_or(element);
        let map = Map::of(element, |[x]| {
            std::array::from_fn::<Value, 7, _>(|index| x.cast(target(index)))
        });
        cases.push(case(map, vec![b.clone()], &b.shape));
    }

    let masked = Map::new(|map| {
        let (x, row) = (map.input(0, element), map.input(1, element));
        [map.position(-1).le(map.position(0) + 2).select(x + row, map.constant(1, element))]
    });
    let [x, row] = [&[5, 3, 37][..], &[37]].map(|shape| Array::random(element, shape, 1));
    cases.push(case(masked, vec![x, row], &[5, 3, 37]).in_place(0).shuffled(true));
    if element == Element::F32 {
        let x = Array::random(element, &[2, 3, 1, 2, 3, 2, 2, 3], 2);
        let doubled = || Map::of(element, |[x]| [x + x]);
        cases.push(case(doubled(), vec![x.clone()], &[2, 3, 2, 2, 3, 2, 2, 3]).shuffled(true));
        cases.push(case(doubled(), vec![Array::random(element, &[3], 5)], &[300, 3]));
        let across = Array::random(element, &[6, 300], 6);
        cases.push(case(doubled(), vec![across], &[6, 300]).transposing(0));
        cases.push(case(doubled(), vec![Array::random(element, &[], 3)], &[]));
        cases.push(case(
            doubled(),
            vec![Array::random(element, &[super::DEEP], 4)],
            &[super::DEEP],
        ));
    }
    cases
}

fn case(map: Map, inputs: Vec<Array>, shape: &[usize]) -> Case {
    let program = map.instructions();
    let stores = program.iter().enumerate().filter(|(_, it)| it.opcode == Output);
    let expected = stores.map(|(position, store)| {
        Array::from_fn(store.element, shape, |index| evaluate(&map, position, &inputs, index))
    });
    let expected = expected.collect();
    Case::of_map(map, inputs, expected)
}

fn evaluate(map: &Map, position: usize, inputs: &[Array], index: &[usize]) -> Number {
    let step = map.instructions()[position];
    let argument = |which: usize| evaluate(map, step.arguments[which] as usize, inputs, index);
    let result = match step.opcode {
        Input => inputs[step.integer as usize].at(index).exactly(),
        Output | Cast => argument(0),
        Constant if step.element.is_float() => Number::from(step.real).exactly(),
        Constant => Number::Whole(step.integer.into()),
        Position => {
            argument(0) + index[step.integer.rem_euclid(index.len() as i64) as usize].into()
        }
        Select => argument(if argument(0).real() != 0.0 { 1 } else { 2 }),
        opcode => match (argument(0), argument(opcode.arity() - 1)) {
            (Number::Whole(a), Number::Whole(b)) => {
                Number::Whole(whole(opcode, step.element, a, b))
            }
            (a, b) => real(opcode, step.element, a.real(), b.real()),
        },
    };
    result.cast(step.element)
}

fn whole(opcode: Opcode, element: Element, a: i128, b: i128) -> i128 {
    let floor_rem = a
        .checked_rem(b)
        .map_or(0, |rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest });
    let count = u32::try_from(b).unwrap_or(127).min(127);
    match opcode {
        Neg => -a,
        Abs if is_signed(element) => a.abs(),
        Sign => a.signum(),
        Abs | Relu => a.max(0),
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div => a.checked_div(b).unwrap_or(0),
        Rem => a.checked_rem(b).unwrap_or(0),
        FloorDiv => (a - floor_rem).checked_div(b).unwrap_or(0),
        FloorRem => floor_rem,
        Pow if b < 0 && a.abs() != 1 => 0,
        Pow => (0..64).rev().fold(1i128, |power, bit| {
            power.wrapping_mul(power).wrapping_mul(if b.abs() >> bit & 1 == 1 { a } else { 1 })
        }),
        Min => a.min(b),
        Max => a.max(b),
        Equal => (a == b).into(),
        NotEqual => (a != b).into(),
        Less => (a < b).into(),
        LessEqual => (a <= b).into(),
        Not if element == Element::Bool => 1 - a,
        Not => !a,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count,
        _ => a >> count,
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub(super) fn real(opcode: Opcode, element: Element, x: f64, y: f64) -> Number {
    let exact = |value: f64| Number::from(value).exactly();
    let sum = |a: f64, b: f64| Number::from(a) + b.into();
    let nan_or = |value: f64| exact(if x.is_nan() || y.is_nan() { f64::NAN } else { value });
    let rounds_up = x % y != 0.0 && (x % y < 0.0) != (y < 0.0);
    let below = 0.5 * libm::erfc(-x * FRAC_1_SQRT_2);
    let inner = |x: f64| (8.0 / PI).sqrt() * (x + 0.044715 * x.powi(3));
    Number::from(match opcode {
        Neg => return exact(-x),
        Abs => return exact(x.abs()),
        Sign => return exact(f64::from(x > 0.0) - f64::from(x < 0.0)),
        Relu => return nan_or(x.max(0.0)),
        Add => return exact(x + y),
        Sub => return exact(x - y),
        Mul => return exact(x * y),
        Rem => return exact(x % y),
        FloorRem => return exact(x % y + if rounds_up { y } else { 0.0 }),
        Min => return nan_or(x.min(y)),
        Max => return nan_or(x.max(y)),
        Equal => return exact((x == y).into()),
        NotEqual => return exact((x != y).into()),
        Less => return exact((x < y).into()),
        LessEqual => return exact((x <= y).into()),
        Floor => return exact(x.floor()),
        Ceil => return exact(x.ceil()),
        Round => return exact(x.round_ties_even()),
        Trunc => return exact(x.trunc()),
        Copysign => return exact(x.copysign(y)),
        Pow => {
            let power = x.powf(y);
            let fits = Number::from(power).cast(element).real() == power && power.abs() < 1e15;
            let is_exact = fits && x.fract() == 0.0 && y.fract() == 0.0 && y >= 0.0;
            return Number::Real {
                value: power,
                size: if is_exact { 0.0 } else { 2.0 * power.abs() },
            };
        }
        // A device may flush the sigmoid to zero, although the product would be a normal number.
        Silu | SiluSlope if (sigmoid(x) as f32).is_subnormal() && element != Element::F64 => {
            return Number::Real { value: 0.0, size: 1e-30 * x.abs() };
        }
        SiluSlope => return sum(sigmoid(x), x * sigmoid(x) * sigmoid(-x)),
        GeluSlope => return sum(below, x * (-0.5 * x * x).exp() / (2.0 * PI).sqrt()),
        GeluTanhSlope => {
            let x = x.clamp(-100.0, 100.0);
            let (share, slope) =
                (sigmoid(inner(x)), (8.0 / PI).sqrt() * (1.0 + 3.0 * 0.044715 * x * x));
            return sum(2.0 * share, x * slope * share * sigmoid(-inner(x)) - share);
        }
        Div => x / y,
        FloorDiv if y == 0.0 => x / y,
        FloorDiv => ((x - x % y) / y).round() - f64::from(rounds_up),
        Sqrt => x.sqrt(),
        Rsqrt => x.sqrt().recip(),
        Exp => x.exp(),
        Expm1 => x.exp_m1(),
        Log => x.ln(),
        Log1p => x.ln_1p(),
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Atan2 => x.atan2(y),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Tanh => x.tanh(),
        Asinh => libm::asinh(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Sigmoid => sigmoid(x),
        Softplus if x > 50.0 => x,
        Softplus => x.exp().ln_1p(),
        Silu => x * sigmoid(x),
        Gelu => x * below,
        _ => x * sigmoid(inner(x)),
    })
}
