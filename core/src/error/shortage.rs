//! What would help when device memory has run out.

use super::Error;

impl Error {
    /// Corrects how much spilling could have freed, if memory has run out.
    #[cold]
    pub(crate) fn with_spillable(mut self, correct: impl FnOnce(usize) -> usize) -> Self {
        if let Self::OutOfMemory { spillable, .. } = &mut self {
            *spillable = correct(*spillable);
        }
        self
    }
}

pub(super) fn advice(error: &Error) -> String {
    let &Error::OutOfMemory { requested, live, cached, limit, spillable, ref cause, .. } = error
    else {
        return String::new();
    };
    let can_raise = matches!(error, Error::OutOfMemory { limit_can_be_raised: true, .. });
    let room = limit.filter(|_| cause.is_none()).map(|limit| limit.saturating_sub(live + cached));
    let could_fit = limit.is_none_or(|limit| requested <= limit);
    let shortfall = room.map_or(1, |room| requested.saturating_sub(room).max(1));
    let remedies = [
        (could_fit && live > 0, "free some memory"),
        (can_raise && cause.is_none(), "raise `memory_limit`"),
        (could_fit && spillable >= shortfall, "turn `spill` on"),
        (
            could_fit && !can_raise && cached >= requested.max(1),
            "set `memory_limit`, under which little is stranded between buffers",
        ),
    ];
    let helpful: Vec<_> = remedies.iter().filter(|it| it.0).map(|it| it.1).collect();
    if helpful.is_empty() { "ask for less".into() } else { helpful.join(", or ") }
}
