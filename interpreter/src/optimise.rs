//! Removes the work that lowering leaves behind: unused results, and copies to and from variables.

use crate::code::{Code, Effect, Instruction, Register, Step};

pub(crate) fn optimise(code: &mut Code) {
    read_variables_in_place(code);
    remove_unused(code);
    write_variables_in_place(code);
}

/// For each temporary, the last instruction that needs it. One that a loop reads and does not
/// compute is needed until that loop's end.
pub(crate) fn last_uses(code: &mut Code) -> Vec<usize> {
    let (mut ends, mut open) = (vec![0; code.instructions.len()], Vec::new());
    for (at, instruction) in code.instructions.iter().enumerate() {
        match instruction {
            Instruction::Loop => open.push(at),
            Instruction::Repeat => ends[open.pop().expect("a loop starts")] = at,
            _ => {}
        }
    }
    let mut births = vec![0; code.temporaries as usize];
    let mut last = births.clone();
    for (at, instruction) in code.instructions.iter_mut().enumerate() {
        for input in temporaries(instruction.inputs()) {
            let around = open.get(open.partition_point(|&start| start < births[input]));
            last[input] = last[input].max(around.map_or(at, |&start| ends[start]));
        }
        for output in temporaries(instruction.outputs()) {
            (births[output], last[output]) = (at, at);
        }
        match instruction {
            Instruction::Loop => open.push(at),
            Instruction::Repeat => drop(open.pop()),
            _ => {}
        }
    }
    last
}

pub(crate) fn temporaries(registers: &[Register]) -> impl Iterator<Item = usize> {
    registers.iter().filter_map(|register| match *register {
        Register::Temporary(number) => Some(number as usize),
        _ => None,
    })
}

/// Uses a variable in place of a copy of it, where it does not change while the copy is needed.
fn read_variables_in_place(code: &mut Code) {
    let last_uses = last_uses(code);
    let mut next_writes = vec![usize::MAX; code.is_indexed.len()];
    let mut originals = vec![None; last_uses.len()];
    for (at, instruction) in code.instructions.iter().enumerate().rev() {
        match instruction {
            &Instruction::Assign { to: Register::Variable(row), .. } => {
                next_writes[row as usize] = at
            }
            Instruction::Step(Step { effect: Effect::Copies, operands, .. }) => {
                if let [Register::Temporary(copy), original @ Register::Variable(row)] =
                    operands[..]
                    && !code.is_indexed[row as usize]
                    && next_writes[row as usize] >= last_uses[copy as usize]
                {
                    originals[copy as usize] = Some(original);
                }
            }
            _ => {}
        }
    }
    for input in code.instructions.iter_mut().flat_map(Instruction::inputs) {
        if let Register::Temporary(copy) = *input {
            *input = originals[copy as usize].unwrap_or(*input);
        }
    }
}

fn remove_unused(code: &mut Code) {
    let mut is_used = vec![false; code.temporaries as usize];
    code.instructions.reverse();
    code.instructions.retain_mut(|instruction| {
        let is_pure =
            matches!(instruction, Instruction::Step(step) if step.effect != Effect::Writes);
        let is_needed = !is_pure || temporaries(instruction.outputs()).any(|it| is_used[it]);
        if is_needed {
            temporaries(instruction.inputs()).for_each(|input| is_used[input] = true);
        }
        is_needed
    });
    code.instructions.reverse();
}

/// Lets a step assign its result, where nothing else wants that and nothing sees the variable change early.
fn write_variables_in_place(code: &mut Code) {
    let mut uses = vec![0; code.temporaries as usize];
    for instruction in &mut code.instructions {
        temporaries(instruction.inputs()).for_each(|input| uses[input] += 1);
    }
    // Each of these is a place in `kept`.
    let (mut births, mut touches) = (vec![0; uses.len()], vec![0; code.is_indexed.len()]);
    let (mut kept, mut straight_from) = (Vec::<Instruction<Register>>::new(), 0);
    for mut instruction in std::mem::take(&mut code.instructions) {
        if let Instruction::Assign { to: to @ Register::Variable(row), from } = instruction {
            let touched = std::mem::replace(&mut touches[row as usize], kept.len());
            if let Register::Temporary(from) = from
                && let birth = births[from as usize]
                && uses[from as usize] == 1
                && birth >= touched.max(straight_from)
                && !code.is_indexed[row as usize]
                && let Instruction::Step(step @ Step { outputs: 1, .. }) = &mut kept[birth]
            {
                step.assigning = Some([&[to], &step.operands[1..]].concat());
                continue;
            }
        }
        for input in instruction.inputs() {
            if let Register::Variable(row) = *input {
                touches[row as usize] = kept.len();
            }
        }
        temporaries(instruction.outputs()).for_each(|output| births[output] = kept.len());
        if instruction.is_control() {
            straight_from = kept.len();
        }
        kept.push(instruction);
    }
    code.instructions = kept;
}
