//! Quoted cells that run over several lines. The CSV reader takes everything after a stray quote
//! for one cell, later rows included, and never complains.

/// How many lines after its first a record's quoted cells take in. The error is the cause for a
/// message, with the line of the record on which the quote opens.
pub(super) fn further_lines(record: &str, delimiter: u8) -> Result<u64, (u64, &'static str)> {
    let (delimiter, mut rest, mut lines) = (char::from(delimiter), record, 0);
    loop {
        if let Some(quoted) = rest.strip_prefix('"') {
            let Some((cell, after)) = split_at_closing_quote(quoted) else {
                return Err((lines, "a quote opens here and is never closed"));
            };
            let trailer = after.split([delimiter, '\n']).next().unwrap_or("");
            if cell.contains('\n') && !trailer.trim().is_empty() {
                return Err((lines, "a quote opens here, and the next quote does not end a cell"));
            }
            lines += cell.matches('\n').count() as u64;
            rest = after;
        }
        match rest.split_once(delimiter) {
            Some((_, next)) => rest = next,
            None => return Ok(lines),
        }
    }
}

/// Two quotes together are one of the cell's own.
fn split_at_closing_quote(text: &str) -> Option<(&str, &str)> {
    let mut end = text.find('"')?;
    while text[end + 1..].starts_with('"') {
        end += 2 + text[end + 2..].find('"')?;
    }
    Some((&text[..end], &text[end + 1..]))
}
