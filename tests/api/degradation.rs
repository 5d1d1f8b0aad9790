//! What is recorded, logged and refused when a capability is missing.

use polydev::{Capability, Context, Error, Result, SyncedMemory};
use polydev_test_support::{for_each_backend, warnings};

use crate::kernels::add;

fn pin_many(ctx: &Context) {
    for value in 0..100u32 {
        let mut x = SyncedMemory::pinned(ctx, 10).unwrap();
        x.copy_from_slice(&[value; 10]).unwrap();
        x.device_mut().unwrap();
        assert_eq!((x.is_pinned(), x.to_vec().unwrap()), (false, vec![value; 10]));
    }
}

#[test]
fn missing_pinned_memory_is_pageable_counted_and_logged_once() {
    for_each_backend(&[("disable", "pinned-memory")], |ctx| {
        let logged = warnings(|| pin_many(ctx));
        let [record] = &ctx.degradations()[..] else { panic!("{:?}", ctx.degradations()) };
        assert_eq!((record.capability, record.count, logged.len()), ("pinned-memory", 100, 1));
        assert!(logged[0].contains("disabled by config") && logged[0].contains("pageable"));
    });
}

#[test]
fn allow_records_without_a_warning() {
    for_each_backend(&[("disable", "pinned-memory"), ("on_unsupported", "allow")], |ctx| {
        assert_eq!(warnings(|| pin_many(ctx)), [""; 0]);
        assert_eq!(ctx.degradations()[0].count, 100);
    });
}

#[test]
fn memory_is_pinned_exactly_where_the_device_can() {
    for_each_backend(&[], |ctx| {
        let pinned = SyncedMemory::<u8>::pinned(ctx, 10).unwrap().is_pinned();
        assert_eq!(pinned, ctx.capabilities().has(Capability::PinnedMemory));
        assert_eq!(ctx.degradations().is_empty(), pinned);
    });
}

#[test]
fn nothing_is_recorded_or_denied_when_nobody_asked() {
    let all_but_kernels = Capability::ALL.iter().filter(|it| **it != Capability::Kernels);
    let disable = all_but_kernels.map(|it| it.name()).collect::<Vec<_>>().join(",");
    for_each_backend(&[("disable", &disable), ("on_unsupported", "deny")], |ctx| {
        let logged = warnings(|| {
            let mut x = SyncedMemory::<u32>::new(ctx, 99).unwrap();
            x.slice_mut(..9).unwrap().host_mut().unwrap().fill(1);
            ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(99).unwrap();
            assert_eq!(x.host().unwrap()[..10], [2, 2, 2, 2, 2, 2, 2, 2, 2, 1]);
        });
        assert_eq!((logged, ctx.degradations()), (vec![], vec![]));
    });
}

#[test]
fn a_slower_way_that_no_capability_would_mend_is_recorded_and_never_denied() {
    let all_but_kernels = Capability::ALL.iter().filter(|it| **it != Capability::Kernels);
    let disable = all_but_kernels.map(|it| it.name()).collect::<Vec<_>>().join(",");
    for_each_backend(&[("disable", &disable), ("on_unsupported", "deny")], |ctx| {
        let count = |name| {
            let all = ctx.degradations();
            all.iter().filter(|it| it.capability == name).map(|it| it.count).sum::<u64>()
        };
        let (kernel, limits, is_host) = (add(), &ctx.info().limits, ctx.info().backend == "host");
        let mut x = SyncedMemory::<u32>::new(ctx, 99).unwrap();
        for _ in 0..2 {
            let misaligned = x.slice_mut(1..).unwrap();
            ctx.launch(&kernel).read_write(misaligned).scalar(1u32).run(98).unwrap();
        }
        assert_eq!(count("binding-alignment"), if limits.binding_alignment > 4 { 2 } else { 0 });

        let mut y = SyncedMemory::<u32>::new(ctx, 1).unwrap();
        ctx.launch(&kernel).read_write(&mut y).read(x.slice(1..2).unwrap()).run(1).unwrap();
        assert_eq!((y.to_vec().unwrap()[0], count("uniform-on-device")), (2, u64::from(!is_host)));

        assert_eq!(count("copy-alignment"), 0);
        x.slice_mut(..1)
            .unwrap()
            .cast::<u8>()
            .unwrap()
            .slice_mut(1..2)
            .unwrap()
            .upload(&[1])
            .unwrap();
        assert_eq!(count("copy-alignment"), u64::from(limits.copy_alignment > 1));
    });
}

/// Asks for `capability`, and checks the result.
fn ask_for(capability: &str, ctx: &Context) -> Result<()> {
    let mut x = SyncedMemory::from_vec(ctx, vec![1u32; 8])?;
    let mut expected = [1; 8];
    match capability {
        "pinned-memory" => drop(SyncedMemory::<u8>::pinned(ctx, 1)?),
        "host-register" => assert!(!x.pin()?),
        "async-copy" => x.prefetch(&ctx.default_stream())?,
        "streams" => drop(ctx.stream()?),
        "timestamps" => drop(ctx.default_stream().record_timed()?),
        "device-fill" => {
            x.device()?;
            x.fill(2)?;
            expected = [2; 8];
        }
        "device-copy" => {
            let mut y = SyncedMemory::new(ctx, 8)?;
            x.device_mut()?;
            y.copy_from(&x)?;
            x = y;
        }
        _ => {
            let kernel = add().requires(capability.parse().unwrap());
            ctx.launch(&kernel).read_write(&mut x).scalar(2u32).run(8)?;
            expected = [3; 8];
        }
    }
    assert_eq!(x.to_vec()?, expected);
    Ok(())
}

#[test]
fn each_missing_capability_degrades_or_is_denied() {
    let asked = "pinned-memory host-register async-copy streams timestamps device-fill device-copy kernels f16 f64";
    for capability in asked.split(' ') {
        let disable = format!("{capability}, unified-memory");
        for_each_backend(&[("disable", &disable)], |ctx| {
            ask_for(capability, ctx).unwrap();
            let recorded: Vec<_> = ctx.degradations().iter().map(|it| it.capability).collect();
            assert_eq!(recorded, [capability]);
        });
        for_each_backend(&[("disable", &disable), ("on_unsupported", "deny")], |ctx| {
            let error = ask_for(capability, ctx).unwrap_err();
            assert!(
                matches!(&error, Error::Unsupported { what, .. } if what == capability),
                "{error}"
            );
        });
    }
}
