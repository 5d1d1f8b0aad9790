//! Parsing, validation, the choice of an entry point, and overrides.

use std::fmt;

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::compact::{KeepUnused, compact};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module, Override, ShaderStage};

use crate::analysis::{depth, turns};
use crate::error::with_causes;
use crate::threads::on_large_stack;
use crate::{
    Binding, Dialect, Error, Needs, Target, Translation, binding, extensions, limits, writer,
};

/// One compute entry point of a valid WGSL module, with its overrides applied.
pub struct Shader {
    pub(crate) source: String,
    /// Holds the one entry point and only what it uses.
    pub(crate) module: Module,
    pub(crate) info: ModuleInfo,
    bindings: Vec<Binding>,
    needs: Needs,
    branch_depth: u32,
    loop_turns: u64,
}

impl Shader {
    /// Parses and validates `source`.
    ///
    /// `entry` may be `None` if the module has exactly one compute entry point. Each of
    /// `overrides` sets an `override` constant, by its name or by its `@id` in decimal.
    ///
    /// # Errors
    ///
    /// The source is not valid WGSL, the entry point or an override is not found, an override
    /// lacks a value, the entry point uses a resource that is not a buffer, or the source is beyond
    /// the limits on length and nesting.
    pub fn parse(
        source: &str,
        entry: Option<&str>,
        overrides: &[(String, f64)],
    ) -> Result<Self, Error> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        limits::check_text(source)?;
        on_large_stack(|| {
            let mut module = naga::front::wgsl::parse_str(&extensions::for_naga(source))
                .map_err(|error| Error::from_parse(&error, source))?;
            limits::check_module(&module, source)?;
            let info = validate(&module, source)?;
            let index = find_entry_point(&module, entry)?;
            let bindings = binding::reflect(&module, info.get_entry_point(index), source)?;

            module.entry_points = vec![module.entry_points.swap_remove(index)];
            let mut module = apply_overrides(&module, &info, overrides, source)?;
            compact(&mut module, KeepUnused::No);
            let info = validate(&module, source)?;
            let (needs, branch_depth) = (Needs::of(&module, &info), depth::of(&module));
            let (source, loop_turns) = (source.to_owned(), turns::of(&module));
            Ok(Self { source, module, info, bindings, needs, branch_depth, loop_turns })
        })
    }

    /// The entry point's name in WGSL.
    pub fn entry_point(&self) -> &str {
        &self.module.entry_points[0].name
    }

    /// The entry point's `@workgroup_size`.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.module.entry_points[0].workgroup_size
    }

    /// The bytes of workgroup memory that it uses, with each variable rounded up to 16 as in WebGPU.
    pub fn workgroup_bytes(&self) -> usize {
        let variables = self.module.global_variables.iter().map(|(_, variable)| variable);
        variables
            .filter(|variable| variable.space == AddressSpace::WorkGroup)
            .map(|variable| self.module.types[variable.ty].inner.try_size(self.module.to_ctx()))
            .map(|size| size.map_or(usize::MAX, |size| (size as usize).next_multiple_of(16)))
            .fold(0, usize::saturating_add)
    }

    /// Every buffer that the module declares, sorted by group and binding. If the module has
    /// several entry points, only the buffers that this one uses.
    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// What a device must have to run it.
    pub fn needs(&self) -> Needs {
        self.needs
    }

    /// How deeply its branches may nest once a driver has inlined its calls. Each `else if`, each
    /// `case` and each early exit counts as a level.
    #[doc(hidden)]
    pub fn branch_depth(&self) -> u32 {
        self.branch_depth
    }

    /// How many turns an invocation's loops are sure to make. Only `for` loops with constant bounds
    /// and no other way out count.
    #[doc(hidden)]
    pub fn loop_turns(&self) -> u64 {
        self.loop_turns
    }

    /// The IR of the one entry point, for the wgpu backend. It changes with naga's version.
    #[doc(hidden)]
    pub fn naga_module(&self) -> &Module {
        &self.module
    }

    /// Writes the shader as one kernel in `dialect`.
    ///
    /// # Errors
    ///
    /// The shader uses something that has no translation, such as a cooperative matrix.
    pub fn translate(&self, dialect: Dialect) -> Result<Translation, Error> {
        self.translate_for(Target::new(dialect))
    }

    /// As [`translate`](Self::translate), with more choices.
    ///
    /// # Errors
    ///
    /// The same.
    #[doc(hidden)]
    pub fn translate_for(&self, target: Target) -> Result<Translation, Error> {
        on_large_stack(|| writer::translate(self, target))
    }

    /// The number of invocations in a workgroup, which is at least one.
    pub(crate) fn invocations(&self) -> u64 {
        self.workgroup_size().into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }
}

impl fmt::Debug for Shader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shader")
            .field("entry_point", &self.entry_point())
            .field("workgroup_size", &self.workgroup_size())
            .field("bindings", &self.bindings)
            .finish_non_exhaustive()
    }
}

fn validate(module: &Module, source: &str) -> Result<ModuleInfo, Error> {
    Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(module)
        .map_err(|error| Error::from_validation(&error, source))
}

fn find_entry_point(module: &Module, wanted: Option<&str>) -> Result<usize, Error> {
    let compute: Vec<_> = (module.entry_points.iter().enumerate())
        .filter(|(_, entry)| entry.stage == ShaderStage::Compute)
        .map(|(index, entry)| (index, entry.name.as_str()))
        .collect();
    let names = list(compute.iter().map(|&(_, name)| name));
    let message = match (wanted, compute.as_slice()) {
        (_, []) => "the shader has no `@compute` entry point".to_owned(),
        (None, [(index, _)]) => return Ok(*index),
        (None, _) => format!("the shader has several compute entry points; choose one of {names}"),
        (Some(wanted), _) => match compute.iter().find(|&&(_, name)| name == wanted) {
            Some(&(index, _)) => return Ok(index),
            None => format!("the shader has no compute entry point `{wanted}`; it has {names}"),
        },
    };
    Err(Error::new(message))
}

fn apply_overrides(
    module: &Module,
    info: &ModuleInfo,
    values: &[(String, f64)],
    source: &str,
) -> Result<Module, Error> {
    let find = |key: &str| {
        let mut declared = module.overrides.iter();
        declared.find(|(_, o)| o.name.as_deref() == Some(key) || naga_key(o) == key)
    };

    let mut constants = PipelineConstants::default();
    for (key, value) in values {
        let Some((_, constant)) = find(key) else {
            let names = list(module.overrides.iter().filter_map(|(_, o)| o.name.as_deref()));
            return Err(Error::new(format!("the shader has no override `{key}`; it has {names}")));
        };
        constants.insert(naga_key(constant), *value);
    }

    match process_overrides(module, info, None, &constants) {
        Ok((module, _)) => Ok(module.into_owned()),
        Err(PipelineConstantError::ValidationError(error)) => {
            Err(Error::from_validation(&error, source))
        }
        Err(PipelineConstantError::MissingValue(key)) => {
            let span = find(&key).map(|(handle, _)| module.overrides.get_span(handle));
            let message = format!("the override `{key}` has no default, so it needs a value");
            Err(Error::at(message, span.unwrap_or_default(), source))
        }
        Err(error) => {
            let given: Vec<_> = values.iter().map(|(key, v)| format!("{key} = {v}")).collect();
            let (given, cause) = (given.join(", "), with_causes(&error));
            Err(Error::new(format!("cannot apply the overrides [{given}]: {cause}")))
        }
    }
}

/// naga knows an override that has an `@id` only by that number.
fn naga_key(constant: &Override) -> String {
    constant.id.map_or_else(|| constant.name.clone().unwrap_or_default(), |id| id.to_string())
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if quoted.is_empty() { "none".to_owned() } else { quoted.join(", ") }
}
