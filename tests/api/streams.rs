//! Streams and events.

use std::time::Instant;

use polydev::{Error, SyncedMemory};
use polydev_test_support::{for_each_backend, open};

use crate::kernels::add;

#[test]
fn work_on_many_streams_is_ordered_by_the_memory_that_it_shares() {
    for_each_backend(&[], |ctx| {
        let (kernel, mut x) = (add(), SyncedMemory::<u32>::new(ctx, 5000).unwrap());
        let streams: Vec<_> = (0..40).map(|_| ctx.stream().unwrap()).collect();
        for stream in streams.iter().cycle().take(100) {
            ctx.launch(&kernel).on(stream).read_write(&mut x).scalar(1u32).run(5000).unwrap();
        }
        drop(streams);
        assert_eq!(x.to_vec().unwrap(), [100; 5000]);
    });
}

#[test]
fn timed_events_measure_no_more_than_the_hosts_clock() {
    for settings in [&[][..], &[("disable", "timestamps")]] {
        for_each_backend(settings, |ctx| {
            let (stream, mut x) =
                (ctx.stream().unwrap(), SyncedMemory::<u32>::new(ctx, 1 << 16).unwrap());
            let began = Instant::now();
            let start = stream.record_timed().unwrap();
            ctx.launch(&add()).on(&stream).read_write(&mut x).scalar(1u32).run(1 << 16).unwrap();
            let end = stream.record_timed().unwrap();
            let took = end.elapsed_since(&start).unwrap();
            assert!(!took.is_zero() && took <= began.elapsed(), "{took:?}");
            assert!(end.is_done().unwrap() && stream.is_idle().unwrap());
            assert!(matches!(
                stream.record().unwrap().elapsed_since(&start),
                Err(Error::InvalidArgument(_))
            ));
        });
    }
}

#[test]
fn another_contexts_stream_or_memory_is_refused() {
    let (Some(ours), Some(theirs)) = (open("host", &[]), open("host", &[])) else { return };
    let mut x = SyncedMemory::<u32>::new(&theirs, 4).unwrap();
    let errors = [
        x.prefetch(&ours.default_stream()),
        ours.launch(&add()).read_write(&mut x).scalar(1u32).run(4),
    ];
    for error in errors {
        assert!(error.unwrap_err().to_string().contains("another context"));
    }
}
