//! Why there is no plan.

/// The result of a planner's call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a problem could not be read, made or planned.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A buffer contradicts itself, another buffer or the options.
    #[error("buffer {id:?}: {reason}")]
    #[non_exhaustive]
    InvalidBuffer {
        /// Its index in the problem.
        index: usize,
        /// Its id.
        id: String,
        /// What is wrong with it.
        reason: String,
    },
    /// An option or an index makes no sense.
    #[error("{0}")]
    InvalidArgument(String),
    /// More bytes are live at one moment than the capacity holds.
    #[error(
        "proved impossible: the capacity is {capacity} bytes, but {lower_bound} bytes are live at \
         time {time}, the busiest moment"
    )]
    #[non_exhaustive]
    BelowLowerBound {
        /// The capacity that was asked for.
        capacity: u64,
        /// The peak of live bytes.
        lower_bound: u64,
        /// The first moment of that peak.
        time: i64,
    },
    /// The live bytes fit at each moment, but no arrangement of them does.
    #[error(
        "proved impossible: no arrangement fits in {capacity} bytes; the lowest plan found needs \
         {height}"
    )]
    #[non_exhaustive]
    Impossible {
        /// The capacity that was asked for.
        capacity: u64,
        /// The height of the lowest plan found.
        height: u64,
    },
    /// The search ended with neither a plan within the capacity nor a proof that there is none.
    #[error(
        "not found in time: a plan within {capacity} bytes may exist, but the lowest found needs \
         {height}; allow a longer search or a larger capacity"
    )]
    #[non_exhaustive]
    NotFound {
        /// The capacity that was asked for.
        capacity: u64,
        /// The height of the lowest plan found.
        height: u64,
    },
    /// The checker refused a plan.
    #[error("invalid plan: {0}")]
    InvalidPlan(String),
    /// A line of a CSV file is wrong.
    #[error("line {line}: {reason}")]
    #[non_exhaustive]
    Csv {
        /// The line, counted from 1.
        line: u64,
        /// What is wrong with it.
        reason: String,
    },
    /// A file could not be read, or is over the size limit.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
