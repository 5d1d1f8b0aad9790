//! What runs a kernel on the host: its closure, or else its WGSL.

#[cfg(feature = "interpreter")]
use std::sync::{Arc, OnceLock};

#[cfg(feature = "interpreter")]
use polydev_interpreter::{Argument, Program};
use polydev_wgsl::Shader;

use super::Kernel;
use crate::Context;
use crate::vendor::HostFunction;

const ADVICE: &str = "give it a host version to fall back on";

/// A kernel's WGSL, once the host has been asked to run it.
#[derive(Clone, Default)]
pub(super) struct Interpreted(
    #[cfg(feature = "interpreter")] OnceLock<Result<Arc<Program>, String>>,
);

impl Kernel {
    /// The error says why there is none, and what would help.
    pub(super) fn on_host(&self, context: &Context) -> Result<HostFunction, String> {
        match (&self.host, self.shader()) {
            (Some(closure), _) => Ok(closure.clone()),
            (None, Ok(Some(shader))) if !self.is_device_only => {
                self.interpreted.function(shader, context)
            }
            _ => Err(ADVICE.into()),
        }
    }
}

impl Interpreted {
    #[cfg(not(feature = "interpreter"))]
    fn function(&self, _: &Shader, _: &Context) -> Result<HostFunction, String> {
        Err(format!("{ADVICE}, or build polydev with its `interpreter` feature"))
    }

    #[cfg(feature = "interpreter")]
    fn function(&self, shader: &Shader, context: &Context) -> Result<HostFunction, String> {
        use crate::{Error, HostCall};

        let refusal = |error| format!("{ADVICE}, since {error}");
        let program =
            self.0.get_or_init(|| Program::new(shader).map(Arc::new).map_err(refusal)).clone()?;
        let timeout = context.options().timeout;
        Ok(HostFunction(Arc::new(move |call: &HostCall<'_>| {
            let arguments = (0..call.arg_count()).map(|index| match call.is_writable(index) {
                true => call.write(index).map(Argument::Write),
                false => call.read(index).map(Argument::Read),
            });
            let mut arguments = arguments.collect::<Result<Vec<_>, _>>()?;
            program
                .run(&mut arguments, call.grid(), timeout)
                .map_err(|it| Error::invalid(it.to_string()))
        })))
    }
}
