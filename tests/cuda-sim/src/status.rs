//! The `CUresult` codes, and the two ways in which a call fails.

pub(crate) type Code = u32;
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) enum Failure {
    /// A correct program can meet this.
    Error(Code),
    /// The caller broke a rule, which a real driver may or may not notice.
    Misuse(Code, String),
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self::Error(code)
    }
}

pub(crate) fn misuse(code: Code, what: impl Into<String>) -> Failure {
    Failure::Misuse(code, what.into())
}

/// Fails as misuse unless the rule `holds`.
pub(crate) fn require(holds: bool, code: Code, otherwise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(misuse(code, otherwise)) }
}

/// Whether the code leaves its context unusable for good.
pub(crate) fn is_sticky(code: Code) -> bool {
    matches!(code, ECC_UNCORRECTABLE | ILLEGAL_ADDRESS | LAUNCH_TIMEOUT | 710 | 714..=LAUNCH_FAILED)
}

pub(crate) const SUCCESS: Code = 0;

macro_rules! errors {
    ($($name:ident = $code:literal,)*) => {
        $(pub(crate) const $name: Code = $code;)*

        /// The code's name in `cuda.h`, ending in NUL.
        pub(crate) fn name(code: Code) -> Option<&'static str> {
            match code {
                SUCCESS => Some("CUDA_SUCCESS\0"),
                $($name => Some(concat!("CUDA_ERROR_", stringify!($name), "\0")),)*
                _ => None,
            }
        }
    };
}

errors! {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    DEINITIALIZED = 4,
    STUB_LIBRARY = 34,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    ECC_UNCORRECTABLE = 214,
    PEER_ACCESS_UNSUPPORTED = 217,
    INVALID_PTX = 218,
    UNSUPPORTED_PTX_VERSION = 222,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    LAUNCH_TIMEOUT = 702,
    PEER_ACCESS_ALREADY_ENABLED = 704,
    HOST_MEMORY_ALREADY_REGISTERED = 712,
    HOST_MEMORY_NOT_REGISTERED = 713,
    LAUNCH_FAILED = 719,
    NOT_SUPPORTED = 801,
    UNKNOWN = 999,
}
