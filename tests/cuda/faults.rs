//! A driver that fails: once, for good, or by never answering.

use std::ptr::{NonNull, null_mut};
use std::time::Duration;

use polydev::{Context, Error, Result, SyncedMemory};
use polydev_cuda_sim::{Simulator, count, set};

use crate::raw::{self, OwnContext};
use crate::rig::{self, STICKY, fail, live_objects, logged, on_device, open, open_with, ramp};

const LEN: usize = 100;
const OUT_OF_MEMORY: u32 = 2;
const UNKNOWN: u32 = 999;

/// Tries a step twice, which is enough to get past one passing fault.
fn retried<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    step().or_else(|_| step())
}

/// Uses every kind of driver object. Each step can be repeated. Wrong data is a panic.
fn workload(context: &Context, peer: &Context) -> Result<()> {
    let (add, stream) = (rig::add(), retried(|| context.stream())?);
    let mut x = retried(|| SyncedMemory::<u32>::pinned(context, LEN))?;
    retried(|| x.copy_from_slice(&ramp(LEN, 0)))?;
    retried(|| x.prefetch(&stream))?;

    let mut sum = SyncedMemory::<u32>::new(context, LEN)?;
    let start = retried(|| stream.record_timed())?;
    retried(|| context.launch(&add).on(&stream).read(&x).write(&mut sum).scalar(5u32).run(LEN))?;
    let end = retried(|| stream.record_timed())?;
    retried(|| sum.slice_mut(..10)?.fill(1))?;
    let expected = [vec![1; 10], ramp(LEN - 10, 15)].concat();

    let mut registered = SyncedMemory::<u32>::new(context, LEN)?;
    // SAFETY: the elements are never freed, since a failed call may leave them registered.
    unsafe { registered.borrow_host(NonNull::from(vec![0u32; LEN].leak()).cast(), ()) }?;
    retried(|| registered.pin())?;
    retried(|| registered.copy_from(&sum))?;
    assert_eq!(*retried(|| registered.host())?, *expected);

    let mut far = SyncedMemory::<u32>::new(peer, LEN)?;
    retried(|| far.copy_from(&sum))?;
    assert_eq!(retried(|| far.to_vec())?, expected);

    let mut pageable = SyncedMemory::from_vec(context, ramp(LEN, 7))?;
    retried(|| pageable.device_mut().map(drop))?;
    assert_eq!(*retried(|| pageable.host())?, *ramp(LEN, 7));
    retried(|| end.elapsed_since(&start))?;
    retried(|| context.trim())
}

/// Runs `attempt` with the first, the second and so on of its calls failing, until none does.
fn each_call_in_turn(attempt: impl Fn(u64) + Sync) {
    for nth in 1.. {
        // A new thread has a clean context stack, even after a pop has failed.
        std::thread::scope(|scope| _ = scope.spawn(|| attempt(nth)));
        if count("calls_until_failure") > 0 {
            return assert!(nth > 100, "the workload made only {nth} calls");
        }
    }
}

#[test]
fn after_any_one_call_fails_a_retry_works_and_nothing_leaks() {
    for code in [OUT_OF_MEMORY, UNKNOWN] {
        Simulator::new().run(|| {
            let _primaries = [0, 1].map(raw::retain_primary);
            each_call_in_turn(|nth| {
                let before = live_objects();
                let log = logged(|| {
                    fail("", nth, code);
                    let open = |spec| retried(|| polydev::open(spec)).unwrap();
                    workload(&open("cuda:0"), &open("cuda:1"))
                        .unwrap_or_else(|error| panic!("call {nth}: {error}"));
                });
                // An object that the driver refuses to free, or to make current for that, must leak.
                let failed = log.get(nth as usize - 1).map_or("", String::as_str);
                let frees = ["Free", "Destroy", "Unregister", "Unload", "Push"];
                let excused = frees.iter().any(|word| failed.contains(word));
                assert!(live_objects() <= before + u64::from(excused), "call {nth}: {failed}");
            });
        });
    }
}

#[test]
fn losing_the_device_at_any_call_is_an_error_and_never_wrong_data() {
    Simulator::new().run(|| {
        each_call_in_turn(|nth| {
            let own = [0, 1].map(OwnContext::new);
            let [context, peer] = own.each_ref().map(|own| own.adopt(null_mut()).unwrap());
            let kept = SyncedMemory::from_slice(&context, &[1u32, 2]).unwrap();
            fail("", nth, STICKY);
            match workload(&context, &peer) {
                Ok(()) | Err(Error::DeviceLost { .. }) => {}
                Err(other) => panic!("call {nth}: {other}"),
            }
            assert_eq!(kept.to_vec().unwrap(), [1, 2]);
            drop((kept, context, peer));
            // The test's own calls, which destroy the contexts, must not be the ones to fail.
            set("FAIL_ONLY", "none");
        });
    });
}

/// Checks what is promised after `lose` has struck with a download pending.
fn assert_only_stale_data_is_lost(context: Context, lose: impl FnOnce()) -> String {
    let synced = SyncedMemory::from_slice(&context, &[1u32, 2]).unwrap();
    synced.device().unwrap();
    let stale = on_device(&context, &[3, 4]);
    stale.prefetch_host(&context.stream().unwrap()).unwrap();
    lose();

    let error = stale.host().unwrap_err();
    assert!(matches!(error, Error::DeviceLost { .. }), "{error}");
    assert!(matches!(stale.to_vec(), Err(Error::DeviceLost { .. })));
    assert!(matches!(synced.device(), Err(Error::DeviceLost { .. })));
    assert_eq!(*synced.host().unwrap(), [1, 2]);
    set("HOLD", "none");
    let mut rescued = SyncedMemory::new(&open(1), 2).unwrap();
    rescued.copy_from(&synced).unwrap();
    rescued.device_mut().unwrap();
    assert_eq!(rescued.to_vec().unwrap(), [1, 2]);
    error.to_string()
}

#[test]
fn a_fault_during_readback_loses_only_stale_data() {
    Simulator::new().run(|| {
        let error = assert_only_stale_data_is_lost(open(0), || fail("cuEventQuery", 1, STICKY));
        assert!(error.contains("CUDA_ERROR_ILLEGAL_ADDRESS"), "{error}");
    });
}

#[test]
fn a_hang_during_readback_ends_at_the_timeout_and_loses_only_stale_data() {
    Simulator::new().run(|| {
        let context = open_with(0, |options| options.timeout = Duration::from_millis(200));
        let error = assert_only_stale_data_is_lost(context, || set("HOLD", "all"));
        assert!(error.contains("timeout"), "{error}");
    });
}
