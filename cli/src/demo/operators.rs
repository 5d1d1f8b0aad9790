//! The demo's second half: a few operators, and their speed.

use std::time::{Duration, Instant};

use anyhow::Result;
use polydev::Context;
use polydev::ops::{Operators, Runner};
use serde::Serialize;

use crate::output::{printable, size};
use crate::workloads::{self, Case};

/// Each case's name, what it is, and its multiplications and additions if those set its speed.
const SHOWN: &[(&str, &str, Option<usize>)] = &[
    ("matmul-square", "matrix product, 512 cubed", Some(2 * 512 * 512 * 512)),
    ("convolution-3x3", "3 x 3 convolution, 64 channels", Some(2 * 64 * 64 * 9 * 56 * 56)),
    ("attention-token", "attention to 1,024 tokens", None),
    ("norm-layer", "layer norm, 1,024 x 768", None),
    ("map-gelu", "GELU, 256 x 3,072", None),
];

/// Each operator is repeated for this long.
const TIME: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub(super) struct Timing {
    name: &'static str,
    ran_by: Runner,
    bytes: usize,
    seconds: f64,
    #[serde(skip)]
    title: &'static str,
    #[serde(skip)]
    arithmetic: Option<usize>,
}

/// Adds to `timings`, until one fails. It leaves out those that the context's limits or config rule out.
pub(super) fn time(
    context: &Context,
    timings: &mut Vec<Timing>,
    begin: impl Fn(&'static str),
) -> Result<()> {
    let (ops, cases) = (Operators::new(context), workloads::cases());
    for &(name, title, arithmetic) in SHOWN {
        begin(title);
        let case = cases.iter().find(|case| case.name == name).expect("it is a case's name");
        match time_one(&ops, case) {
            Ok((ran_by, bytes, seconds)) => {
                timings.push(Timing { name, ran_by, bytes, seconds, title, arithmetic });
            }
            Err(error) if is_shortage(&error) => log::warn!("the {title} is left out: {error}"),
            Err(error) => return Err(error.context(title)),
        }
    }
    Ok(())
}

fn time_one(ops: &Operators, case: &Case) -> Result<(Runner, usize, f64)> {
    let mut memory = case.memory(ops.context())?;
    let bytes = memory.iter().map(|it| it.len() * size_of::<f32>()).sum();
    let operands = case.operands(&mut memory)?;
    // The first run compiles.
    case.run(ops, &operands)?;
    let (began, mut runs) = (Instant::now(), 0.0);
    while began.elapsed() < TIME {
        case.run(ops, &operands)?;
        runs += 1.0;
    }
    let seconds = began.elapsed().as_secs_f64() / runs;
    Ok((case.runner(ops, &operands)?, bytes, seconds))
}

fn is_shortage(error: &anyhow::Error) -> bool {
    use polydev::Error::{OutOfMemory, TooLarge, Unsupported};
    matches!(error.downcast_ref(), Some(OutOfMemory { .. } | TooLarge { .. } | Unsupported { .. }))
}

impl Timing {
    pub(super) const TITLES: [&str; 4] = ["OPERATOR", "RUN BY", "TIME", "SPEED"];

    pub(super) fn cells(&self) -> Vec<String> {
        let speed = match self.arithmetic {
            Some(count) => format!("{:.1} GFLOP/s", count as f64 / self.seconds / 1e9),
            None => format!("{}/s", size((self.bytes as f64 / self.seconds) as u64)),
        };
        let ran_by = match &self.ran_by {
            Runner::Host(_) => "the host, in the device's place".into(),
            Runner::Vendor(name) => format!("the library {}", printable(name)),
            runner => runner.to_string(),
        };
        vec![self.title.into(), ran_by, format!("{:.2} ms", self.seconds * 1e3), speed]
    }
}
