//! The workload, replayed with each of its driver calls failing in turn.

use std::time::{Duration, Instant};

use polydev::{Capability, Context, Error, Options, Result, SyncedMemory};
use polydev_conformance::{Fault, Faults};
use polydev_mock::Mock;

use crate::rigs::{self, Rig};
use crate::workload::{Driver, Workload};

const STEPS: u64 = 50;
const LATE: Fault = Fault::Late(Duration::from_millis(1));
const SURVIVABLE: [Fault; 4] = [Fault::Passing, Fault::OutOfMemory, Fault::FailedPinning, LATE];

/// One run of a workload, of which one call is to fail.
#[derive(Clone, Copy, Debug)]
struct Trial {
    seed: u64,
    fault: Fault,
    spared: u64,
    /// Every later call fails too, until the workload has had an error.
    lasts: bool,
}

impl Trial {
    /// Returns whether the run got as far as the call that was to fail. That may be in closing.
    fn run(self, rig: &Rig) -> bool {
        let faults = Faults::new();
        self.run_on(&[(); 2].map(|()| rig.open_with_driver(&faults)), &faults);
        // Memory whose wait keeps failing is leaked on purpose.
        if SURVIVABLE.contains(&self.fault) && !(self.lasts && self.fault == Fault::Passing) {
            assert_eq!(faults.live_handles(), 0, "something leaked");
        }
        faults.strikes() > 0
    }

    fn run_on(self, contexts: &[(Context, Driver)], faults: &Faults) {
        println!("{self:?}");
        let mut workload = Workload::new(contexts, 5);
        let inject = if self.lasts { Faults::inject_from } else { Faults::inject_at };
        inject(faults, self.spared, self.fault);
        if self.work(&mut workload, faults).is_err() {
            let rescuer = Mock::discrete().without(Capability::ALL).open(&Options::default());
            workload.tensors.iter_mut().for_each(|tensor| tensor.verify_after_loss(&rescuer));
        }
        drop(workload);
        assert!(contexts.iter().all(|(context, _)| context.stats().live_bytes == 0));
    }

    fn work(self, workload: &mut Workload<'_>, faults: &Faults) -> Result<()> {
        self.attempt(workload, faults, Workload::open_streams)?;
        for step in 0..STEPS {
            self.attempt(workload, faults, |workload| workload.step(self.seed << 32 | step))?;
        }
        self.attempt(workload, faults, Workload::verify)
    }

    /// Checks the type of any error, and retries. Fails only if the device is lost.
    fn attempt<'a>(
        self,
        workload: &mut Workload<'a>,
        faults: &Faults,
        step: impl Fn(&mut Workload<'a>) -> Result<()>,
    ) -> Result<()> {
        match (step(workload), self.fault) {
            (Ok(()), _) => return Ok(()),
            (Err(lost @ Error::DeviceLost { .. }), Fault::Lost | Fault::Hang) => return Err(lost),
            (Err(Error::Driver { .. }), Fault::Passing) => {}
            (Err(Error::OutOfMemory { .. }), Fault::OutOfMemory) => {}
            (Err(error), _) => panic!("the wrong error: {error:?}"),
        }
        faults.clear();
        // Looking changes where the data is, so it is done before only every other retry.
        if self.spared.is_multiple_of(2) {
            workload.verify().expect("nothing is lost");
        }
        step(workload).expect("a retry works");
        Ok(())
    }
}

fn trials(seed: u64, fault: Fault) -> impl Iterator<Item = Trial> {
    (0..).map(move |spared| Trial { seed, fault, spared, lasts: false })
}

/// `POLYDEV_TEST_SEEDS` makes a longer search.
pub(crate) fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("POLYDEV_TEST_SEEDS").map_or(1, |count| count.parse().unwrap())
}

/// Fails every `stride`th call in turn, each time on fresh contexts.
fn sweep_mocks(fault: Fault, stride: usize, lasts: bool) {
    let rigs = rigs::mocks().into_iter().chain([rigs::discrete().spilling(9 << 10)]);
    let mut struck = 0;
    for (index, rig) in (0..).zip(rigs) {
        println!("on {}", rig.name);
        for seed in seeds() {
            let trials = trials(16 * seed + index, fault).step_by(stride);
            struck += trials.take_while(|&trial| Trial { lasts, ..trial }.run(&rig)).count();
        }
    }
    println!("{struck} calls failed");
    assert!(struck > 10, "only {struck} calls failed");
}

#[test]
fn a_retry_works_after_any_call_fails() {
    sweep_mocks(Fault::Passing, 1, false);
}

#[test]
fn a_retry_works_after_any_call_runs_out_of_memory() {
    sweep_mocks(Fault::OutOfMemory, 1, false);
}

#[test]
fn a_retry_works_after_memory_has_stayed_out() {
    sweep_mocks(Fault::OutOfMemory, 1, true);
}

#[test]
fn a_retry_works_after_calls_have_kept_failing() {
    sweep_mocks(Fault::Passing, 2, true);
}

#[test]
fn failed_pinning_is_never_an_error() {
    sweep_mocks(Fault::FailedPinning, 1, false);
}

#[test]
fn late_completion_changes_nothing() {
    sweep_mocks(LATE, 3, false);
}

#[test]
fn host_data_survives_a_loss_at_any_call() {
    sweep_mocks(Fault::Lost, 1, false);
}

#[test]
fn host_data_survives_a_hang_at_any_call() {
    sweep_mocks(Fault::Hang, 1, false);
}

#[test]
fn tracing_changes_nothing_about_a_fault() {
    let (folder, mut rig) = (tempfile::tempdir().unwrap(), rigs::discrete());
    rig.options.trace = Some(folder.path().join("trace.json"));
    for fault in [Fault::Passing, Fault::Lost] {
        assert!(trials(0, fault).step_by(7).take_while(|trial| trial.run(&rig)).count() > 10);
    }
}

/// A fresh context must compile the kernel again. So the faults that a context survives share two,
/// and the others strike only every eleventh call.
fn sweep_backend(name: &str) {
    let Some(rig) = Rig::backend(name) else { return };
    let faults = Faults::new();
    let contexts = [(); 2].map(|()| rig.open_with_driver(&faults));
    for fault in SURVIVABLE {
        for trial in trials(0, fault).step_by(if fault == LATE { 11 } else { 1 }) {
            let before = faults.strikes();
            trial.run_on(&contexts, &faults);
            faults.clear();
            contexts.iter().for_each(|(context, _)| context.trim().unwrap());
            if faults.strikes() == before {
                break;
            }
        }
    }
    assert!(
        faults.strikes() > 20 && contexts.iter().any(|(context, _)| context.stats().launches > 0)
    );
    drop(contexts);
    assert_eq!(faults.live_handles(), 0, "something leaked");
    for fault in [Fault::Lost, Fault::Hang] {
        assert!(trials(0, fault).step_by(11).take_while(|trial| trial.run(&rig)).count() > 2);
    }
}

#[test]
fn every_fault_is_contained_on_the_host() {
    sweep_backend("host");
}

#[test]
fn every_fault_is_contained_on_opencl() {
    sweep_backend("opencl");
}

#[test]
fn every_fault_is_contained_on_wgpu() {
    sweep_backend("wgpu");
}

#[test]
fn every_fault_is_contained_on_cuda() {
    sweep_backend("cuda");
}

#[test]
fn a_wait_ends_at_the_timeout_and_unfinished_memory_is_never_freed() {
    let (mock, mut options) = (Mock::discrete(), Options::default());
    options.timeout = Duration::from_millis(30);
    let context = mock.open(&options);
    let kept = SyncedMemory::from_slice(&context, &[1u8; 64]).unwrap();
    let mut stale = SyncedMemory::from_slice(&context, &[2u8; 64]).unwrap();
    mock.hold(true);
    kept.device().unwrap();
    stale.device_mut().unwrap();

    let began = Instant::now();
    let error = stale.host().unwrap_err();
    assert!(began.elapsed() >= options.timeout);
    assert!(matches!(error, Error::DeviceLost { .. }), "{error}");
    assert!(error.to_string().contains("raise `timeout`"), "{error}");

    mock.hold(false);
    assert!(matches!(stale.host(), Err(Error::DeviceLost { .. })), "a loss is final");
    assert_eq!(kept.to_vec().unwrap(), [1; 64]);
    // The mock panics if memory is freed under its queued work.
    drop((kept, stale, context));
    assert!(mock.pending() > 0 && mock.allocated_bytes() > 0);
}

#[test]
fn lateness_beyond_the_timeout_is_a_loss() {
    let (mut rig, faults) = (rigs::discrete(), Faults::new());
    rig.options.timeout = Duration::from_millis(20);
    let context = rig.open(&faults);
    faults.inject_at(0, Fault::Late(Duration::MAX));
    assert!(matches!(context.synchronize(), Err(Error::DeviceLost { .. })));
}

/// Leaves other bytes in the pool, where the next allocation will find them.
fn soil(context: &Context) {
    let mut former = SyncedMemory::<u8>::new(context, 256).unwrap();
    former.fill(0x77).unwrap();
    context.synchronize().unwrap();
}

#[test]
fn a_failed_first_write_never_reveals_a_former_owners_bytes() {
    for rig in rigs::mocks() {
        let faults = Faults::new();
        let context = rig.open(&faults);
        soil(&context);
        let mut memory = SyncedMemory::<u8>::new(&context, 256).unwrap();
        faults.inject_at(0, Fault::Passing);
        if context.capabilities().has(Capability::DeviceFill) {
            memory.fill(1).unwrap_err();
            let found = memory.to_vec().unwrap();
            assert!(found.iter().all(|&byte| byte <= 1), "{}: {found:?}", rig.name);
        }
    }
}

#[test]
fn memory_that_a_lost_device_only_read_is_still_zeros() {
    for rig in rigs::mocks() {
        let faults = Faults::new();
        let context = rig.open(&faults);
        let memory = SyncedMemory::<u8>::new(&context, 256).unwrap();
        memory.device().unwrap();
        faults.inject_at(0, Fault::Lost);
        assert_eq!(memory.to_vec().unwrap(), [0; 256], "{}", rig.name);
    }
}
