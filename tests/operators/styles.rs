//! Each style of kernel, forced on the backends whose own is another. `kit` tests those.

use polydev::OperatorChoice;
use polydev::ops::{Element, Operators, Style, Traits};
use polydev_test_support::{BACKENDS, open};

use crate::rig::{check, is_full};

/// The operators whose WGSL depends on the style. The others differ only in the size of a task.
const VARIED: &[&str] = &[
    "reduce",
    "sort",
    "matmul",
    "conv*",
    "pool",
    "resample",
    "soft*",
    "norm*",
    "attention",
    "scatter",
];

/// Drivers are slow to compile, so each test on one draws a third of the operators, seeded by its name.
/// The style that real GPUs get is always tested whole.
fn force(test: &str, backend: &str, style: Style, adjust: fn(&mut Traits)) {
    let mut operators = VARIED.to_vec();
    if backend != "host" && style != Style::Gpu && !is_full() {
        fastrand::Rng::with_seed(test.bytes().map(u64::from).sum()).shuffle(&mut operators);
        operators.truncate(VARIED.len() / 3);
    }
    check(backend, &operators, |kit| {
        kit.operator_choice(OperatorChoice::Portable).variant(&[Element::F32], adjust)
    });
}

#[test]
fn hardware_gets_a_gpus_style_and_each_cpu_driver_its_own() {
    let styles = [Style::Lanes, Style::Cpu, Style::Lanes, Style::Gpu];
    for (backend, style) in BACKENDS.into_iter().zip(styles) {
        let Some(ctx) = open(backend, &[]) else { continue };
        let expected = if ctx.info().kind < polydev::DeviceKind::Host { Style::Gpu } else { style };
        Operators::new(&ctx)
            .adjust_traits(|traits| assert_eq!(traits.style, expected, "{backend}"));
    }
}

macro_rules! forced {
    ($($name:ident: $style:ident on $backend:literal,)*) => {$(
        #[test]
        fn $name() {
            force(stringify!($name), $backend, Style::$style, |traits| traits.style = Style::$style);
        }
    )*};
}

forced! {
    gpu_on_opencl: Gpu on "opencl",
    gpu_on_the_host: Gpu on "host",
    gpu_on_wgpu: Gpu on "wgpu",
    cpu_on_cuda: Cpu on "cuda",
    cpu_on_the_host: Cpu on "host",
    cpu_on_wgpu: Cpu on "wgpu",
    lanes_on_cuda: Lanes on "cuda",
    lanes_on_opencl: Lanes on "opencl",
}
