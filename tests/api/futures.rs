//! Awaiting events and downloads.

use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;

use polydev::{Error, Options, SyncedMemory};
use polydev_mock::Mock;
use polydev_test_support::for_each_backend;

use crate::kernels::add;

struct Bell(Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

fn on_another_thread<T: Send>(future: impl Future<Output = T> + Send) -> T {
    std::thread::scope(|scope| scope.spawn(|| pollster::block_on(future)).join().unwrap())
}

#[test]
fn an_event_and_a_download_can_be_awaited() {
    for_each_backend(&[], |ctx| {
        let (stream, kernel) = (ctx.stream().unwrap(), add());
        let mut x = SyncedMemory::<u32>::new(ctx, 1 << 20).unwrap();
        on_another_thread(async {
            for round in 1..4 {
                ctx.launch(&kernel).on(&stream).read_write(&mut x).scalar(1u32).run(1 << 20)?;
                assert!(x.host_async().await?.iter().all(|&it| it == round));
            }
            ctx.launch(&kernel).on(&stream).read_write(&mut x).scalar(1u32).run(1 << 20)?;
            stream.record()?.await?;
            assert!(stream.is_idle()?);
            Ok::<_, Error>(())
        })
        .unwrap();
    });
}

#[test]
fn a_future_is_pending_while_its_work_is_and_is_then_woken() {
    let mocks = [
        Mock::discrete(),
        Mock::unified(),
        Mock::discrete().without(&[polydev::Capability::PinnedMemory]),
    ];
    for mock in mocks {
        let ctx = mock.open(&Options::default());
        let mut x = SyncedMemory::<u32>::new(&ctx, 4).unwrap();
        mock.hold(true);
        ctx.launch(&add()).read_write(&mut x).scalar(5u32).run(4).unwrap();
        let (bell, rung) = channel();
        let waker = Waker::from(Arc::new(Bell(bell)));
        let task = &mut task::Context::from_waker(&waker);
        assert!(pin!(ctx.default_stream().record().unwrap().into_future()).poll(task).is_pending());
        assert!(pin!(x.host_async()).poll(task).is_pending());
        rung.try_iter().for_each(drop);

        let mut download = pin!(x.host_async());
        assert!(download.as_mut().poll(task).is_pending());
        mock.hold(false);
        let found = loop {
            rung.recv_timeout(Duration::from_secs(60)).unwrap();
            if let Poll::Ready(found) = download.as_mut().poll(task) {
                break found.unwrap();
            }
        };
        assert_eq!(found[..], [5; 4]);
    }
}

#[test]
fn work_that_never_finishes_is_a_lost_device() {
    let (mock, mut options) = (Mock::discrete(), Options::default());
    options.timeout = Duration::from_millis(20);
    let ctx = mock.open(&options);
    let mut x = SyncedMemory::<u32>::new(&ctx, 4).unwrap();
    mock.hold(true);
    x.fill(1).unwrap();
    let error = pollster::block_on(x.host_async()).unwrap_err();
    assert!(matches!(error, Error::DeviceLost { .. }) && error.to_string().contains("20ms"));
}
