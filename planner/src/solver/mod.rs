//! From a problem to a checked plan.

mod first_fit;
mod greedy;
mod meter;
mod model;
mod skyline;

use crate::{Error, Options, Plan, Problem, Result, check};

pub(crate) fn solve(problem: &Problem, options: &Options) -> Result<Plan> {
    let model = model::Model::new(problem, options)?;
    let pack = |rule| {
        let t = std::time::Instant::now();
        let mut m = meter::Meter::unlimited(); // DEBUG
        let a = greedy::pack(&model, rule, &mut m);
        if std::env::var("V").is_ok() {
            eprintln!(
                "  {rule:?} {:.6} {:?} {}",
                model.top(a.as_ref()?) as f64 / problem.lower_bound() as f64,
                t.elapsed(),
                m.spent() / 400
            );
        } // DEBUG
        a
    };
    let plans = greedy::rules(&model).into_iter().filter_map(pack);
    let addresses = plans.min_by_key(|addresses| model.height(addresses)).unwrap_or_default();
    let height = model.height(&addresses);
    if let Some(capacity) = options.capacity.filter(|&capacity| height > capacity) {
        return Err(Error::NotFound { capacity, height });
    }
    let placements = model.placements(problem, &addresses);
    let arena_sizes = check::arena_sizes(problem, &placements, options)?;
    let lower_bound = problem.lower_bound();
    Ok(Plan { placements, arena_sizes, lower_bound, optimal: height == lower_bound })
}
