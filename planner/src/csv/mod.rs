//! Problems and plans as CSV, in MiniMalloc's format: `id,lower,upper,size`, and optionally
//! `alignment`, `offset` and `hint`.
//!
//! The reader takes files as people and spreadsheets save them, and refuses what it would have to
//! guess.
//!
//! ```
//! use polydev_planner::{Options, csv::Table};
//!
//! let table = Table::read("ID;Size;Start;End\na;8;0;1\nb;4;2;3\n".as_bytes())?;
//! let plan = table.problem().plan(&Options::new())?;
//! let mut output = Vec::new();
//! table.write(&plan, &mut output)?;
//! assert_eq!(output, b"id,lower,upper,size,offset\na,0,2,8,0\nb,2,4,4,0\n");
//! # Ok::<(), polydev_planner::Error>(())
//! ```

mod formula;
mod header;
mod number;
mod quotes;
mod row;
mod table;
mod text;
mod unread;

pub use table::Table;
