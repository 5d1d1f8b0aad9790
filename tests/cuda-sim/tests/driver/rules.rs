//! Laziness, poison, faults and misuse.

use std::os::unix::process::ExitStatusExt;
use std::ptr::null_mut;

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::*;
use polydev_cuda_sim::{Simulator, count, set};

use crate::{allocate, enter, read};

const POISON: u32 = 0xA5A5_A5A5;
const NON_BLOCKING: u32 = 1;

fn stream(flags: u32) -> CUstream {
    let mut stream = null_mut();
    unsafe { cuStreamCreate(&mut stream, flags) }.result().unwrap();
    stream
}

fn record(stream: CUstream) -> CUevent {
    let mut event = null_mut();
    unsafe { cuEventCreate(&mut event, 0) }.result().unwrap();
    unsafe { cuEventRecord(event, stream) }.result().unwrap();
    event
}

fn fill(address: CUdeviceptr, value: u32, stream: CUstream) {
    unsafe { cuMemsetD32Async(address, value, 1, stream) }.result().unwrap();
}

fn pinned(bytes: usize) -> *mut std::ffi::c_void {
    let mut host = null_mut();
    unsafe { cuMemHostAlloc(&mut host, bytes, 0) }.result().unwrap();
    host
}

fn poll(event: CUevent) -> CUresult {
    let mut answers = (0..100).map(|_| unsafe { cuEventQuery(event) });
    answers.find(|&answer| answer != CUDA_ERROR_NOT_READY).unwrap_or(CUDA_ERROR_NOT_READY)
}

#[test]
fn the_cpu_faults_on_a_device_address() {
    let output = Simulator::new().child().output(|| {
        enter(0);
        unsafe { (allocate(4) as *const u32).read_volatile() };
    });
    assert_eq!(output.unwrap().status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn work_runs_only_when_and_as_far_as_it_is_waited_for() {
    Simulator::new().run(|| {
        enter(0);
        let (memory, stream) = (allocate(4), stream(NON_BLOCKING));
        fill(memory, 1, stream);
        let first = record(stream);
        fill(memory, 2, stream);
        assert_eq!(unsafe { cuEventQuery(first) }, CUDA_ERROR_NOT_READY);
        assert_eq!(read(memory), [POISON]);
        assert_eq!(poll(first), CUDA_SUCCESS);
        assert_eq!(read(memory), [1]);
    });
}

#[test]
fn a_held_stream_holds_those_that_wait_for_it() {
    Simulator::new().run(|| {
        enter(0);
        let [held, waiting, free] = [NON_BLOCKING; 3].map(stream);
        set("HOLD", held.addr());
        unsafe { cuStreamWaitEvent(waiting, record(held), 0) }.result().unwrap();
        let (behind, apart) = (record(waiting), record(free));
        assert_eq!((poll(behind), poll(apart)), (CUDA_ERROR_NOT_READY, CUDA_SUCCESS));
        set("HOLD", "none");
        assert_eq!(poll(behind), CUDA_SUCCESS);
    });
}

#[test]
fn the_legacy_stream_waits_for_blocking_streams_only() {
    Simulator::new().run(|| {
        enter(0);
        let memory = allocate(8);
        fill(memory, 1, stream(0));
        fill(memory + 4, 2, stream(NON_BLOCKING));
        assert_eq!(read(memory), [1, POISON]);
    });
}

#[test]
fn a_sticky_fault_ends_its_context_and_no_other() {
    Simulator::new().run(|| unsafe {
        enter(0);
        set("FAIL_CALL", 2);
        let attempt = || cuMemAlloc_v2(&mut 0, 4);
        assert_eq!(
            [(); 3].map(|()| attempt()),
            [CUDA_SUCCESS, CUDA_ERROR_OUT_OF_MEMORY, CUDA_SUCCESS]
        );
        set("FAIL_ERROR", CUDA_ERROR_ILLEGAL_ADDRESS as u32);
        set("FAIL_CALL", 1);
        assert_eq!([(); 2].map(|()| attempt()), [CUDA_ERROR_ILLEGAL_ADDRESS; 2]);
        enter(1);
        assert_eq!(attempt(), CUDA_SUCCESS);
    });
}

#[test]
fn each_broken_rule_counts_as_misuse() {
    Simulator::new().set("ABORT_ON_MISUSE", 0).run_noisily(|| unsafe {
        let other = enter(1);
        let (foreign, foreign_stream) = (allocate(8), stream(0));
        enter(0);
        let (freed, memory, host, stream) = (allocate(8), allocate(8), pinned(8), stream(0));
        cuMemFree_v2(freed).result().unwrap();
        let mut registered = [0u8; 16];
        let registered = registered.as_mut_ptr().cast();
        cuMemHostRegister_v2(registered, 8, 0).result().unwrap();
        cuMemcpyHtoDAsync_v2(memory, host, 8, stream).result().unwrap();
        cuMemcpyDtoHAsync_v2(registered, memory, 8, stream).result().unwrap();

        let refusals = [
            cuMemFree_v2(freed),
            cuMemFree_v2(foreign),
            cuMemFree_v2(memory),
            cuMemFreeHost(host),
            cuMemHostUnregister(registered),
            cuMemFree_v2(pinned(8) as u64),
            cuMemsetD8Async(freed, 0, 1, stream),
            cuMemsetD8Async(memory + 1, 0, 8, stream),
            cuMemsetD32Async(memory + 1, 0, 1, stream),
            cuMemsetD8Async(memory, 0, 1, foreign_stream),
            cuMemcpyDtoDAsync_v2(memory, memory + 1, 4, stream),
            cuMemcpyHtoDAsync_v2(memory, registered.byte_add(4), 8, stream),
            cuCtxDestroy_v2(other),
            {
                cuCtxSetCurrent(null_mut());
                cuMemAlloc_v2(&mut 0, 8)
            },
        ];
        assert!(!refusals.contains(&CUDA_SUCCESS), "{refusals:?}");
        assert_eq!(count("misuses"), refusals.len() as u64);
    });
}

#[test]
fn misuse_ends_the_process_by_default() {
    let output = Simulator::new().child().output(|| {
        enter(0);
        unsafe { cuMemFree_v2(allocate(8) + 4) };
    });
    assert_eq!(output.unwrap().status.signal(), Some(libc::SIGABRT));
}

#[test]
fn a_call_after_fork_ends_the_child() {
    Simulator::new().run_noisily(|| unsafe {
        enter(0);
        let mut status = 0;
        match libc::fork() {
            0 => libc::_exit(cuCtxSynchronize() as i32),
            child => libc::waitpid(child, &mut status, 0),
        };
        assert_eq!(libc::WTERMSIG(status), libc::SIGABRT);
    });
}

trait Noisy {
    /// Like `run`, for a body that makes the simulator complain.
    fn run_noisily(self, body: impl FnOnce());
}

impl Noisy for Simulator {
    fn run_noisily(self, body: impl FnOnce()) {
        let output = self.child().output(body).unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && errors.contains("cuda-sim: misuse"), "{errors}");
    }
}

#[test]
fn all_three_names_give_one_simulator_while_other_tests_start() {
    Simulator::new().run(|| {
        let load = |name: &std::ffi::CStr| unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) };
        let driver = load(c"libcuda.so");
        assert!(!driver.is_null());
        drop(Simulator::new().child());
        assert_eq!([c"libnvrtc.so", c"libcublas.so"].map(load), [driver; 2]);
    });
}
