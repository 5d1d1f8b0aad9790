use std::thread;

use polydev_core::vendor::{Arg, DeviceErrorKind, Launch, Program};

use crate::rig::{Rig, region, skip};

const ADD: &str = "kernel void k(global uchar *x, uchar n) { x[get_global_id(0)] += n; }";

#[test]
fn each_launch_gets_its_own_arguments() {
    let Some(rig) = Rig::open() else { return };
    let (kernel, step) = (rig.kernel(ADD).unwrap(), rig.alignment());
    // More ranges than are cached, in allocations that may reuse each other's handles.
    for _ in 0..3 {
        let mut model = vec![0; 100 * step];
        let memory = rig.holding(&model);
        for (block, n) in (0..100).chain([99, 0, 0]).map(|block| (block, (block / 2) as u8 + 1)) {
            let part = region(&memory, block * step..block * step + 1);
            rig.run(&kernel, &[Arg::Write(part), Arg::Value(&[n])], 1).unwrap();
            model[block * step] += n;
        }
        assert_eq!(rig.read(&memory, 0..model.len()), model);
    }
}

#[test]
fn threads_that_share_a_kernel_keep_their_arguments() {
    let Some(rig) = Rig::open() else { return };
    if !rig.is_pocl() {
        return skip("needs PoCL; Oclgrind is not thread-safe");
    }
    let kernel = rig.kernel(ADD).unwrap();
    thread::scope(|scope| {
        for n in 1..=4u8 {
            let (rig, kernel) = (&rig, &kernel);
            scope.spawn(move || {
                let memory = rig.holding(&[0]);
                for _ in 0..1001 {
                    let args = [Arg::Write(region(&memory, 0..1)), Arg::Value(&[n])];
                    rig.run(kernel, &args, 1).unwrap();
                }
                assert_eq!(rig.read(&memory, 0..1), [(1001 * n as u32) as u8]);
            });
        }
    });
}

#[test]
fn structs_empty_buffers_and_aliases_are_passed() {
    let Some(rig) = Rig::open() else { return };
    let text = "typedef struct { uchar bytes[41]; } Big;
        kernel void k(global uchar *to, global const uchar *from, global int *none, Big big) {
            to[0] = from[1] + big.bytes[40] + (none == 0);
        }";
    let memory = rig.holding(&[0, 10, 0]);
    let (part, big) = (region(&memory, 0..2), std::array::from_fn::<_, 41, _>(|index| index as u8));
    let args = [Arg::Write(part), Arg::Read(part), Arg::Empty, Arg::Value(&big)];
    rig.run(&rig.kernel(text).unwrap(), &args, 1).unwrap();
    assert_eq!(rig.read(&memory, 0..1), [51]);
}

#[test]
fn arguments_that_do_not_fit_are_named() {
    let Some(rig) = Rig::open() else { return };
    let kernel = rig.kernel("kernel void k(global long *x, long n) { *x = n; }").unwrap();
    let memory = rig.holding(&[0; 8]);
    let (buffer, value) = (Arg::Write(region(&memory, 0..8)), Arg::Value(&[1; 8]));
    for (args, expected) in [
        (&[buffer][..], "takes 2 arguments, and was given 1"),
        (&[value, value], "(`long* x`) takes a buffer"),
        (&[buffer, buffer], "(`long n`) takes a value"),
        (&[buffer, Arg::Value(&[1; 4])], "takes 8 bytes, and was given 4"),
    ] {
        let error = rig.run(&kernel, args, 1).unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::InvalidArgument);
        assert!(error.message.contains(expected), "{error}");
    }
    rig.run(&kernel, &[buffer, value], 1).unwrap();
    assert_eq!(rig.read(&memory, 0..8), [1; 8]);

    for parameter in ["local int *x", "read_only image2d_t x", "sampler_t x"] {
        let kernel = rig.kernel(&format!("kernel void k({parameter}) {{}}")).unwrap();
        for arg in [buffer, value] {
            let error = rig.run(&kernel, &[arg], 1).unwrap_err();
            assert!(error.message.contains("nothing can be passed"), "{parameter}: {error}");
        }
    }
}

#[test]
fn a_required_workgroup_is_used_and_another_is_refused() {
    let Some(rig) = Rig::open() else { return };
    let text = "__attribute__((reqd_work_group_size(2, 1, 1)))
        kernel void k(global uchar *x) { x[get_global_id(0)] = get_local_id(0); }";
    let (kernel, memory) = (rig.kernel(text).unwrap(), rig.holding(&[9; 4]));
    let args = [Arg::Write(region(&memory, 0..4))];
    rig.run(&kernel, &args, 4).unwrap();
    assert_eq!(rig.read(&memory, 0..4), [0, 1, 0, 1]);
    let launch = Launch::new(Program::Compiled(&kernel), &args, [4, 1, 1], Some([4, 1, 1]));
    let error = unsafe { rig.launch(None, &launch) }.unwrap_err();
    assert!(error.message.contains("must be [2, 1, 1]"), "{error}");
}

#[test]
fn source_that_cannot_run_says_why() {
    let Some(rig) = Rig::open() else { return };
    let greedy = "kernel void k(global int *x) {
        local int a[1 << 24]; a[x[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); x[1] = a[x[2]];
    }";
    for (text, expected) in [
        ("kernel void k() { nonsense; }", "nonsense"),
        ("kernel void other() {}", "it has other"),
        ("", "no kernel `k`"),
        ("kernel void k() {}\0", "NUL"),
        (greedy, "67108864 bytes of local memory"),
    ] {
        let error = rig.kernel(text).unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::Compile, "{error}");
        assert!(error.message.contains(expected), "{error}");
    }
}
