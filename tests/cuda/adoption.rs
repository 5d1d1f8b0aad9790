//! Working inside a context and stream that the program made with the driver itself.

use std::ptr::{null_mut, without_provenance_mut};

use polydev::{Native, SyncedMemory};
use polydev_cuda_sim::{Simulator, count};

use crate::raw::{self, OwnContext};
use crate::rig::{add, calls_to, live_objects, logged, on_device, open, ramp};

#[test]
fn work_follows_the_owners_stream_and_leaves_the_context_as_found() {
    for legacy_stream in [false, true] {
        Simulator::new().run(|| {
            let own = OwnContext::new(1);
            let stream = if legacy_stream { null_mut() } else { raw::stream() };
            let (input, output) = (raw::allocate(1024), raw::allocate(1024));
            let before = live_objects();
            let context = own.adopt(stream).unwrap();
            assert_eq!(context.info().id(), "cuda:1");

            raw::fill(input, 5, 256, stream);
            let [x, mut sum] = [input, output].map(|address| {
                let mut memory = SyncedMemory::<u32>::new(&context, 256).unwrap();
                // SAFETY: the allocation is never freed, and its work is on the default stream.
                unsafe { memory.borrow_device(&Native::Address(address), 0, ()) }.unwrap();
                memory
            });
            context.launch(&add()).read(&x).write(&mut sum).scalar(2u32).run(256).unwrap();
            assert_eq!(raw::read(output, 256, stream), [7; 256]);
            assert_eq!(on_device(&context, &ramp(9, 0)).to_vec().unwrap(), ramp(9, 0));
            drop((x, sum, context));

            assert_eq!((raw::current(), live_objects(), count("contexts")), (own.0, before, 1));
            assert_eq!(raw::read(input, 256, stream), [5; 256]);
        });
    }
}

#[test]
fn an_adopted_context_works_when_it_is_not_current() {
    Simulator::new().run(|| {
        let (own, other) = (OwnContext::new(0), OwnContext::new(1));
        let context = own.adopt(null_mut()).unwrap();
        assert_eq!(on_device(&context, &[1, 2]).to_vec().unwrap(), [1, 2]);
        drop(context);
        assert_eq!(raw::current(), other.0);
    });
}

#[test]
fn a_peer_copy_does_not_enable_peer_access_for_an_adopted_context() {
    Simulator::new().run(|| {
        let own = OwnContext::new(0);
        let (adopted, opened) = (own.adopt(null_mut()).unwrap(), open(1));
        let log = logged(|| {
            for (from, to) in [(&adopted, &opened), (&opened, &adopted)] {
                let mut copy = SyncedMemory::new(to, 3).unwrap();
                copy.copy_from(&on_device(from, &[1, 2, 3])).unwrap();
                assert_eq!(copy.to_vec().unwrap(), [1, 2, 3]);
            }
        });
        assert_eq!(calls_to(&log, "cuMemcpyPeerAsync").len(), 2);
        assert!(calls_to(&log, "cuCtxEnablePeerAccess").is_empty());
    });
}

#[test]
fn a_stream_that_is_not_one_of_the_context_is_refused() {
    Simulator::new().run(|| {
        let (own, _other) = (OwnContext::new(0), OwnContext::new(0));
        let refusal = |stream| own.adopt(stream).unwrap_err().message;
        assert!(refusal(raw::stream()).contains("another CUcontext"));
        assert!(refusal(without_provenance_mut(2)).contains("CU_STREAM_PER_THREAD"));
        // SAFETY: a null context is refused before any use.
        assert!(unsafe { polydev::cuda::adopt(null_mut(), null_mut()) }.is_err());
    });
}
