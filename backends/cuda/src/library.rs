//! Tables of C functions, resolved all at once.
//!
//! cudarc's own wrappers panic at the first call of a missing symbol, and return an enum that a
//! newer library's error code would make invalid. A table has cudarc's signatures, which the
//! compiler checks, with an integer for the result.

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
