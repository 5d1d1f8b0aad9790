//! Seeded random shaders. wgpu runs each, and its results are what the translations must give.

mod expressions;
mod statements;

use polydev::Context;

use crate::case::{Case, Word};

/// How many seeds to try, where a longer search than the usual one is wanted.
const SEEDS: &str = "POLYDEV_TEST_SEEDS";
const INVOCATIONS: usize = 32;

/// Turns a word that wgpu gave into what the same word must be elsewhere.
type Comparison = fn(u32) -> Word;

/// A random shader, whose results are not known yet.
struct Sample {
    /// What the translator is given.
    source: String,
    /// What wgpu is given, which computes the same.
    reference: String,
    input: Vec<u32>,
    /// For each word of the output: what wrote it, and how its value is compared.
    outputs: Vec<(String, Comparison)>,
}

/// Checks `device` against `wgpu` on random expressions and random control flow.
pub(crate) fn compare(wgpu: &Context, device: &Context) {
    let seeds = std::env::var(SEEDS).map_or(3, |count| count.parse().expect("a number of seeds"));
    let mut faults = Vec::new();
    for seed in 0..seeds {
        for (kind, sample) in
            [("expressions", expressions::sample(seed)), ("statements", statements::sample(seed))]
        {
            let case = |source: &str, expected| {
                let name = format!("{kind}_{seed}");
                Case::new(&name, source, INVOCATIONS).input(&sample.input).output(expected)
            };
            let unknown = vec![Word::Bits(0); sample.outputs.len()];
            let results = case(&sample.reference, unknown).run(wgpu).unwrap().remove(1);
            let expected = sample.outputs.iter().zip(results).map(|((_, word), bits)| word(bits));
            let labels = sample.outputs.iter().map(|(label, _)| label.clone()).collect();
            faults.extend(
                case(&sample.source, expected.collect()).labels(labels).check(device).err(),
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Random words, half of them at the edges where operations change their behaviour.
fn words(rng: &mut fastrand::Rng, count: usize) -> Vec<u32> {
    const EDGES: [i32; 12] = [0, 0, 1, -1, -1, 2, 31, 32, 33, 255, i32::MAX, i32::MIN];
    let mut word =
        || if rng.bool() { EDGES[rng.usize(..EDGES.len())] } else { rng.i32(..) >> rng.u32(..32) };
    (0..count).map(|_| word().cast_unsigned()).collect()
}
