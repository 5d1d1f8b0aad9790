//! What grows with use has a bound, or goes with its owner.

use polydev::{Context, Kernel, Options, SyncedMemory};
use polydev_conformance::Faults;
use polydev_mock::Mock;

use crate::rigs::Rig;

fn setting(value: usize) -> Kernel {
    Kernel::new("set").wgsl(format!(
        "@group(0) @binding(0) var<storage, read_write> x: u32;
         @compute @workgroup_size(1) fn main() {{ x = {value}u; }}"
    ))
}

fn run(context: &Context, kernel: &Kernel, x: &mut SyncedMemory<u32>) {
    context.launch(kernel).read_write(x).run(1).unwrap();
}

#[test]
fn programs_go_with_their_kernels_but_for_the_latest() {
    let Some(rig) = Rig::backend("wgpu") else { return };
    let faults = Faults::new();
    let context = rig.open(&faults);
    let (kept, mut x) = (setting(1000), SyncedMemory::new(&context, 1).unwrap());
    run(&context, &kept, &mut x);
    context.synchronize().unwrap();
    let before = faults.live_handles();
    (0..100).for_each(|value| run(&context, &setting(value), &mut x));
    assert_eq!(x.to_vec().unwrap(), [99]);
    context.synchronize().unwrap();
    assert_eq!(faults.live_handles() - before, 65);

    run(&context, &setting(98), &mut x);
    context.synchronize().unwrap();
    assert_eq!(faults.live_handles() - before, 65, "it was compiled again");
    context.trim().unwrap();
    assert_eq!(faults.live_handles(), before);
    run(&context, &kept, &mut x);
    assert_eq!(x.to_vec().unwrap(), [1000]);
}

#[test]
fn the_host_never_runs_far_ahead_of_the_device() {
    let (mock, kernel) = (Mock::discrete(), Kernel::new("nothing").host(|_| Ok(())));
    let context = mock.open(&Options::default());
    let mut most = 0;
    for _ in 0..40_000 {
        context.launch(&kernel).run(1).unwrap();
        most = most.max(mock.pending());
    }
    assert!((1024..=17 * 1024).contains(&most), "{most} launches were unfinished");
}

#[test]
fn records_that_name_kernels_are_bounded_and_lose_no_count() {
    let mut options = Options::default();
    (options.force_fallback, options.autocompare) = (vec!["slow*".into()], vec!["*".into()]);
    let context = Mock::discrete().open(&options);
    for name in (0..1100).flat_map(|index| [format!("slow{index}"), format!("fast{index}")]) {
        context.launch(&Kernel::new(name).host(|_| Ok(()))).run(1).unwrap();
    }
    let degradations = context.degradations();
    assert_eq!((degradations.len(), context.comparisons().len()), (257, 1024));
    assert_eq!(degradations.iter().map(|it| it.count).sum::<u64>(), 1100);
}
