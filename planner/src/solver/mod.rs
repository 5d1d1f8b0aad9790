//! From a problem to a checked plan.
//!
//! [`model`] restates the problem, and one [`greedy`] rule gives the first plan. Then each thread
//! runs a [`worker`]: it tries the other rules, and after them divides its time between three ways
//! to do better. [`whole`] runs the exact [`search`] on the whole problem, [`repair`] runs it on small
//! [`region`]s of the best plan, and [`reweigh`] steers a greedy rule. The threads meet only in
//! [`progress`].

mod first_fit;
mod greedy;
mod meter;
mod model;
mod progress;
mod region;
mod repair;
mod reweigh;
mod search;
mod skyline;
mod tree;
mod whole;
mod worker;

use std::thread;
use std::time::Instant;

use self::meter::{Meter, STEPS_PER_UNIT};
use self::model::Model;
use self::progress::Progress;
use crate::options::Effort;
use crate::{Error, Options, Plan, Problem, Result, check};

/// Each thread needs memory for every item, so large problems get fewer threads.
const MAX_ITEMS_ON_ALL_THREADS: usize = 1_000_000;
const MAX_THREADS: usize = 256;

impl Problem {
    /// Finds a plan, then improves it until it is optimal, fits the capacity, or time is up.
    ///
    /// # Errors
    /// With a capacity: [`Error::BelowLowerBound`] or [`Error::Impossible`] if no plan can fit, and
    /// [`Error::NotFound`] if the search could not tell. [`Error::InvalidBuffer`] if a buffer does
    /// not agree with the largest arena or the alignment in `options`.
    pub fn plan(&self, options: &Options) -> Result<Plan> {
        if let Some(capacity) = options.capacity.filter(|&capacity| capacity < self.lower_bound()) {
            let (lower_bound, time) = (self.lower_bound(), self.busiest_moment);
            return Err(Error::BelowLowerBound { capacity, lower_bound, time });
        }
        solve(self, options)
    }
}

fn solve(problem: &Problem, options: &Options) -> Result<Plan> {
    let started = Instant::now();
    let model = Model::new(problem, options)?;
    let (first, rules) = greedy::first_plan(&model);

    // A plan over the capacity is still valid, and its height belongs in the error.
    let uncapped = Options { capacity: None, ..options.clone() };
    let checked = |addresses: &[u64]| -> Result<Plan> {
        let placements = model.placements(problem, addresses);
        let arena_sizes = check::arena_sizes(problem, &placements, &uncapped)?;
        Ok(Plan { placements, arena_sizes, lower_bound: problem.lower_bound(), optimal: false })
    };
    let checking = Instant::now();
    let mut plan = checked(&first)?;
    let time_to_check = checking.elapsed();

    let progress = Progress::new(&model, first, options.capacity, problem.lower_bound());
    let (budget, deadline, threads) = match options.effort {
        Effort::Work(units) => (units.saturating_mul(STEPS_PER_UNIT), None, 1),
        Effort::Time(limit) => {
            let deadline = started.checked_add(limit.saturating_sub(time_to_check));
            (u64::MAX, deadline, thread_count(options, &model))
        }
    };
    let meter = || Meter::new(budget, deadline, progress.finished());
    if !meter().is_out() {
        let work = |seed| worker::run(&model, &rules, &progress, seed, meter());
        thread::scope(|scope| {
            for seed in 1..threads as u64 {
                // A thread that cannot start only makes the search slower.
                let _ = thread::Builder::new().spawn_scoped(scope, move || work(seed));
            }
            work(0);
        });
    }

    let best = progress.smallest();
    if best.height < plan.height() {
        plan = checked(&best.addresses)?;
    }
    let (height, bound) = (plan.height(), progress.height_bound());
    plan.optimal = height <= bound;
    match options.capacity {
        Some(capacity) if capacity < bound => Err(Error::Impossible { capacity, height }),
        Some(capacity) if capacity < height => Err(Error::NotFound { capacity, height }),
        _ => Ok(plan),
    }
}

fn thread_count(options: &Options, model: &Model) -> usize {
    let wanted = match options.threads {
        0 => thread::available_parallelism().map_or(1, usize::from),
        threads => threads,
    };
    wanted.min((MAX_ITEMS_ON_ALL_THREADS / model.items.len().max(1)).clamp(2, MAX_THREADS))
}
