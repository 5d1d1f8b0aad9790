//! The workload for a long time, to show that memory stays flat. `docs/reliability.md` has the command.

use std::time::{Duration, Instant};

use polydev_conformance::{Fault, Faults};

use crate::rigs::Rig;
use crate::workload::Workload;

const SAMPLES: u32 = 10;
const STEPS_PER_ROUND: u64 = 200;

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Pages of files are left out: the system evicts them at will, which could hide a leak.
fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let field = |name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    ["RssAnon:", "RssShmem:", "VmSwap:"].into_iter().map(field).sum()
}

#[test]
#[ignore = "takes ten minutes, and needs a process of its own"]
fn resident_memory_stays_flat() {
    let rig = Rig::backend(&std::env::var("POLYDEV_DEVICE").unwrap()).unwrap();
    let length = Duration::from_secs(variable("POLYDEV_SOAK_SECONDS", 600));
    let pause = Duration::from_millis(variable("POLYDEV_SOAK_PAUSE_MS", 0));
    let (faults, began) = (Faults::new(), Instant::now());
    let contexts = [rig.open(&faults), rig.open(&faults)];
    let (mut workload, mut steps, mut resident) = (Workload::new(&contexts, 16), 0, Vec::new());
    workload.trims = false;
    workload.open_streams().unwrap();
    for sample in 1..=SAMPLES {
        while began.elapsed() < length * sample / SAMPLES {
            faults.inject_at(steps / STEPS_PER_ROUND % 50, Fault::Passing);
            for seed in steps..steps + STEPS_PER_ROUND {
                workload.step(seed).or_else(|_| workload.step(seed)).unwrap();
            }
            steps += STEPS_PER_ROUND;
            std::thread::sleep(pause);
        }
        let (kib, strikes) = (*resident.push_mut(resident_kib()), faults.strikes());
        println!("{:.0?}: {steps} steps, {strikes} faults, {kib} KiB resident", began.elapsed());
    }
    faults.clear();
    workload.verify().unwrap();
    let (early, late) = resident.split_at(resident.len() / 2);
    let (early, late) = (early.iter().max().unwrap(), late.iter().min().unwrap());
    assert!(*late < early + 1024, "resident memory grew from {early} KiB to {late} KiB");
}
