//! Text that a spreadsheet would run as a formula. It is written after an apostrophe, which reading
//! takes off again.

use std::borrow::Cow;

/// Earlier apostrophes do not count, so that adding one can always be undone.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.trim_start().starts_with(['=', '+', '-', '@']) && !text.parse().is_ok_and(f64::is_finite)
}

pub(super) fn escape(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

pub(super) fn unescape(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}
