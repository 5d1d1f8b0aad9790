//! Seeded random shaders. wgpu runs each, and its results are what the translations must give.

mod expressions;
mod loops;
mod statements;

use polydev::Context;

use crate::case::{Case, Word, exactly};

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

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var(SEEDS).map_or(3, |count| count.parse().expect("a number of seeds"))
}

/// Checks a translation, which moves checks out of loops, against the host, which checks each access.
pub(crate) fn compare_loops(host: &Context, device: &Context) {
    for seed in seeds() {
        let (source, parameters) = loops::sample(seed);
        let case = |expected| {
            let case = Case::new(&format!("loops_{seed}"), &source, loops::INVOCATIONS);
            case.input(&parameters).input(&Vec::from_iter(1..=loops::LENGTH)).output(expected)
        };
        let unknown = vec![Word::Bits(0); loops::INVOCATIONS * loops::LOOPS];
        let case = case(exactly(&case(unknown).run(host).unwrap().remove(2)));
        let translated = case.shader().translate(polydev_wgsl::Dialect::OpenClC).unwrap().source;
        assert!(translated.matches("} else {").count() > loops::LOOPS / 2, "{translated}");
        case.check(device).unwrap_or_else(|fault| panic!("{fault}\n{source}"));
    }
}

/// Checks `device` against `wgpu` on random expressions and random control flow.
pub(crate) fn compare(wgpu: &Context, device: &Context) {
    let mut faults = Vec::new();
    for seed in seeds() {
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
