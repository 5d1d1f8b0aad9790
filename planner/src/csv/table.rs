//! A whole file: read as a problem, written back with a plan.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use csv::StringRecord;

use super::formula::{escape, unescape};
use super::header::{Column, Header};
use super::quotes;
use super::row::Row;
use super::text::{self, Record, Records, excerpt};
use super::unread::Lines;
use crate::{Buffer, Error, Plan, Problem, Result};

const MAX_BUFFERS: usize = 4_000_000;
/// Short rows are padded to the header's width, so the file's size does not bound the cells.
const MAX_OTHER_CELLS: usize = 64_000_000;

/// The contents of a CSV file of buffers.
#[derive(Clone, Debug)]
pub struct Table {
    problem: Problem,
    header: Header,
    /// The cells of the columns that are only carried to the output, row after row.
    other_cells: StringRecord,
    warnings: Vec<String>,
}

impl Table {
    /// Reads the file at `path`. One that is too large is refused unread.
    ///
    /// # Errors
    /// Those of [`Table::read`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let file = File::open(path)?;
        text::require_size(file.metadata()?.len())?;
        Self::read(file)
    }

    /// Reads up to 256 MiB and 4,000,000 buffers.
    ///
    /// # Errors
    /// [`Error::Csv`] with the line and the cause, or [`Error::Io`].
    pub fn read(input: impl Read) -> Result<Self> {
        let mut warnings = Vec::new();
        let text = text::decode(input, &mut warnings)?;
        let (header, body) = Header::find(&text)?;
        warnings.extend(header.others.iter().map(|(position, name)| {
            if header.names[*position] == "gaps" {
                "the column \"gaps\" is ignored: each buffer keeps its bytes for its whole lifetime"
                    .to_owned()
            } else {
                format!("the column {} is ignored", excerpt(name))
            }
        }));

        let (mut buffers, mut lines) = (Vec::new(), Vec::new());
        let mut other_cells = StringRecord::new();
        let mut records = Records::new(body, header.delimiter);
        let (mut comments, mut within_cells) = (Lines::default(), Lines::default());
        while let Some(Record { line, text, cells: record }) = records.next()? {
            let line = header.line + line;
            let further =
                quotes::further_lines(text, header.delimiter).map_err(|(below, reason)| {
                    Error::Csv { line: line + below, reason: reason.into() }
                })?;
            within_cells.add(line + 1..=line + further);
            if line == header.line {
                continue;
            }
            let refuse = |reason| Error::Csv { line, reason };
            if buffers.len() == MAX_BUFFERS || other_cells.len() > MAX_OTHER_CELLS {
                return Err(refuse(format!(
                    "the input is over the limit of {MAX_BUFFERS} buffers or {MAX_OTHER_CELLS} cells"
                )));
            }
            let row = Row { header: &header, record };
            match row.buffer() {
                Ok(buffer) => buffers.push(buffer),
                Err(_) if record[0].trim_start().starts_with("# ") => {
                    comments.add(line..=line);
                    continue;
                }
                Err(reason) => return Err(refuse(reason)),
            }
            lines.push(line);
            other_cells.extend(header.others.iter().map(|&(at, _)| unescape(row.cell_at(at))));
        }
        let unread = [
            (titles(&text, &header), "ignored, being above the header"),
            (comments, "ignored as a comment"),
            (within_cells, "read as part of a quoted cell from an earlier line, and not as a row"),
        ];
        warnings.extend(unread.iter().filter_map(|(lines, why)| lines.warning(why)));
        refuse_duplicates(&buffers, &lines)?;
        refuse_totals(&buffers, &lines)?;
        let problem = Problem::new(buffers).map_err(|error| match error {
            Error::InvalidBuffer { index, .. } => {
                Error::Csv { line: lines[index], reason: error.to_string() }
            }
            other => other,
        })?;
        Ok(Self { problem, header, other_cells, warnings })
    }

    /// The file's buffers, in the order of its rows.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// What the reader ignored or assumed. Show these to the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Writes the table as plain CSV with the standard column names, and adds `offset`, and `arena`
    /// if there are several.
    ///
    /// # Errors
    /// Those of `output`, and [`io::ErrorKind::InvalidInput`] if the plan has another number of
    /// buffers than the table.
    pub fn write(&self, plan: &Plan, output: impl Write) -> io::Result<()> {
        plan.require_buffers(self.problem.buffers().len())?;
        self.write_rows(plan, csv::Writer::from_writer(output)).map_err(|error| {
            // The crate's own conversion hides the kind, and callers look for a broken pipe.
            match error.kind() {
                csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
                _ => error.into(),
            }
        })
    }

    fn write_rows(&self, plan: &Plan, mut writer: csv::Writer<impl Write>) -> csv::Result<()> {
        use Column::{Alignment, Arena, Hint, Id, Lower, Offset, Size, Upper};
        let mut columns = vec![Id, Lower, Upper, Size, Alignment, Hint];
        columns.retain(|&column| self.header.position(column).is_some());
        columns.push(Offset);
        columns.extend((plan.arena_sizes().len() > 1).then_some(Arena));
        let other_names = self.header.others.iter().map(|(_, name)| unescape(name));
        let names = columns.iter().map(|column| column.name()).chain(other_names);
        writer.write_record(names.map(|name| escape(name).into_owned()))?;

        let mut other_cells = self.other_cells.iter();
        for (buffer, placement) in self.problem.buffers().iter().zip(plan.placements()) {
            for column in &columns {
                writer.write_field(match column {
                    Id => escape(&buffer.id).into_owned(),
                    Lower => buffer.lifetime.start.to_string(),
                    Upper => buffer.lifetime.end.to_string(),
                    Size => buffer.size.to_string(),
                    Alignment => buffer.alignment.to_string(),
                    Hint => buffer.hint.map_or("-1".to_owned(), |hint| hint.to_string()),
                    Offset => placement.offset.to_string(),
                    Arena => placement.arena.to_string(),
                })?;
            }
            let others = other_cells.by_ref().take(self.header.others.len());
            writer.write_record(others.map(|cell| escape(cell).into_owned()))?;
        }
        Ok(writer.flush()?)
    }
}

/// The lines above the header that have any content.
fn titles(text: &str, header: &Header) -> Lines {
    let is_blank = |letter: char| letter.is_whitespace() || letter == char::from(header.delimiter);
    let mut titles = Lines::default();
    for (line, _) in (1..header.line).zip(text.lines()).filter(|(_, it)| !it.chars().all(is_blank))
    {
        titles.add(line..=line);
    }
    titles
}

fn refuse_duplicates(buffers: &[Buffer], lines: &[u64]) -> Result<()> {
    let mut seen = HashMap::with_capacity(buffers.len());
    for (buffer, &line) in buffers.iter().zip(lines) {
        if let Some(first) = seen.insert(buffer.id.as_str(), line) {
            let reason =
                format!("duplicate id {}, first used on line {first}", excerpt(&buffer.id));
            return Err(Error::Csv { line, reason });
        }
    }
    Ok(())
}

/// A spreadsheet's row of totals would pass for one huge buffer.
fn refuse_totals(buffers: &[Buffer], lines: &[u64]) -> Result<()> {
    if let ([rest @ .., last], [_, _, .., line]) = (buffers, lines)
        && last.id.to_lowercase().contains("total")
        && u128::from(last.size) == rest.iter().map(|buffer| u128::from(buffer.size)).sum()
    {
        let reason = "this looks like a row of totals; delete it, or rename the buffer".to_owned();
        return Err(Error::Csv { line: *line, reason });
    }
    Ok(())
}
