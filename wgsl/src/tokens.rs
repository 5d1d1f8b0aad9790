//! WGSL as tokens, for what must be known before naga reads it.

/// Each word, number and sign with its offset. Comments and blanks are left out.
pub(crate) fn tokens(source: &str) -> impl Iterator<Item = (usize, &str)> {
    const LINE_ENDS: [char; 7] = ['\n', '\x0b', '\x0c', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let (mut rest, mut comments) = (source, 0);
    std::iter::from_fn(move || {
        loop {
            let (at, first) = (source.len() - rest.len(), rest.chars().next()?);
            let (length, is_token) = if rest.starts_with("/*") {
                comments += 1;
                (2, false)
            } else if comments > 0 && rest.starts_with("*/") {
                comments -= 1;
                (2, false)
            } else if comments > 0 || first.is_whitespace() {
                (first.len_utf8(), false)
            } else if rest.starts_with("//") {
                (rest.find(LINE_ENDS).unwrap_or(rest.len()), false)
            } else if is_word(first) {
                let goes_on = |letter| is_word(letter) || letter == '.' && first.is_ascii_digit();
                (rest.find(|letter| !goes_on(letter)).unwrap_or(rest.len()), true)
            } else {
                (first.len_utf8(), true)
            };
            let token;
            (token, rest) = rest.split_at(length);
            if is_token {
                return Some((at, token));
            }
        }
    })
}
