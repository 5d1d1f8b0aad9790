//! Finding the version of a kernel that a device can run, and compiling it.

use std::sync::Arc;

use polydev_wgsl::{Dialect, Shader, Target};

use super::Kernel;
use super::fit::{miscompiled, misfit};
use super::route::{Convention, Obstacle, Version};
use crate::error::Setback;
use crate::pool::Full;
use crate::vendor::{Code, DeviceErrorKind};
use crate::{Capability, Context, Error, Language};

/// `None` if the kernel has no such version. A refusal says why the device cannot take it.
type Attempt = Result<Option<Version>, Setback<String>>;

struct Choice<'a> {
    kernel: &'a Kernel,
    context: &'a Context,
    shader: Option<&'a Shader>,
    /// Set if the shader uses subgroups and the context lacks them.
    no_subgroups: Option<Obstacle>,
}

impl Kernel {
    #[cold]
    pub(super) fn choose(&self, context: &Context) -> Result<Version, Setback<Obstacle>> {
        let shader = self.shader()?;
        let needs = shader.map(Shader::needs).unwrap_or_default();
        let lacking =
            |(capability, used): (_, bool)| used.then(|| Obstacle::lacking(context, capability))?;
        let mut required = self.required;
        required.set(Capability::Kernels, true);
        // A translation does each `f16` operation in `f32`, and so needs no support for the type.
        // Config that disables the capability still gets the host version.
        let f16_is_disabled = needs.f16 && context.options().disable.has(Capability::F16);
        let types = [
            (Capability::F64, needs.f64),
            (Capability::Int64, needs.int64),
            (Capability::F16, f16_is_disabled),
        ];
        if let Some(obstacle) = required.iter().map(|it| (it, true)).chain(types).find_map(lacking)
        {
            return Err(Setback::Refused(obstacle));
        }

        let no_f16 = lacking((Capability::F16, needs.f16));
        let no_subgroups = lacking((Capability::Subgroups, needs.subgroups));
        let choice = Choice { kernel: self, context, shader, no_subgroups };
        let languages = &context.info().languages;
        let binaries =
            self.binaries.iter().map(|(language, binary)| choice.binary(language, binary));
        let own = languages.iter().filter(|_| no_f16.is_none()).map(|it| choice.own(it));
        let usable = || languages.iter().filter(|_| choice.no_subgroups.is_none());
        let translated = usable().map(|language| choice.translated(language));
        let interpreted =
            usable().filter(|it| **it == Language::HOST).map(|_| Ok(choice.interpreted()));

        let names: Vec<_> = languages.iter().map(Language::name).collect();
        let mut reason = format!("it has no version that the device takes ({})", names.join(", "));
        if let Some(missing) = &context.info().missing_compiler {
            reason = format!("{reason}, since {missing}");
        }
        for attempt in binaries.chain(own).chain(translated).chain(interpreted) {
            match attempt {
                Ok(Some(version)) => return Ok(version),
                Ok(None) => {}
                Err(Setback::Refused(why)) => reason = why,
                Err(Setback::Failed(error)) => return Err(error.into()),
            }
        }
        Err(Setback::Refused(choice.no_subgroups.or(no_f16).unwrap_or(Obstacle::new(reason))))
    }
}

impl Choice<'_> {
    fn native<'a>(&'a self, language: &'a Language, text: &'a str) -> Code<'a> {
        Code::new(language, text, self.kernel.entry_point.as_deref().unwrap_or(self.kernel.name()))
    }

    fn binary(&self, language: &Language, binary: &Arc<[u8]>) -> Attempt {
        self.build(&self.native(language, ""), Some(binary), Convention::Native).map_err(
            |setback| {
                setback.refine(|why| {
                    Setback::Refused(format!("the device cannot load its {language}: {why}"))
                })
            },
        )
    }

    fn own(&self, language: &Language) -> Attempt {
        if *language == Language::HOST {
            return Ok(self.kernel.host.as_ref().map(|_| Version::Closure));
        }
        let Some(text) = self.kernel.source_in(language) else { return Ok(None) };
        let Some(shader) = self.shader.filter(|_| *language == Language::WGSL) else {
            return self.build(&self.native(language, text), None, Convention::Native);
        };
        let mut code = self.of_shader(shader, language, text, shader.entry_point());
        code.constants = &self.kernel.constants;
        match self.no_subgroups {
            None => self.build(&code, None, Convention::Wgsl),
            Some(_) if self.context.options().disable.has(Capability::Subgroups) => Ok(None),
            // A vendor may compile subgroups without reporting the capability.
            Some(_) => self.or_host(self.build(&code, None, Convention::Wgsl)),
        }
    }

    fn of_shader<'a>(
        &self,
        shader: &Shader,
        language: &'a Language,
        text: &'a str,
        entry: &'a str,
    ) -> Code<'a> {
        let (checked, uses_subgroups) = (self.kernel.checked, shader.needs().subgroups);
        Code { checked, uses_subgroups, ..Code::new(language, text, entry) }
    }

    fn translated(&self, language: &Language) -> Attempt {
        let dialects = [(Language::CUDA_C, Dialect::CudaC), (Language::OPENCL_C, Dialect::OpenClC)];
        let dialect = dialects.into_iter().find(|(known, _)| known == language);
        let (Some(shader), Some((_, dialect))) = (self.shader, dialect) else { return Ok(None) };
        let (mut target, limits) = (Target::new(dialect), &self.context.info().limits);
        target.checked = self.kernel.checked;
        target.returns_before_barrier_loops =
            self.context.info().takes_returns_before_barrier_loops();
        target.is_split = limits.max_workgroups != [u32::MAX; 3];
        target.subgroup_size =
            Some(limits.max_subgroup_size).filter(|&it| it == limits.min_subgroup_size && it > 0);
        let translation = shader
            .translate_for(target)
            .map_err(|it| self.kernel.compile_error(it.to_string()).into());
        self.or_host(translation.and_then(|it| {
            self.build(
                &self.of_shader(shader, language, &it.source, &it.entry_point),
                None,
                Convention::Translated { has_lengths: it.has_lengths },
            )
        }))
    }

    /// The shader is valid, so if it does not compile, it is this device that cannot take it.
    fn or_host(&self, attempt: Attempt) -> Attempt {
        match attempt {
            Err(Setback::Failed(Error::Compile { message, .. }))
                if self.kernel.on_host(self.context).is_ok() =>
            {
                Err(Setback::Refused(message))
            }
            attempt => attempt,
        }
    }

    fn interpreted(&self) -> Option<Version> {
        let function = self.kernel.host.is_none().then(|| self.kernel.on_host(self.context).ok());
        function.flatten().map(Version::Interpreted)
    }

    fn build(
        &self,
        code: &Code<'_>,
        binary: Option<&Arc<[u8]>>,
        convention: Convention,
    ) -> Attempt {
        let Self { kernel, context, .. } = self;
        let shader = self.shader.filter(|_| convention != Convention::Native);
        let workgroup = shader.map(Shader::workgroup_size).or(kernel.workgroup);
        let shared_bytes = shader.map_or(0, Shader::workgroup_bytes);
        let misfit = workgroup.and_then(|size| misfit(size, shared_bytes, &context.info().limits));
        if let Some(why) = misfit.or_else(|| miscompiled(shader?, context.info())) {
            return Err(Setback::Refused(why));
        }
        // SAFETY: whoever gave the kernel a binary has vouched for it.
        let program = unsafe { context.kernels().programs.get(context.queues(), code, binary) };
        let program = program.map_err(|setback| {
            setback.refine(|cause| match cause.kind {
                DeviceErrorKind::Unsupported => Setback::Refused(cause.to_string()),
                DeviceErrorKind::OutOfMemory => {
                    context.pool().out_of_memory(0, Full(Some(cause))).into()
                }
                DeviceErrorKind::Compile => kernel.compile_error(cause.message).into(),
                _ => context.driver().error("compiling", cause).into(),
            })
        })?;
        Ok(Some(Version::Compiled {
            program,
            language: code.language.clone(),
            convention,
            workgroup,
        }))
    }
}
