//! From bytes to records: the size limit, encodings, line ends and line numbers.

use std::io::{self, Read};

use csv::StringRecord;
use encoding_rs::{Encoding, WINDOWS_1252};

use crate::{Error, Result};

const MAX_FILE_BYTES: u64 = 256 << 20;

pub(super) fn require_size(bytes: u64) -> io::Result<()> {
    if bytes <= MAX_FILE_BYTES {
        return Ok(());
    }
    let reason = format!("the input is over the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Err(io::Error::new(io::ErrorKind::FileTooLarge, reason))
}

/// Reads all of `input` as text whose lines end in `\n`.
pub(super) fn decode(input: impl Read, warnings: &mut Vec<String>) -> Result<String> {
    let mut bytes = Vec::new();
    input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    require_size(bytes.len() as u64)?;
    let text = if let Some((encoding, _)) = Encoding::for_bom(&bytes) {
        let (text, damaged) = encoding.decode_with_bom_removal(&bytes);
        if damaged {
            let line = text.split('\u{fffd}').next().unwrap_or("").split('\n').count() as u64;
            return Err(Error::Csv { line, reason: format!("not valid {}", encoding.name()) });
        }
        text.into_owned()
    } else {
        String::from_utf8(bytes).unwrap_or_else(|error| {
            warnings.push("the file is not UTF-8, so it is read as Windows-1252".to_owned());
            WINDOWS_1252.decode_without_bom_handling(error.as_bytes()).0.into_owned()
        })
    };
    let text =
        if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text };
    if let Some((before, _)) = text.split_once('\0') {
        let reason = "this is not a text file; save it as CSV in UTF-8".to_owned();
        return Err(Error::Csv { line: before.split('\n').count() as u64, reason });
    }
    Ok(text)
}

/// The records of a text that have any content.
pub(super) struct Records<'a> {
    text: &'a str,
    reader: csv::Reader<&'a [u8]>,
    record: StringRecord,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, delimiter: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        Self { text, reader, record: StringRecord::new() }
    }

    /// The next record.
    pub(super) fn next(&mut self) -> Result<Option<Record<'_>>> {
        loop {
            // The reader's position is before the empty lines that it is about to skip.
            let position = self.reader.position();
            let rest = &self.text[position.byte() as usize..];
            let start = self.text.len() - rest.trim_start_matches('\n').len();
            let line = position.line() - 1 + (start as u64 - position.byte());
            if !self.reader.read_record(&mut self.record).map_err(io::Error::from)? {
                return Ok(None);
            }
            if !self.record.as_slice().trim().is_empty() {
                let text = &self.text[start..self.reader.position().byte() as usize];
                return Ok(Some(Record { line, text, cells: &self.record }));
            }
        }
    }
}

pub(super) struct Record<'a> {
    /// The line of the text on which it starts, counted from 0.
    pub(super) line: u64,
    /// As it is written.
    pub(super) text: &'a str,
    pub(super) cells: &'a StringRecord,
}

/// A cell without the spaces around it. After a space the CSV reader takes quotes for content, so
/// those go too.
pub(super) fn clean(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = || trimmed.strip_prefix('"')?.strip_suffix('"');
    if cell.starts_with(' ') { quoted().unwrap_or(trimmed) } else { trimmed }
}

/// The start of a cell, quoted for a message.
pub(super) fn excerpt(cell: &str) -> String {
    match cell.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &cell[..end]),
        None => format!("{cell:?}"),
    }
}
