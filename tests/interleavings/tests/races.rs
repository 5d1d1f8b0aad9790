//! Small races, each under many seeded schedules. Threads switch at every lock of the core and
//! round every driver call. A deadlock, a wrong byte or a leak fails, and prints its schedule.

extern crate polydev_interleavings as polydev_core;

#[allow(dead_code, unreachable_pub, reason = "it is a library elsewhere")]
#[path = "../../mock/src/lib.rs"]
mod mock;

use std::time::Duration;

use mock::Mock;
use polydev_core::{
    Arena, Context, DeviceBuffer, Error, Kernel, MemoryLimit, Options, PoolMode, SliceMut,
    SyncedMemory,
};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner, thread};

const SCHEDULES: usize = 300;

/// Runs `race` under uniformly random schedules, and under ones that switch threads only rarely.
fn explore(
    mock: impl Fn() -> Mock + Clone + Send + Sync + 'static,
    options: Options,
    race: impl Fn(&Context) + Clone + Send + Sync + 'static,
) {
    let run = move || {
        let mut mock = mock();
        mock.info.limits.max_buffer_bytes = 64 << 10;
        mock.pause = || thread::sleep(Duration::ZERO);
        race(&mock.open(&options));
        assert_eq!(mock.allocated_bytes(), 0, "memory leaked");
    };
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    Runner::new(RandomScheduler::new_from_seed(1, SCHEDULES), config.clone()).run(run.clone());
    Runner::new(PctScheduler::new_from_seed(1, 3, SCHEDULES), config).run(run);
}

/// Runs `work` on three threads, with each one's number.
fn in_parallel(work: impl Fn(u8) + Sync) {
    let work = &work;
    thread::scope(|scope| (1..=3).for_each(|number| _ = scope.spawn(move || work(number))));
}

fn limited(bytes: usize, spill: bool) -> Options {
    let mut options = Options::default();
    (options.memory_limit, options.spill) = (Some(MemoryLimit::Bytes(bytes)), spill);
    options
}

fn increment() -> Kernel {
    Kernel::new("increment").host(|call| {
        call.write::<u8>(0)?.iter_mut().for_each(|byte| *byte += 1);
        Ok(())
    })
}

#[test]
fn readers_on_both_sides_all_see_current_data() {
    for mock in [Mock::discrete, Mock::unified] {
        explore(mock, Options::default(), |context| {
            let mut shared = SyncedMemory::from_slice(context, &[7u8; 64]).unwrap();
            shared.slice_mut(..32).unwrap().device_mut().unwrap();
            in_parallel(|number| {
                let stream = context.stream().unwrap();
                if number == 1 {
                    shared.prefetch_host(&stream).unwrap();
                } else {
                    shared.prefetch(&stream).unwrap();
                }
                let mut copy = SyncedMemory::new(context, 64).unwrap();
                copy.slice_mut(..).unwrap().on(&stream).copy_from(&shared).unwrap();
                assert_eq!([shared.to_vec().unwrap(), copy.to_vec().unwrap()], [[7; 64]; 2]);
            });
        });
    }
}

/// Has one thread write `..split` of 16 fours in its own way, while another copies ones to the rest
/// on the device. The first must leave fives.
fn race_for_a_word(mock: fn() -> Mock, split: usize, write: fn(&Context, SliceMut<'_, u8>)) {
    explore(mock, Options::default(), move |context| {
        let mut memory = SyncedMemory::<u8>::new(context, 16).unwrap();
        let ones = &mut SyncedMemory::<u8>::new(context, 16).unwrap();
        ones.fill(1).and(memory.fill(4)).unwrap();
        let streams = [context.stream().unwrap(), context.stream().unwrap()];
        let (left, right) = memory.split_at_mut(split).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                write(context, left.on(&streams[0]));
                streams[0].synchronize().unwrap();
            });
            let source = ones.slice(..16 - split).unwrap();
            right.on(&streams[1]).copy_from(source).unwrap();
        });
        memory.device_mut().unwrap();
        assert_eq!(memory.to_vec().unwrap(), [vec![5; split], vec![1; 16 - split]].concat());
    });
}

fn write_on_host(_: &Context, mut part: SliceMut<'_, u8>) {
    part.reborrow().host_mut().unwrap().fill(5);
    part.device().unwrap();
}

#[test]
fn uploads_to_one_word_keep_each_others_bytes() {
    race_for_a_word(|| Mock::discrete().aligned(4, 4), 3, write_on_host);
}

#[test]
fn a_host_write_to_unified_memory_survives_a_copy_to_the_same_word() {
    race_for_a_word(|| Mock::unified().aligned(4, 4), 3, write_on_host);
}

#[test]
fn a_fill_survives_a_copy_to_the_same_unit() {
    race_for_a_word(|| Mock::discrete().aligned(8, 8), 4, |_, mut part| part.fill(5).unwrap());
}

#[test]
fn a_kernels_write_survives_a_copy_to_the_same_word() {
    race_for_a_word(
        || Mock::discrete().aligned(4, 1),
        3,
        |context, part| {
            let (kernel, stream) = (increment(), context.stream().unwrap());
            context.launch(&kernel).on(&stream).read_write(part).run(3).unwrap();
            stream.synchronize().unwrap();
        },
    );
}

#[test]
fn spilling_neither_deadlocks_nor_loses_data() {
    // Each thread holds one tensor at a time, so three fit and six do not.
    explore(Mock::discrete, limited(3 * 256, true), |context| {
        let kernel = increment();
        in_parallel(|number| {
            let stream = context.stream().unwrap();
            let mut tensors =
                [(); 2].map(|()| SyncedMemory::from_slice(context, &[number; 256]).unwrap());
            for index in [0, 1, 0] {
                context.launch(&kernel).on(&stream).read_write(&mut tensors[index]).run(1).unwrap();
            }
            assert_eq!(
                tensors.map(|it| it.to_vec().unwrap()),
                [[number + 2; 256], [number + 1; 256]]
            );
        });
    });
}

#[test]
fn the_limit_holds_while_threads_allocate_free_and_trim() {
    for pool in [PoolMode::On, PoolMode::Off] {
        let mut options = limited(2 * 256, false);
        options.pool = pool;
        explore(Mock::discrete, options, |context| {
            in_parallel(|number| match DeviceBuffer::new(context, 256) {
                Ok(mut buffer) => {
                    let mut found = [0; 256];
                    buffer.fill([number; 4]).and(buffer.read(0, &mut found)).unwrap();
                    assert_eq!(found, [number; 256]);
                    buffer.fill([0xFF; 4]).unwrap();
                    drop(buffer);
                    context.trim().unwrap();
                }
                Err(error) => assert!(matches!(error, Error::OutOfMemory { .. }), "{error}"),
            });
            assert!(context.stats().peak_reserved_bytes <= 2 * 256);
        });
    }
}

#[test]
fn memory_that_fits_is_never_refused_because_of_another_threads_free() {
    for pool in [PoolMode::On, PoolMode::Off] {
        let mut options = limited(3 * 256, false);
        options.pool = pool;
        explore(Mock::discrete, options, |context| {
            in_parallel(|number| {
                let stream = context.stream().unwrap();
                for _ in 0..2 {
                    let mut memory = SyncedMemory::<u8>::new(context, 256).unwrap();
                    memory.slice_mut(..).unwrap().on(&stream).device_mut().unwrap();
                    memory.fill(number).unwrap();
                }
            });
        });
    }
}

#[test]
fn leases_of_one_place_take_turns() {
    explore(Mock::discrete, Options::default(), |context| {
        let (arena, kernel) = (Arena::new(context, 256).unwrap(), increment());
        in_parallel(|_| {
            let stream = context.stream().unwrap();
            let mut lease = loop {
                match arena.lease::<u8>(0, 256) {
                    Ok(lease) => break lease,
                    Err(_) => thread::yield_now(),
                }
            };
            let mut result = SyncedMemory::new(context, 256).unwrap();
            context.launch(&kernel).on(&stream).read_write(&mut lease).run(1).unwrap();
            result.slice_mut(..).unwrap().on(&stream).copy_from(&lease).unwrap();
            drop(lease);
            assert_eq!(result.to_vec().unwrap(), [1; 256]);
        });
    });
}

#[test]
fn opposite_copies_between_two_contexts_do_not_deadlock() {
    explore(Mock::discrete, Options::default(), |context| {
        let mut peer = Mock::discrete();
        peer.info.limits.max_buffer_bytes = 64 << 10;
        let contexts = [context.clone(), peer.open(&Options::default())];
        let mut pair = contexts.each_ref().map(|it| SyncedMemory::<u8>::new(it, 16).unwrap());
        pair[0].fill(1).and(pair[1].fill(2)).unwrap();
        let [(mut a, a_source), (mut b, b_source)] =
            pair.each_mut().map(|it| it.split_at_mut(8).unwrap());
        thread::scope(|scope| {
            scope.spawn(move || a.copy_from(b_source).unwrap());
            b.copy_from(a_source).unwrap();
        });
        assert_eq!(pair[0].to_vec().unwrap(), [[2; 8], [1; 8]].concat());
        assert_eq!(pair[1].to_vec().unwrap(), [[1; 8], [2; 8]].concat());
    });
}
