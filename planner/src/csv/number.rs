//! Whole numbers as spreadsheets write them, where only one reading is possible.

const GROUP_MARKS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}', '_'];
const NOT_WHOLE: &str = "is not a whole number";
const OVERFLOWS: &str = "overflows 64 bits";

/// The value of `cell`, or what is wrong with it, worded to follow the cell in a message.
pub(super) fn parse(cell: &str) -> Result<i128, &'static str> {
    if let Ok(plain) = cell.parse::<i64>() {
        return Ok(plain.into());
    }
    let (sign, text) = match cell.strip_prefix(['-', '\u{2212}']) {
        Some(text) => (-1, text),
        None => (1, cell.strip_prefix('+').unwrap_or(cell)),
    };
    let digits = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => scientific(mantissa, exponent)?,
        None => grouped(text)?,
    };
    Ok(sign * i128::from(digits.parse::<u64>().map_err(|_| OVERFLOWS)?))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_zeros(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'0')
}

/// The digits of `1.048576E+06`. With fewer digits, a spreadsheet may have rounded the number.
fn scientific(mantissa: &str, exponent: &str) -> Result<String, &'static str> {
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let exponent: usize = exponent.parse().map_err(|_| NOT_WHOLE)?;
    if !is_digits(&[whole, fraction].concat()) {
        return Err(NOT_WHOLE);
    }
    match fraction.split_at_checked(exponent) {
        Some((digits, rest)) if is_zeros(rest) => Ok([whole, digits].concat()),
        Some(_) => Err(NOT_WHOLE),
        None if exponent >= 20 => Err(OVERFLOWS),
        None => Err("is ambiguous: a spreadsheet may have rounded it; write every digit"),
    }
}

/// The digits of `1,048,576`, `1 024` or `1024.00`.
fn grouped(text: &str) -> Result<String, &'static str> {
    let mut whole = text;
    if let Some(at) = text.rfind(['.', ',']) {
        let (before, mark, after) = (&text[..at], &text[at..=at], &text[at + 1..]);
        if is_leading_group(before) && after.len() == 3 && is_digits(after) {
            return Err("is ambiguous: its mark may group thousands or start a fraction; write \
                        digits only");
        }
        if !before.contains(mark) {
            if !is_zeros(after) {
                return Err(NOT_WHOLE);
            }
            whole = before;
        }
    }
    let Some(mark) = whole.chars().find(|c| GROUP_MARKS.contains(c)) else {
        return if is_digits(whole) { Ok(whole.to_owned()) } else { Err(NOT_WHOLE) };
    };
    let mut groups = whole.split(mark);
    if groups.next().is_some_and(is_leading_group) && groups.all(|g| g.len() == 3 && is_digits(g)) {
        Ok(whole.replace(mark, ""))
    } else {
        Err(NOT_WHOLE)
    }
}

fn is_leading_group(text: &str) -> bool {
    text.len() <= 3 && is_digits(text) && !text.starts_with('0')
}
