//! A static memory planner: it packs buffers whose lifetimes are known into as few bytes as it can.
//! It knows no device.
//!
//! Make a [`Problem`] from [`Buffer`]s, from a [`Graph`] of steps or from a [CSV file](csv), then
//! call [`Problem::plan`]. The algorithms are in the private module `solver`.
//!
//! ```
//! use polydev_planner::{Buffer, Options, Problem};
//!
//! let problem = Problem::new(vec![
//!     Buffer::new("input", 0..2, 300),
//!     Buffer::new("hidden", 1..3, 100),
//!     Buffer::new("output", 2..4, 200),
//! ])?;
//! let plan = problem.plan(&Options::new())?;
//! assert_eq!(plan.height(), 400);
//! assert!(plan.is_optimal());
//! # Ok::<(), polydev_planner::Error>(())
//! ```

#![forbid(unsafe_code)]

mod buffer;
mod check;
pub mod csv;
mod error;
mod graph;
mod options;
mod plan;
mod problem;
mod solver;
pub mod svg;

pub use buffer::Buffer;
pub use error::{Error, Result};
pub use graph::Graph;
pub use options::Options;
pub use plan::{Placement, Plan};
pub use problem::Problem;
