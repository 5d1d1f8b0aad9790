//! Pointer parameters of the C functions. Only a C caller can make one, and it vouches for it.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use crate::status::{INVALID_VALUE, Outcome, require};

/// Where a function puts a result.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub(crate) fn set(&self, value: T) -> Outcome {
        self.set_all(&[value])
    }

    /// For a parameter that may be null.
    pub(crate) fn set_if_wanted(&self, value: T) -> Outcome {
        if self.0.is_null() { Ok(()) } else { self.set(value) }
    }

    pub(crate) fn set_all(&self, values: &[T]) -> Outcome {
        require(!self.0.is_null(), INVALID_VALUE, "a result pointer is null")?;
        // SAFETY: the function's contract makes the caller provide room for its results.
        unsafe { self.0.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(())
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits in `capacity` bytes with a closing NUL.
    pub(crate) fn set_text(&self, text: &str, capacity: usize) -> Outcome {
        require(capacity > 0, INVALID_VALUE, "a text buffer is empty")?;
        let kept = &text.as_bytes()[..text.len().min(capacity - 1)];
        self.set_all(&[kept, &[0]].concat())
    }
}

/// An array whose length another parameter gives.
#[repr(transparent)]
pub(crate) struct Array<T>(*const T);

impl<T> Array<T> {
    pub(crate) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub(crate) fn first(&self, len: usize) -> Outcome<&[T]> {
        if len == 0 {
            return Ok(&[]);
        }
        require(!self.is_null(), INVALID_VALUE, "an array is null")?;
        // SAFETY: the function's contract makes the caller provide `len` elements.
        Ok(unsafe { std::slice::from_raw_parts(self.0, len) })
    }
}

/// A string that ends in NUL. Null reads as empty.
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

impl Text {
    pub(crate) fn get(&self) -> Cow<'_, str> {
        if self.0.is_null() {
            return Cow::Borrowed("");
        }
        // SAFETY: the function's contract makes the caller provide a C string.
        unsafe { CStr::from_ptr(self.0) }.to_string_lossy()
    }
}
