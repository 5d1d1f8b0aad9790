//! Writing results to standard output. A closed pipe is an error here, and never a panic.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

/// A longer cell sticks out of its column, and does not widen every other row.
const WIDEST_COLUMN: usize = 120;

/// Prints `report` as one JSON object, or else as text.
pub(crate) fn print(report: &(impl Serialize + Display), json: bool) -> anyhow::Result<()> {
    let text = if json { serde_json::to_string(report)? + "\n" } else { report.to_string() };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// A size for people, such as `1.5 MiB`.
pub(crate) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// Text from a file or a driver, with control characters spelt out so that a terminal obeys none.
pub(crate) fn printable(text: &str) -> String {
    let spell = |letter: char| {
        if letter.is_control() { letter.escape_default().collect() } else { String::from(letter) }
    };
    text.chars().map(spell).collect()
}

/// Rows in aligned columns. The first `left` columns are set left, and the rest right.
pub(crate) fn table(rows: &[Vec<String>], left: usize) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count().min(WIDEST_COLUMN)).max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if column < left { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        };
        let cells: Vec<_> = row.iter().zip(&widths).enumerate().map(pad).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
