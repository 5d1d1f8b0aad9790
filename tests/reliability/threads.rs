//! Many threads run the workload at once, on two contexts that they share.
//!
//! Each has tensors of its own, a part of each of two split memories whose parts share words, and a
//! view of one memory that all of them read.

use std::thread;

use fastrand::Rng;
use polydev::{SliceMut, SyncedMemory};
use polydev_conformance::Faults;

use crate::faults::seeds;
use crate::rigs::{self, Rig};
use crate::workload::{LONGEST, Storage, Tensor, Workload, random_bytes};

const THREADS: usize = 6;
const PART: usize = 37;
/// Room for what the threads can hold at once, but not for all their tensors.
const LIMIT: usize = (THREADS * 4 + 4) * LONGEST;

fn parts(memory: &mut SyncedMemory<u8>) -> Vec<SliceMut<'_, u8>> {
    let mut parts = vec![SliceMut::from(memory)];
    for _ in 1..THREADS {
        let (part, rest) = parts.pop().unwrap().split_at_mut(PART).unwrap();
        parts.extend([part, rest]);
    }
    parts
}

fn stress(rig: &Rig, seed: u64, steps: u64) {
    println!("{}, seed {seed}", rig.name);
    let faults = Faults::new();
    let contexts = [(); 2].map(|()| rig.open_with_driver(&faults));
    let data = random_bytes(&mut Rng::with_seed(seed), LONGEST);
    let mut shared = SyncedMemory::from_slice(&contexts[0].0, &data).unwrap();
    shared.slice_mut(1001..).unwrap().device_mut().unwrap();
    let mut split = [(); 2].map(|()| SyncedMemory::new(&contexts[0].0, THREADS * PART).unwrap());
    let owned = if rig.options.spill { 24 } else { 4 };
    let [first, second] = split.each_mut().map(parts);
    let workload = |(first, second)| {
        let mut workload = Workload::new(&contexts, owned);
        let tensor = |storage, model| Tensor::new(&contexts[0].0, storage, model);
        workload.tensors.extend([
            tensor(Storage::Part(first), vec![0; PART]),
            tensor(Storage::Part(second), vec![0; PART]),
            tensor(Storage::Shared((&shared).into()), data.clone()),
        ]);
        workload.open_streams().and(workload.fill_the_device()).map(|()| workload).unwrap()
    };
    let workloads: Vec<_> = first.into_iter().zip(second).map(workload).collect();
    thread::scope(|scope| {
        for (thread, mut workload) in (0..).zip(workloads) {
            let seeds = (0..steps).map(move |step| seed << 40 | thread << 32 | step);
            scope.spawn(move || {
                seeds.for_each(|seed| workload.step(seed).unwrap());
                workload.verify().unwrap();
            });
        }
    });
    assert_eq!(contexts[0].0.stats().spilled_bytes > 0, rig.options.spill);
    drop((shared, split, contexts));
    assert_eq!(faults.live_handles(), 0, "something leaked");
}

#[test]
fn threads_agree_with_the_model_on_every_mock() {
    for rig in rigs::mocks() {
        seeds().for_each(|seed| stress(&rig, seed, 1500));
    }
}

#[test]
fn threads_agree_with_the_model_while_memory_spills() {
    for rig in rigs::mocks().into_iter().take(4) {
        seeds().for_each(|seed| stress(&rig.clone().spilling(LIMIT), seed, 1000));
    }
}

#[test]
fn threads_agree_with_the_model_on_every_backend() {
    for rig in polydev_test_support::BACKENDS.into_iter().filter_map(Rig::backend) {
        for seed in seeds() {
            stress(&rig, seed, 300);
            stress(&rig.clone().spilling(LIMIT), seed, 300);
        }
    }
}
