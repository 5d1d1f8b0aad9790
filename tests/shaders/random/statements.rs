//! Random control flow with barriers in it, which differs from one invocation to the next.
//!
//! The invocations share nothing, so the same program without its barriers gives the same results.

use fastrand::Rng;

use super::{Comparison, INVOCATIONS, Sample, words};
use crate::case::Word;

const BARRIER: &str = "workgroupBarrier();";

struct Generator {
    rng: Rng,
    /// How many functions there are to call.
    functions: usize,
    /// What conditions depend on: `state`, or one value for the whole workgroup.
    decider: &'static str,
}

pub(super) fn sample(seed: u64) -> Sample {
    // The last kind is small and has one path for a whole workgroup, so it needs no lockstep.
    let (barrier, decider, functions, depth) = match seed % 3 {
        0 => (BARRIER, "state", 3, 3),
        1 => ("", "state", 3, 3),
        _ => (BARRIER, "input[0]", 1, 2),
    };
    let mut generator = Generator { rng: Rng::with_seed(seed), functions: 0, decider };
    let mut source = String::from(
        "@group(0) @binding(0) var<storage, read> input: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        var<private> state: u32;
        fn stir(n: u32) { state = (state ^ (state >> 15) ^ n) * 2654435761u; }\n",
    );
    for index in 0..functions {
        source +=
            &format!("fn f{index}() -> u32 {{ {} return 1; }}\n", generator.block(depth, false));
        generator.functions += 1;
    }
    let calls: String = (0..functions).map(|index| format!("stir(f{index}());")).collect();
    source += &format!(
        "@compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) {{
            state = input[id.x];
            {calls}
            out[id.x] = state;
        }}"
    );
    let mut input = words(&mut generator.rng, INVOCATIONS);
    input[0] = generator.rng.u32(..);
    let outputs = vec![(source.clone(), Word::Bits as Comparison); INVOCATIONS];
    let [source, reference] = [barrier, ""].map(|with| source.replace(BARRIER, with));
    Sample { source, reference, input, outputs }
}

impl Generator {
    fn block(&mut self, depth: u32, in_loop: bool) -> String {
        (0..self.rng.u32(1..4)).map(|_| self.statement(depth, in_loop) + " ").collect()
    }

    /// A number below `limit` that the compiler cannot know.
    fn choice(&mut self, limit: u32) -> String {
        format!("(({} >> {}) % {limit})", self.decider, self.rng.u32(..24))
    }

    fn statement(&mut self, depth: u32, in_loop: bool) -> String {
        let (n, coin, rare) = (self.rng.u32(..1000), self.choice(2), self.choice(5));
        match self.rng.u32(if depth == 0 { 0..7 } else { 4..13 }) {
            0 if in_loop => format!("if {rare} == 0 {{ break; }}"),
            1 if in_loop => format!("if {coin} == 0 {{ continue; }}"),
            2 if self.functions > 0 && !in_loop => {
                format!("stir(f{}());", self.rng.usize(..self.functions))
            }
            3 => format!("if {rare} == 0 {{ return {n}; }}"),
            4 | 5 => format!("stir({n}); {BARRIER}"),
            0..=6 => format!("if state % 3 != 0 {{ stir({n}); }}"),
            7 | 8 => {
                let [accept, reject] = [(); 2].map(|()| self.block(depth - 1, in_loop));
                format!("if {coin} == 0 {{ {accept}}} else {{ {reject}}}")
            }
            9 => {
                let [first, second] = [(); 2].map(|()| self.block(depth - 1, in_loop));
                format!(
                    "switch {rare} {{ case 0, 3: {{ if {coin} == 0 {{ break; }} {first}}}
                        case 1: {{}} case 2, default: {{ {second}}} }}"
                )
            }
            10 | 11 => {
                let body = self.block(depth - 1, true);
                format!("{{ let end = {rare}; for (var k = 0u; k < end; k++) {{ {body}}} }}")
            }
            _ => {
                let body = self.block(depth - 1, true);
                format!(
                    "{{ var k = 0; loop {{ let was = k; {body}
                        continuing {{ k++; stir(u32(was)); break if k == 3 || {rare} == 0; }} }} }}"
                )
            }
        }
    }
}
