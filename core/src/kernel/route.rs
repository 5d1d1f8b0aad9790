//! Which version of a kernel a context runs.

use std::borrow::Cow;
use std::sync::OnceLock;

use polydev_wgsl::{Dialect, Shader};
use wildmatch::WildMatch;

use super::Kernel;
use super::argument::Call;
use crate::error::{Setback, size};
use crate::pool::Full;
use crate::programs::Compiled;
use crate::sync::Mutex;
use crate::vendor::{Code, DeviceErrorKind};
use crate::{Capability, Context, DeviceInfo, Error, Language, Limits, Result};

/// How a compiled program takes its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Convention {
    /// As they are given.
    Native,
    Wgsl,
    /// As `polydev_wgsl` writes its kernels.
    Translated,
}

#[derive(Clone)]
pub(super) enum Version {
    Compiled {
        program: Compiled,
        convention: Convention,
        workgroup: Option<[u32; 3]>,
    },
    /// The host version, on a device whose own language that is.
    Closure,
}

/// Why the device cannot run a kernel.
#[derive(Clone)]
pub(super) struct Obstacle {
    pub(super) capability: Capability,
    pub(super) reason: String,
    /// Config asked for the host version.
    pub(super) forced: bool,
}

impl Obstacle {
    fn new(reason: String) -> Self {
        Self { capability: Capability::Kernels, reason, forced: false }
    }

    /// `None` if the context has `capability`.
    fn lacking(context: &Context, capability: Capability) -> Option<Self> {
        let why = (!context.has(capability)).then(|| context.degrade().why_missing(capability))?;
        Some(Self { capability, ..Self::new(format!("it needs `{capability}`, and {why}")) })
    }
}

#[derive(Clone)]
pub(super) struct Route {
    pub(super) version: Result<Version, Obstacle>,
    pub(super) compare: bool,
}

/// A kernel's routes, each with its context's serial number.
#[derive(Default)]
pub(super) struct Routes {
    /// In the first context that launched it, which is found with no lock.
    first: OnceLock<(u64, Route)>,
    /// In the last few others.
    others: Mutex<Vec<(u64, Route)>>,
}

impl Clone for Routes {
    fn clone(&self) -> Self {
        Self { first: self.first.clone(), others: Mutex::new(self.others.lock().clone()) }
    }
}

impl Kernel {
    #[inline]
    pub(super) fn route(&self, context: &Context) -> Result<Cow<'_, Route>> {
        match self.routes.first.get() {
            Some((serial, route)) if *serial == context.serial() => Ok(Cow::Borrowed(route)),
            _ => self.find_route(context).map(Cow::Owned),
        }
    }

    fn find_route(&self, context: &Context) -> Result<Route> {
        const REMEMBERED: usize = 32;

        let (serial, Routes { first, others }) = (context.serial(), &self.routes);
        if let Some((_, route)) = others.lock().iter().rfind(|(known, _)| *known == serial) {
            return Ok(route.clone());
        }
        let matches = |patterns: &[String]| {
            patterns.iter().any(|it| WildMatch::new_case_insensitive(it).matches(self.name()))
        };
        let options = context.options();
        let version = if matches(&options.force_fallback) {
            Err(Obstacle { forced: true, ..Obstacle::new("`force_fallback` matches it".into()) })
        } else {
            match self.choose(context) {
                Ok(version) => Ok(version),
                Err(Setback::Refused(obstacle)) => Err(obstacle),
                Err(Setback::Failed(error)) => return Err(error),
            }
        };
        let compare = self.host.is_some() && matches(&options.autocompare);
        let route = Route { version, compare };
        if let Err(entry) = first.set((serial, route.clone())) {
            let mut others = others.lock();
            if others.len() == REMEMBERED {
                others.remove(0);
            }
            others.push(entry);
        }
        Ok(route)
    }

    #[cold]
    fn choose(&self, context: &Context) -> Result<Version, Setback<Obstacle>> {
        let shader = self.shader()?;
        if let Some(obstacle) = self.needs(shader).find_map(|it| Obstacle::lacking(context, it)) {
            return Err(Setback::Refused(obstacle));
        }
        // A translation does each `f16` operation in `f32`, and so needs no support for the type.
        // Config that disables the capability still gets the host version.
        let uses_f16 = shader.is_some_and(|shader| shader.needs().f16);
        let no_f16 = Obstacle::lacking(context, Capability::F16).filter(|_| uses_f16);
        if let Some(obstacle) = &no_f16
            && context.options().disable.has(Capability::F16)
        {
            return Err(Setback::Refused(obstacle.clone()));
        }
        let languages = &context.info().languages;
        let names: Vec<_> = languages.iter().map(Language::name).collect();
        let mut reason = format!("it has no version that the device takes ({})", names.join(", "));
        let own = languages.iter().filter(|_| no_f16.is_none());
        let own = own.map(|language| self.own_version(context, language, shader));
        let translated =
            languages.iter().map(|language| self.translation(context, language, shader));
        for attempt in own.chain(translated) {
            match attempt {
                Ok(Some(version)) => return Ok(version),
                Ok(None) => {}
                Err(Setback::Refused(why)) => reason = why,
                Err(Setback::Failed(error)) => return Err(error.into()),
            }
        }
        Err(Setback::Refused(no_f16.unwrap_or(Obstacle::new(reason))))
    }

    fn needs(&self, shader: Option<&Shader>) -> impl Iterator<Item = Capability> {
        let mut needed = self.required;
        needed.set(Capability::Kernels, true);
        let of_shader = shader
            .map(Shader::needs)
            .into_iter()
            .flat_map(|needs| [(Capability::F64, needs.f64), (Capability::Int64, needs.int64)]);
        needed.iter().chain(of_shader.filter_map(|(capability, used)| used.then_some(capability)))
    }

    fn own_version(
        &self,
        context: &Context,
        language: &Language,
        shader: Option<&Shader>,
    ) -> Attempt {
        if *language == Language::HOST {
            return Ok(self.host.as_ref().map(|_| Version::Closure));
        }
        let Some(text) = self.source_in(language) else { return Ok(None) };
        match shader.filter(|_| *language == Language::WGSL) {
            Some(shader) => {
                let mut code = Code::new(language, text, shader.entry_point());
                code.constants = &self.constants;
                self.build(context, &code, Convention::Wgsl, Some(shader))
            }
            None => {
                let entry_point = self.entry_point.as_deref().unwrap_or(self.name());
                self.build(
                    context,
                    &Code::new(language, text, entry_point),
                    Convention::Native,
                    None,
                )
            }
        }
    }

    fn translation(
        &self,
        context: &Context,
        language: &Language,
        shader: Option<&Shader>,
    ) -> Attempt {
        let dialects = [(Language::CUDA_C, Dialect::CudaC), (Language::OPENCL_C, Dialect::OpenClC)];
        let dialect = dialects.into_iter().find(|(known, _)| known == language);
        let (Some(shader), Some((_, dialect))) = (shader, dialect) else { return Ok(None) };
        let translation =
            shader.translate(dialect).map_err(|it| self.compile_error(it.to_string()).into());
        let built = translation.and_then(|translation| {
            let code = Code::new(language, &translation.source, &translation.entry_point);
            self.build(context, &code, Convention::Translated, Some(shader))
        });
        match built {
            // The shader is valid, so it is this device that cannot take it.
            Err(Setback::Failed(Error::Compile { message, .. })) if self.host.is_some() => {
                Err(Setback::Refused(message))
            }
            built => built,
        }
    }

    fn build(
        &self,
        context: &Context,
        code: &Code<'_>,
        convention: Convention,
        shader: Option<&Shader>,
    ) -> Attempt {
        let workgroup = shader.map(Shader::workgroup_size).or(self.workgroup);
        let shared_bytes = shader.map_or(0, Shader::workgroup_bytes);
        let limits = &context.info().limits;
        if let Some(why) = workgroup.and_then(|size| misfit(size, shared_bytes, limits)) {
            return Err(Setback::Refused(why));
        }
        if let Some(why) = shader.and_then(|shader| miscompiled(shader, context.info())) {
            return Err(Setback::Refused(why));
        }
        let program =
            context.kernels().programs.get(context.queues(), code).map_err(|setback| {
                setback.refine(|cause| match cause.kind {
                    DeviceErrorKind::Unsupported => Setback::Refused(cause.to_string()),
                    DeviceErrorKind::OutOfMemory => {
                        context.pool().out_of_memory(0, Full(Some(cause))).into()
                    }
                    DeviceErrorKind::Compile => self.compile_error(cause.message).into(),
                    _ => context.driver().error("compiling", cause).into(),
                })
            })?;
        Ok(Some(Version::Compiled { program, convention, workgroup }))
    }
}

/// `None` if the kernel has no such version. A refusal says why the device cannot take it.
type Attempt = Result<Option<Version>, Setback<String>>;

fn misfit(workgroup: [u32; 3], shared_bytes: usize, limits: &Limits) -> Option<String> {
    let invocations: u128 = workgroup.iter().map(|&size| u128::from(size)).product();
    let (most, largest) = (limits.max_workgroup_invocations, limits.max_workgroup_size);
    if invocations == 0
        || invocations > most.into()
        || (0..3).any(|axis| workgroup[axis] > largest[axis])
    {
        return Some(format!(
            "its workgroup is {workgroup:?}, and the device takes 1 to {most} invocations within {largest:?}"
        ));
    }
    (shared_bytes > limits.max_workgroup_bytes).then(|| {
        let (needed, most) = (size(shared_bytes), size(limits.max_workgroup_bytes));
        format!("it needs {needed} of workgroup memory, and the device has {most}")
    })
}

impl Version {
    /// What keeps the device from this one launch.
    #[inline]
    pub(super) fn obstacle(&self, call: &Call<'_>) -> Option<Obstacle> {
        let Self::Compiled { convention, workgroup, .. } = self else { return None };
        let limits = &call.context.info().limits;
        let largest = limits.max_binding_bytes.min(call.context.pool().settings.largest);
        let fits_axis = |axis: usize| match (workgroup, convention) {
            (None, _) => true,
            (Some(size), Convention::Native) => {
                call.grid[axis].div_ceil(size[axis] as usize)
                    <= limits.max_workgroups[axis] as usize
            }
            // A shader's ids have 32 bits. Up to there, a large grid is split.
            (Some(size), _) => {
                call.grid[axis].div_ceil(size[axis] as usize) as u128 * u128::from(size[axis])
                    <= 1 << 32
            }
        };
        let reason = if call.memory().any(|(view, _)| view.bytes > largest) {
            format!("an argument is above the device's binding limit of {}", size(largest))
        } else if call.memory().count() > limits.max_bindings {
            format!("it has more than the device's {} buffer arguments", limits.max_bindings)
        } else if !(0..3).all(fits_axis) {
            "its grid is larger than the device can number".into()
        } else {
            return None;
        };
        Some(Obstacle::new(reason))
    }
}

/// Why the driver is known to give wrong results for a shader, if it is.
fn miscompiled(shader: &Shader, info: &DeviceInfo) -> Option<String> {
    let (depth, deepest) = (shader.branch_depth(), info.max_branch_depth());
    let (turns, most) = (shader.loop_turns(), info.max_loop_turns());
    if depth > deepest {
        Some(format!(
            "its branches nest {depth} deep, and this driver gives wrong results beyond {deepest}; \
             each `else if`, `case` and early exit counts as a level, so use a table or split them"
        ))
    } else if turns > most {
        Some(format!(
            "its loops make {turns} turns, and this driver gives wrong results beyond {most}; \
             spread them over more invocations"
        ))
    } else {
        None
    }
}
