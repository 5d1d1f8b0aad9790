//! The parts of WGSL's subgroup extension that naga does not read.

use std::borrow::Cow;

use crate::tokens::tokens;

const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

/// The same shader as naga takes it. Everything stays on its line and in its column.
pub(crate) fn for_naga(source: &str) -> Cow<'_, str> {
    let mut source = Cow::Borrowed(source);
    if !source.contains("subgroup") {
        return source;
    }
    let text = source.clone();
    let tokens: Vec<_> = tokens(&text).collect();
    let is_directive = |it: &&[_]| matches!(it, [(_, "enable" | "requires" | "diagnostic"), ..]);
    for directive in tokens.split_inclusive(|&(_, token)| token == ";").take_while(is_directive) {
        for &(at, token) in needless(directive) {
            source.to_mut().replace_range(at..at + token.len(), &" ".repeat(token.len()));
        }
    }
    let mut calls =
        tokens.windows(3).filter(|it| matches!(it, [_, (_, "subgroupElect"), (_, "(")]));
    let is_defined = || {
        tokens
            .windows(2)
            .any(|it| matches!(it, [(_, "fn" | "struct" | "alias"), (_, "subgroupElect")]))
    };
    if calls.next().is_some() && !is_defined() {
        *source.to_mut() += ELECT;
    }
    source
}

/// The tokens of a directive that ask for what naga has without being asked.
fn needless<'a, 'b>(directive: &'a [(usize, &'b str)]) -> Vec<&'a (usize, &'b str)> {
    let names: &[_] = match directive[0].1 {
        "enable" => &["subgroups"],
        "requires" => &["subgroup_id", "subgroup_uniformity"],
        _ => return Vec::new(),
    };
    let [_, list @ .., (_, ";")] = directive else { return Vec::new() };
    // Each name has the comma after it, and a list may end with one.
    let (dropped, kept): (Vec<_>, Vec<_>) =
        list.split_inclusive(|&(_, token)| token == ",").partition(|it| names.contains(&it[0].1));
    match kept.is_empty() && !dropped.is_empty() {
        true => directive.iter().collect(),
        false => dropped.into_iter().flatten().collect(),
    }
}
