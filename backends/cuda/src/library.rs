//! Loading NVIDIA's libraries, and their tables of C functions, which are resolved all at once.
//!
//! cudarc's own wrappers panic at the first call of a missing symbol, and return an enum that a
//! newer library's error code would make invalid. A table has cudarc's signatures, which the
//! compiler checks, with an integer for the result.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use libloading::Library;

use crate::system;

/// Loads a library for the rest of the process. `Ok(None)` for a bare name that does not load, since
/// most of those are simply not installed.
///
/// # Safety
/// The library's initialisers are sound.
pub(crate) unsafe fn open(path: &Path) -> Result<Option<&'static Library>, String> {
    static LOADED: Mutex<BTreeMap<PathBuf, &Library>> = Mutex::new(BTreeMap::new());
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(library) = loaded.get(path) {
        return Ok(Some(library));
    }
    // SAFETY: the contracts are the same.
    let library = unsafe { system::load(path) };
    match library {
        Ok(library) => Ok(Some(loaded.entry(path.into()).or_insert(Box::leak(Box::new(library))))),
        Err(_) if path.is_relative() => Ok(None),
        Err(error) => Err(format!("does not load: {}", error.source().unwrap_or(&error))),
    }
}

/// Declares a table. Its `load` gives the name of the first function that the library lacks.
macro_rules! function_table {
    ($table:ident from $bindings:ident -> $result:ty { $($name:ident($($type:ty),*);)* }) => {
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            $(pub(crate) $name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        $(const _: unsafe fn($($type),*) -> $result = $bindings::$name;)*

        impl $table {
            /// # Safety
            /// The library's functions have these signatures, and it outlives the table.
            unsafe fn load(library: &libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the caller vouches for the signature and the lifetime.
                    $($name: *unsafe { library.get(stringify!($name)) }.or(Err(stringify!($name)))?,)*
                })
            }
        }
    };
}

pub(crate) use function_table;
