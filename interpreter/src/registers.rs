//! Gives each register a row. Temporaries share rows, so that a wave stays in the CPU's cache.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::code::{Code, Given, Instruction, Register, Step};
use crate::optimise::{last_uses, temporaries};
use crate::wave::Listing;

/// The rows of a program. Those of its variables come first.
pub(crate) struct Rows {
    pub(crate) count: u32,
    pub(crate) given: HashMap<Given, u32>,
    of_temporaries: Vec<u32>,
}

impl Rows {
    fn add(&mut self) -> u32 {
        self.count += 1;
        self.count - 1
    }

    fn of(&mut self, register: Register) -> u32 {
        match register {
            Register::Variable(row) => row,
            Register::Temporary(number) => self.of_temporaries[number as usize],
            Register::Given(given) => self.given.get(&given).copied().unwrap_or_else(|| {
                let row = self.add();
                *self.given.entry(given).or_insert(row)
            }),
        }
    }

    fn of_each(&mut self, registers: Vec<Register>) -> Vec<u32> {
        registers.into_iter().map(|register| self.of(register)).collect()
    }

    fn place(&mut self, instruction: Instruction<Register>) -> Instruction<u32> {
        match instruction {
            Instruction::Step(Step { work, operands, outputs, effect, assigning }) => {
                let (operands, assigning) =
                    (self.of_each(operands), assigning.map(|it| self.of_each(it)));
                Instruction::Step(Step { work, operands, outputs, effect, assigning })
            }
            Instruction::Assign { to, from } => {
                Instruction::Assign { to: self.of(to), from: self.of(from) }
            }
            Instruction::Park { only, bay } => {
                Instruction::Park { only: only.map(|(it, value)| (self.of(it), value)), bay }
            }
            Instruction::Resume(bay) => Instruction::Resume(bay),
            Instruction::Loop => Instruction::Loop,
            Instruction::Repeat => Instruction::Repeat,
        }
    }
}

pub(crate) fn allocate(mut code: Code) -> (Listing, Rows) {
    let last_uses = last_uses(&mut code);
    let (count, of_temporaries) = (code.is_indexed.len() as u32, vec![0; last_uses.len()]);
    let mut rows = Rows { count, given: HashMap::new(), of_temporaries };
    let (mut free, mut taken, mut placed) = (Vec::new(), BinaryHeap::new(), Vec::new());
    for (at, instruction) in code.instructions.into_iter().enumerate() {
        while let Some(&Reverse((_, row))) = taken.peek().filter(|Reverse((until, _))| *until < at)
        {
            free.push(row);
            taken.pop();
        }
        for output in temporaries(instruction.outputs()) {
            let row = free.pop().unwrap_or_else(|| rows.add());
            rows.of_temporaries[output] = row;
            taken.push(Reverse((last_uses[output], row)));
        }
        placed.push(rows.place(instruction));
    }
    (Listing::new(placed), rows)
}
