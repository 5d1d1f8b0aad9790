//! The one error type, and how naga's errors become it.

use std::fmt::{self, Write};

use naga::Span;

/// How many characters of a long source line are shown on each side of the fault.
const EXCERPT_RADIUS: usize = 100;

/// A shader that is not valid, or that uses something which cannot be translated.
///
/// It displays as the message, then the line and column, then the source line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Location {
    line: usize,
    column: usize,
    excerpt: String,
}

impl Error {
    /// The line at fault, counted from 1, if the error has a place in the source.
    pub fn line(&self) -> Option<usize> {
        self.location.as_ref().map(|location| location.line)
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: None }
    }

    pub(crate) fn at(message: impl Into<String>, span: Span, source: &str) -> Self {
        Self { message: message.into(), location: Location::of(span, source) }
    }

    pub(crate) fn from_parse(error: &naga::front::wgsl::ParseError, source: &str) -> Self {
        let mut message = error.message().to_owned();
        for detail in error.labels().map(|(_, label)| label).chain(error.notes()) {
            if !message.contains(detail) {
                let _ = write!(message, "; {detail}");
            }
        }
        let span = error.labels().next().map_or(Span::UNDEFINED, |(span, _)| span);
        Self::at(message, span, source)
    }

    pub(crate) fn from_validation(
        error: &naga::WithSpan<naga::valid::ValidationError>,
        source: &str,
    ) -> Self {
        // The spans narrow from the whole function down to the expression.
        let span = error.spans().last().map_or(Span::UNDEFINED, |(span, _)| *span);
        Self::at(with_causes(error.as_inner()), span, source)
    }
}

/// Joins an error's message with those of its causes.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl Location {
    fn of(span: Span, source: &str) -> Option<Self> {
        let (before, after) = source.split_at_checked(span.to_range()?.start)?;
        let start_of_line = before.rsplit('\n').next().unwrap_or_default();
        let offset = start_of_line.chars().count();
        let left = start_of_line.chars().skip(offset.saturating_sub(EXCERPT_RADIUS));
        let right = after.lines().next().unwrap_or_default().chars().take(EXCERPT_RADIUS);
        let excerpt: String =
            left.chain(right).map(|c| if c.is_control() { ' ' } else { c }).collect();
        Some(Self {
            line: before.matches('\n').count() + 1,
            column: offset + 1,
            excerpt: excerpt.trim().to_owned(),
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.location {
            Some(Location { line, column, excerpt }) => {
                write!(f, "\n  at line {line}, column {column}: {excerpt}")
            }
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
