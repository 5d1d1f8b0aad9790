//! polydev inside a device that the program made.

use std::sync::{Arc, mpsc};

use polydev::wgpu::wgpu::{self, BufferUsages};
use polydev::{Capability, Error, Native, SyncedMemory};

use crate::framework::{Framework, USAGE, increment};

#[test]
fn an_adopted_device_is_left_as_it_was_found() {
    let Some(own) = Framework::new() else { return };
    let (report, reports) = mpsc::channel();
    let on_error = report.clone();
    own.device.on_uncaptured_error(Arc::new(move |_| on_error.send("error").unwrap()));
    own.device.set_device_lost_callback(move |_, _| report.send("lost").unwrap());
    let kept = own.buffer(8, USAGE);
    own.write(&kept, 0, &[5, 6]);
    let scope = own.device.push_error_scope(wgpu::ErrorFilter::Validation);
    {
        let ctx = own.adopt();
        let mut x = SyncedMemory::from_slice(&ctx, &[1_u32, 2]).unwrap();
        ctx.launch(&increment()).read_write(&mut x).run(2).unwrap();
        assert_eq!(x.to_vec().unwrap(), [2, 3]);

        let destroyed = own.buffer(8, USAGE);
        destroyed.destroy();
        // SAFETY: the buffer is refused.
        unsafe { x.borrow_device(&Native::Object(Arc::new(destroyed)), 0, ()) }.unwrap_err();
    }
    assert!(pollster::block_on(scope.pop()).is_none());
    assert_eq!(own.read(&kept, 0, 8), [5, 6]);
    assert_eq!(reports.try_recv().ok(), None);

    own.buffer(8, BufferUsages::empty());
    own.device.destroy();
    own.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    assert_eq!(reports.try_iter().collect::<Vec<_>>(), ["error", "lost"]);
}

#[test]
fn closing_the_context_frees_all_that_it_allocated() {
    let Some(own) = Framework::new() else { return };
    let allocated = || own.device.generate_allocator_report().map(|it| it.total_allocated_bytes);
    // wgpu keeps a little staging from its start-up until the first submission has run.
    own.queue.submit([]);
    own.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    let before = allocated();
    {
        let ctx = own.adopt();
        let mut x = SyncedMemory::from_slice(&ctx, &vec![1_u32; 1 << 20]).unwrap();
        ctx.launch(&increment()).read_write(&mut x).run(2).unwrap();
        assert_eq!(x.slice(..3).unwrap().to_vec().unwrap(), [2, 2, 1]);
        x.fill(4).unwrap();
        assert!(before.is_none() || allocated() > before);
    }
    assert_eq!(allocated(), before);
}

#[test]
fn an_adopted_device_has_its_own_limits_and_features_not_its_adapters() {
    let limits = wgpu::Limits { max_buffer_size: 16 << 20, ..Default::default() };
    let Some(own) = Framework::with_limits(limits) else { return };
    let ctx = own.adopt();
    assert!(!ctx.capabilities().has(Capability::F16));

    let on_device = |bytes| {
        let memory = SyncedMemory::<u8>::new(&ctx, bytes)?;
        drop(memory.device()?);
        Ok::<_, Error>(memory)
    };
    let _live: Vec<_> = (0..5).map(|_| on_device(10 << 20).unwrap()).collect();
    let Err(Error::TooLarge { requested, largest, .. }) = on_device(17 << 20) else {
        panic!("17 MiB is not reported as too large");
    };
    assert_eq!((requested, largest), (17 << 20, 16 << 20));
}

#[test]
fn a_borrowed_buffer_is_used_in_place_and_outlives_the_memory() {
    let Some(own) = Framework::new() else { return };
    let buffer = own.buffer(24, USAGE);
    own.write(&buffer, 0, &[10, 20, 30, 40, 50, 60]);
    let ctx = own.adopt();
    let mut x = SyncedMemory::<u32>::new(&ctx, 3).unwrap();
    // SAFETY: the write is on the default stream, and the buffer is left alone until `x` is gone.
    unsafe { x.borrow_device(&Native::Object(Arc::new(buffer.clone())), 8, ()) }.unwrap();
    assert_eq!(x.to_vec().unwrap(), [30, 40, 50]);
    ctx.launch(&increment()).read_write(&mut x).run(3).unwrap();
    assert_eq!(ctx.stats().bytes_uploaded, 0);
    drop((x, ctx));
    assert_eq!(own.read(&buffer, 0, 24), [10, 20, 31, 41, 51, 60]);
}

#[test]
fn a_stream_is_idle_only_once_the_programs_own_submission_has_run() {
    let Some(own) = Framework::new() else { return };
    let (ctx, buffer) = (own.adopt(), own.buffer(64 << 20, USAGE));
    assert!(ctx.default_stream().is_idle().unwrap());
    let mut encoder = own.device.create_command_encoder(&Default::default());
    (0..8).for_each(|_| encoder.clear_buffer(&buffer, 0, None));
    own.queue.submit([encoder.finish()]);
    let (report, reports) = mpsc::channel();
    own.queue.on_submitted_work_done(move || report.send(()).unwrap());
    while !ctx.default_stream().is_idle().unwrap() {
        std::thread::yield_now();
    }
    assert!(reports.try_recv().is_ok());
}
