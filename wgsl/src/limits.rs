//! Limits on a shader's length and nesting, far above any real one's.
//!
//! naga and the drivers' compilers recurse as deeply as a shader nests, and inline every call. A
//! stack that overflows ends the process, so these are checked before either sees the shader.

use naga::{Arena, Block, Expression, Function, Module, Span, Statement, TypeInner};

use crate::Error;
use crate::analysis::children;
use crate::tokens::tokens;

const MOST_BYTES: usize = 4 << 20;
/// In one expression. Each may add a level to its tree.
const MOST_SIGNS: usize = 8192;
const MOST_ELSES: usize = 2048;
/// At the top level. naga's time grows with the square of their number.
const MOST_DECLARATIONS: usize = 32 << 10;
/// Of types, and of calls.
const DEEPEST: usize = 255;
/// With every call inlined, and with statements counted too. It also bounds one value's parts.
const MOST_EXPRESSIONS: usize = 1 << 20;

/// What has been seen inside one pair of brackets or braces.
#[derive(Default)]
struct Level {
    /// The operators' signs in the present expression.
    signs: usize,
    /// The most signs in any brackets of that expression, and in any earlier expression.
    inner_signs: usize,
    earlier_signs: usize,
    /// The `else`s of the present chain, and of the chains that lead into these braces.
    elses: usize,
    outer_elses: usize,
}

/// Checks what naga's parser does not bound. It does bound brackets and braces.
pub(crate) fn check_text(source: &str) -> Result<(), Error> {
    if source.len() > MOST_BYTES {
        let (bytes, most) = (source.len(), MOST_BYTES >> 20);
        return Err(Error::new(format!(
            "the shader has {bytes} bytes, and the limit is {most} MiB"
        )));
    }
    let (mut outer, mut level, mut previous) = (Vec::new(), Level::default(), "");
    let mut declarations = 0;
    for (at, token) in tokens(source) {
        match token {
            "(" | "[" | "{" => {
                level.signs += usize::from(token == "[");
                let outer_elses = level.outer_elses + level.elses;
                outer
                    .push(std::mem::replace(&mut level, Level { outer_elses, ..Level::default() }));
            }
            ")" | "]" | "}" => {
                let inner = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                let signs = inner.earlier_signs.max(inner.signs + inner.inner_signs);
                level.inner_signs = level.inner_signs.max(signs);
            }
            "else" => level.elses += 1,
            "if" if previous != "else" => level.elses = 0,
            _ => level.signs += usize::from(token.len() == 1 && "+-*/%&|^~!<>=.".contains(token)),
        }
        if matches!(token, "," | ";" | "}") {
            let signs = std::mem::take(&mut level.signs) + std::mem::take(&mut level.inner_signs);
            level.earlier_signs = level.earlier_signs.max(signs);
        }
        declarations += usize::from(outer.is_empty() && matches!(token, ";" | "}"));
        let refuse = |message| Err(Error::at(message, Span::from(at..at + token.len()), source));
        if level.signs + level.inner_signs > MOST_SIGNS {
            return refuse(format!(
                "an expression has over {MOST_SIGNS} operators; split it with `let`"
            ));
        } else if level.outer_elses + level.elses > MOST_ELSES {
            return refuse(format!(
                "`else` is nested over {MOST_ELSES} deep; use `switch` or a table"
            ));
        } else if declarations > MOST_DECLARATIONS {
            return refuse(format!("the shader has over {MOST_DECLARATIONS} declarations"));
        }
        previous = token;
    }
    Ok(())
}

/// Checks what nests by name: types and calls. An arena lists each item after those that it uses.
pub(crate) fn check_module(module: &Module, source: &str) -> Result<(), Error> {
    let mut depths = Vec::<usize>::new();
    for (handle, ty) in module.types.iter() {
        let inner = match &ty.inner {
            TypeInner::Array { base, .. } => Some(depths[base.index()]),
            TypeInner::Struct { members, .. } => {
                members.iter().map(|it| depths[it.ty.index()]).max()
            }
            _ => None,
        };
        if *depths.push_mut(inner.map_or(0, |depth| depth + 1)) > DEEPEST {
            let message = format!("types are nested over {DEEPEST} deep");
            return Err(Error::at(message, module.types.get_span(handle), source));
        }
    }

    let constants = count_parts(&module.global_expressions, None, module, source)?;
    let mut callees = Vec::new();
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    for function in module.functions.iter().map(|(_, function)| function).chain(entries) {
        count_parts(&function.expressions, Some(&constants), module, source)?;
        let inlined @ Inlined { depth, expressions } = Inlined::of(function, &callees);
        callees.push(inlined);
        let fault = if depth > DEEPEST {
            format!("nests calls over {DEEPEST} deep")
        } else if expressions > MOST_EXPRESSIONS {
            format!(
                "has over {MOST_EXPRESSIONS} expressions once its calls are inlined; use a loop"
            )
        } else {
            continue;
        };
        return Err(Error::new(format!(
            "`{}` {fault}",
            function.name.as_deref().unwrap_or_default()
        )));
    }
    Ok(())
}

/// How many parts each value has once it is written out. A few lines can double one many times.
/// `constants` has the answer for the module's own expressions, unless these are they.
fn count_parts(
    expressions: &Arena<Expression>,
    constants: Option<&[usize]>,
    module: &Module,
    source: &str,
) -> Result<Vec<usize>, Error> {
    let mut counts = Vec::new();
    for (handle, expression) in expressions.iter() {
        let parts = match expression {
            Expression::Compose { components, .. } => {
                components.iter().map(|part| counts[part.index()]).sum()
            }
            &Expression::Constant(constant) => {
                constants.unwrap_or(&counts)[module.constants[constant].init.index()]
            }
            _ => 1,
        };
        if *counts.push_mut(parts) > MOST_EXPRESSIONS {
            let message = format!("a value has over {MOST_EXPRESSIONS} parts; keep it in a buffer");
            return Err(Error::at(message, expressions.get_span(handle), source));
        }
    }
    Ok(counts)
}

/// A function with all that it calls.
#[derive(Clone, Copy)]
struct Inlined {
    depth: usize,
    expressions: usize,
}

impl Inlined {
    fn of(function: &Function, callees: &[Self]) -> Self {
        let mut inlined = Self { depth: 0, expressions: 1 + function.expressions.len() };
        inlined.add_calls(&function.body, callees);
        inlined
    }

    fn add_calls(&mut self, block: &Block, callees: &[Self]) {
        self.expressions = self.expressions.saturating_add(block.len());
        for statement in block {
            if let Statement::Call { function, .. } = statement {
                let callee = callees[function.index()];
                self.depth = self.depth.max(callee.depth + 1);
                self.expressions = self.expressions.saturating_add(callee.expressions);
            }
            children(statement).into_iter().for_each(|inner| self.add_calls(inner, callees));
        }
    }
}
