//! What the tests share.

use polydev::ops::{Element, Map, Operand, Operators, Runner, Scalar};
use polydev::{CacheDir, Config, Context, Result, Selection, SyncedMemory};
use polydev_conformance::{Kit, Report};

/// Whether to run every case of a slow test, and not a seeded sample.
pub(crate) fn is_full() -> bool {
    std::env::var_os("POLYDEV_TEST_FULL").is_some_and(|it| !it.is_empty())
}

/// `None` if the backend is skipped.
pub(crate) fn select(backend: &str) -> Option<Selection> {
    polydev_test_support::open(backend, &[])?;
    Some(Config::default().with_device(backend).select().unwrap())
}

pub(crate) fn host(settings: &[(&str, &str)]) -> Context {
    polydev_test_support::open("host", settings).unwrap_or_else(|| polydev::open("host").unwrap())
}

pub(crate) fn memory<T: Scalar>(
    ctx: &Context,
    values: impl IntoIterator<Item = T>,
) -> SyncedMemory<T> {
    SyncedMemory::from_slice(ctx, &Vec::from_iter(values)).unwrap()
}

/// 0, 1, 2 and so on.
pub(crate) fn ramp(ctx: &Context, len: usize) -> SyncedMemory<f32> {
    memory(ctx, (0..len).map(|it| it as f32))
}

/// The output of this shape that `call` writes.
pub(crate) fn output<T: Scalar>(
    ctx: &Context,
    shape: &[usize],
    call: impl FnOnce(Operand<'_>) -> Result<()>,
) -> Vec<T> {
    let mut y = SyncedMemory::new(ctx, shape.iter().product()).unwrap();
    call(Operand::new(&mut y, shape).unwrap()).unwrap();
    y.to_vec().unwrap()
}

/// The elements of a view, in its own order.
pub(crate) fn read(ops: &Operators, view: Operand<'_>) -> Vec<f32> {
    output(ops.context(), view.shape(), |y| ops.run(&Map::of(Element::F32, |[x]| [x]), [view], [y]))
}

/// Runs the conformance kit with these operators, none of which may fall back. The exception is
/// SwiftShader, which lacks `f64` and has very few bindings.
pub(crate) fn check(
    backend: &str,
    patterns: &[&str],
    adjust: impl FnOnce(Kit) -> Kit,
) -> Option<Report> {
    let selection = select(backend)?;
    let is_swiftshader = selection.context.info().name.contains("SwiftShader");
    let is_excused =
        |why: &str| is_swiftshader && (why.contains("`f64`") || why.contains("more operands"));
    let kit = Kit::new(move || selection.open_raw()).cache_dir(CacheDir::Off);
    let report = adjust(kit.operators(patterns.iter().copied())).run();
    report.assert_passed();
    assert!(runners(&report).count() > 0);
    assert!(
        !runners(&report).any(|it| matches!(it, Runner::Host(why) if !is_excused(why))),
        "{report}"
    );
    Some(report)
}

pub(crate) fn runners(report: &Report) -> impl Iterator<Item = &Runner> {
    report.checks.iter().flat_map(|outcome| &outcome.ran_by)
}
