//! Matmul by the simulated cuBLAS. The kit tries its orders, strides and types.

use half::{bf16, f16};
use polydev::ops::{Activation, Matmul, Operand, Operators, Runner, Scalar};
use polydev::{Context, Error, SyncedMemory};
use polydev_cuda_sim::{Simulator, count, set};

use crate::rig::{calls_to, fail, live_objects, logged, open};

/// The sum of `depth` products of `value` with itself, and who ran it.
fn dot<T: Scalar>(
    ops: &Operators,
    matmul: Matmul,
    value: T,
    depth: usize,
) -> polydev::Result<(T, Runner)> {
    let x = SyncedMemory::from_slice(ops.context(), &vec![value; depth])?;
    let mut y = SyncedMemory::<T>::new(ops.context(), 1)?;
    let (inputs, output) = (
        [Operand::new(&x, [1, depth])?, Operand::new(&x, [depth, 1])?],
        Operand::new(&mut y, [1, 1])?,
    );
    ops.run(matmul, inputs, [output])?;
    let runner = ops.runner(matmul, inputs.map(|it| it.layout()), [output.layout()])?;
    Ok((y.to_vec()?[0], runner))
}

fn cublas() -> Runner {
    Runner::Vendor("cuBLAS".into())
}

#[test]
fn no_precision_is_given_up_unless_that_is_asked_for() {
    Simulator::new().run(|| {
        let (ops, fine) = (Operators::new(&open(0)), 1.0 + 2f32.powi(-12));
        assert_eq!(dot(&ops, Matmul::new(), fine, 1).unwrap(), (fine * fine, cublas()));
        assert_eq!(dot(&ops, Matmul::new().allow_tf32(true), fine, 1).unwrap(), (1.0, cublas()));
        assert_eq!(
            dot(&ops, Matmul::new(), f16::ONE, 3000).unwrap(),
            (f16::from_f32(3000.0), cublas())
        );
    });
}

#[test]
fn a_product_runs_on_its_own_stream_with_a_workspace_from_the_pool() {
    Simulator::new().run(|| {
        let context: Context = open(0);
        let (ops, stream) = (Operators::new(&context), context.stream().unwrap());
        dot(&ops, Matmul::new(), 1.0f32, 1).unwrap();
        let default = logged(|| drop(dot(&ops, Matmul::new(), 1.0f32, 1)));
        // With the default stream held, only work on another can finish.
        set("HOLD", calls_to(&default, "cublasSetStream")[0].split(['=', ')']).nth(1).unwrap());
        let log =
            logged(|| assert_eq!(dot(&ops.on(&stream), Matmul::new(), 3.0f32, 2).unwrap().0, 18.0));
        set("HOLD", "none");
        assert_ne!(calls_to(&log, "cublasSetStream"), calls_to(&default, "cublasSetStream"));
        assert_eq!(calls_to(&log, "cublasSetWorkspace"), ["cublasSetWorkspace(bytes=4194304) = 0"]);
        assert!(context.stats().peak_live_bytes > 4 << 20 && context.stats().live_bytes == 0);
        drop((ops, stream, context));
        assert_eq!((live_objects(), count("contexts")), (0, 0));
    });
}

#[test]
fn an_activation_follows_cublas_on_the_device() {
    Simulator::new().run(|| {
        let ops = Operators::new(&open(0));
        let negated = Matmul::new().alpha(-1.0).activation(Activation::Relu);
        assert_eq!(dot(&ops, negated, f16::ONE, 5).unwrap(), (f16::ZERO, cublas()));
        let stats = ops.context().stats();
        assert_eq!((stats.vendor_launches, stats.launches, stats.fallback_launches), (1, 2, 0));
    });
}

#[test]
fn without_cublas_the_portable_kernel_runs() {
    Simulator::new().without("cublas").run(|| {
        assert_eq!(
            dot(&Operators::new(&open(0)), Matmul::new(), 2.0f32, 3).unwrap(),
            (12.0, Runner::Portable)
        );
    });
}

#[test]
fn a_card_before_ampere_gets_the_portable_kernel_for_bf16() {
    Simulator::new().set("ARCHITECTURE", 75).run(|| {
        let ops = Operators::new(&open(0));
        assert_eq!(dot(&ops, Matmul::new(), bf16::ONE, 1).unwrap(), (bf16::ONE, Runner::Portable));
    });
}

#[test]
fn a_handle_that_cannot_be_made_declines_and_a_failed_product_is_an_error() {
    Simulator::new().run(|| {
        fail("cublasCreate", 1, 3);
        assert_eq!(
            dot(&Operators::new(&open(0)), Matmul::new(), 2.0f32, 1).unwrap(),
            (4.0, Runner::Portable)
        );
        let ops = Operators::new(&open(1));
        fail("cublasGemm", 1, 13);
        assert!(matches!(dot(&ops, Matmul::new(), 2.0f32, 1), Err(Error::Driver { .. })));
        assert_eq!(dot(&ops, Matmul::new(), 2.0f32, 1).unwrap(), (4.0, cublas()));
    });
}
