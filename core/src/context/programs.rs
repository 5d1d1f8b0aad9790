//! The cache of compiled kernels.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Context, exit};
use crate::sync::Mutex;
use crate::vendor::{Code, DeviceErrorKind, Handle};
use crate::{Error, Language, Result};

#[derive(PartialEq, Eq, Hash)]
struct Key {
    language: Language,
    text: String,
    entry_point: String,
    constants: Vec<(String, u64)>,
}

/// Programs by their source, so that a kernel which is made again is not compiled again.
#[derive(Default)]
pub(crate) struct Programs(Mutex<HashMap<Key, Arc<Handle>>>);

impl Context {
    /// The program for `code`, which lives as long as the context. The inner error says why the
    /// device cannot compile code of this kind at all.
    pub(crate) fn compile(
        &self,
        kernel: &str,
        code: &Code<'_>,
    ) -> Result<Result<Arc<Handle>, String>> {
        let key = Key {
            language: code.language.clone(),
            text: code.text.into(),
            entry_point: code.entry_point.into(),
            constants: code
                .constants
                .iter()
                .map(|(id, value)| (id.clone(), value.to_bits()))
                .collect(),
        };
        let (Programs(programs), driver) = (&self.0.programs, &self.0.queues.driver);
        if let Some(program) = programs.lock().get(&key) {
            return Ok(Ok(program.clone()));
        }
        let compiled = driver.attempt("compiling", |device| device.compile(code))?;
        exit::watch();
        match compiled {
            Ok(program) => Ok(Ok(programs.lock().entry(key).or_insert(Arc::new(program)).clone())),
            Err(cause) => match cause.kind {
                DeviceErrorKind::Unsupported => Ok(Err(cause.to_string())),
                DeviceErrorKind::OutOfMemory => Err(self.out_of_memory(0, Some(cause))),
                DeviceErrorKind::Compile => {
                    Err(Error::Compile { kernel: kernel.into(), message: cause.message })
                }
                _ => Err(driver.error("compiling", cause)),
            },
        }
    }
}
