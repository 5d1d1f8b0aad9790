//! Timing several ways to do one thing, so that noise falls on all of them alike.

use std::time::{Duration, Instant};

use anyhow::Result;

/// Does its work the given number of times.
pub(crate) type Runner<'a> = Box<dyn FnMut(usize) -> Result<()> + 'a>;

/// A runner of `work`, which is compiled into the loop.
pub(crate) fn runner<'a>(mut work: impl FnMut() -> Result<()> + 'a) -> Runner<'a> {
    Box::new(move |times| (0..times).try_for_each(|_| work()))
}

/// How long to measure.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// The least time of one runner's turn.
    pub(crate) turn: Duration,
    /// The least number of rounds, in each of which every runner has a turn.
    pub(crate) rounds: usize,
    /// The least time of all the rounds.
    pub(crate) total: Duration,
}

impl Effort {
    pub(crate) const FULL: Self =
        Self { turn: Duration::from_millis(2), rounds: 15, total: Duration::from_millis(800) };

    /// The median seconds that each runner takes to do its work once.
    pub(crate) fn race(self, mut runners: Vec<Runner<'_>>) -> Result<Vec<f64>> {
        let counts = runners.iter_mut().map(|runner| self.fill_a_turn(runner));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let mut samples = vec![Vec::new(); runners.len()];
        let mut order: Vec<_> = (0..runners.len()).collect();
        let (mut random, start) = (fastrand::Rng::with_seed(0), Instant::now());
        while samples[0].len() < self.rounds || start.elapsed() < self.total {
            // A runner inherits caches and sleeping threads from the one before it.
            random.shuffle(&mut order);
            for &index in &order {
                let took = time(&mut runners[index], counts[index])?;
                samples[index].push(took.as_secs_f64() / counts[index] as f64);
            }
        }
        Ok(samples.into_iter().map(median).collect())
    }

    /// Warms a runner up, and finds how many times its work fits in a turn.
    fn fill_a_turn(self, runner: &mut Runner<'_>) -> Result<usize> {
        runner(1)?;
        let mut count = 1;
        // The better of two tries, so that one interruption does not end the search.
        while time(runner, count)?.min(time(runner, count)?) < self.turn {
            count *= 2;
        }
        Ok(count)
    }
}

fn time(runner: &mut Runner<'_>, count: usize) -> Result<Duration> {
    let start = Instant::now();
    runner(count).map(|()| start.elapsed())
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
