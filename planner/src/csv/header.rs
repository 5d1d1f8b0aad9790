//! Finds the header, and with it the delimiter and the meaning of each column.

use super::text::{Records, clean, excerpt};
use crate::{Error, Result};

/// How far down the header may be.
const MAX_TITLE_LINES: usize = 100;
const MAX_COLUMNS: usize = 1000;

/// A column that the planner understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Id,
    Lower,
    Upper,
    Size,
    Alignment,
    Hint,
    Offset,
    Arena,
}

impl Column {
    const REQUIRED: [Self; 4] = [Self::Id, Self::Lower, Self::Upper, Self::Size];

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "id" | "buffer" | "buffer_id" => Self::Id,
            "lower" | "begin" | "start" => Self::Lower,
            "upper" | "end" => Self::Upper,
            "size" => Self::Size,
            "alignment" => Self::Alignment,
            "hint" => Self::Hint,
            "offset" => Self::Offset,
            "arena" => Self::Arena,
            _ => return None,
        })
    }

    pub(super) fn name(self) -> &'static str {
        ["id", "lower", "upper", "size", "alignment", "hint", "offset", "arena"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub(super) struct Header {
    /// The header's line, counted from 1.
    pub(super) line: u64,
    pub(super) delimiter: u8,
    /// Each cell of the header, in lower case and with underscores between words.
    pub(super) names: Vec<String>,
    positions: [Option<usize>; 8],
    /// The position and spelling of each named column that means nothing to the planner.
    pub(super) others: Vec<(usize, String)>,
}

impl Header {
    /// The header, and the text from its line on.
    pub(super) fn find(text: &str) -> Result<(Self, &str)> {
        let mut closest: Option<Self> = None;
        let mut start = 0;
        for (line, content) in (1..).zip(text.split_inclusive('\n').take(MAX_TITLE_LINES)) {
            for delimiter in *b",;\t|" {
                let header = Self::parse(content, line, delimiter)?;
                if header.missing().is_empty() {
                    header.refuse_repeats()?;
                    return Ok((header, &text[start..]));
                }
                if header.missing().len() < closest.as_ref().map_or(4, |c| c.missing().len()) {
                    closest = Some(header);
                }
            }
            start += content.len();
        }
        let (line, fault) = match closest {
            Some(header) => (header.line, format!("no column {}", header.missing().join(" or "))),
            None if text.trim().is_empty() => (1, "the file is empty".to_owned()),
            None => (1, "no header".to_owned()),
        };
        let reason = format!("{fault}; the header must name id, lower, upper and size");
        Err(Error::Csv { line, reason })
    }

    pub(super) fn position(&self, column: Column) -> Option<usize> {
        self.positions[column as usize]
    }

    fn parse(content: &str, line: u64, delimiter: u8) -> Result<Self> {
        let mut header =
            Self { line, delimiter, names: Vec::new(), positions: [None; 8], others: Vec::new() };
        if content.bytes().filter(|&byte| byte == delimiter).nth(MAX_COLUMNS).is_some() {
            return Ok(header);
        }
        if let Some(record) = Records::new(content, delimiter).next()? {
            for (position, cell) in record.cells.iter().map(clean).enumerate() {
                let name = cell.trim_start_matches(['#', ' ']).to_lowercase();
                let name = name.replace([' ', '-'], "_");
                match Column::named(&name) {
                    Some(column) => header.positions[column as usize] = Some(position),
                    None if cell.is_empty() => {}
                    None => header.others.push((position, cell.to_owned())),
                }
                header.names.push(name);
            }
        }
        Ok(header)
    }

    fn missing(&self) -> Vec<&'static str> {
        let absent = |column: &Column| self.position(*column).is_none();
        Column::REQUIRED.into_iter().filter(absent).map(Column::name).collect()
    }

    fn refuse_repeats(&self) -> Result<()> {
        for (position, name) in self.names.iter().enumerate() {
            let last = Column::named(name).and_then(|column| self.position(column));
            if let Some(last) = last.filter(|&last| last != position) {
                let (first, second) = (excerpt(name), excerpt(&self.names[last]));
                let reason = format!("the columns {first} and {second} mean the same; remove one");
                return Err(Error::Csv { line: self.line, reason });
            }
        }
        Ok(())
    }
}
