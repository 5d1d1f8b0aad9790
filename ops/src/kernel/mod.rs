//! Writing a family's WGSL into a kernel for one kind of call, and launching it.
//!
//! A family describes one launch as a [`Pass`]: its source, operands and values. What decides the
//! kernel's text is a list of `declaration`s, which is also the key in the cache. On a miss, `source`
//! and `storage` write the code that the declarations stand for, and `link` adds what that uses from
//! the library in `wgsl/`. `fold`, `rows` and `product` are the ways in which most work is dealt out.

mod arithmetic;
mod cache;
mod declaration;
mod fold;
mod link;
mod pass;
mod planned;
mod product;
mod rows;
mod source;
mod storage;
mod unroll;

pub(crate) use arithmetic::Arithmetic;
pub(crate) use cache::Kernels;
pub(crate) use declaration::{Mode, Step};
pub(crate) use fold::{Fold, Spread};
pub(crate) use pass::{Axes, Pass, window};
pub(crate) use planned::Planned;
pub(crate) use product::Product;
pub(crate) use storage::{RUN, has_runs};

/// WGSL that several families share.
pub(crate) const COMBINE: &str = include_str!("wgsl/combine.wgsl");
pub(crate) const LINES: &str = include_str!("wgsl/lines.wgsl");
pub(crate) const MOMENTS: &str = include_str!("wgsl/moments.wgsl");
pub(crate) const WINDOW: &str = include_str!("wgsl/window.wgsl");
