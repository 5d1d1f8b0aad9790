//! The buffers that a shader must be given.

use std::fmt;

use naga::proc::Layouter;
use naga::valid::{FunctionInfo, GlobalUse};
use naga::{AddressSpace, GlobalVariable, Handle, Module, StorageAccess, Type, TypeInner};

use crate::Error;

/// The largest uniform that is passed as a kernel parameter.
const MAX_BY_VALUE: usize = 256;
/// The most bytes of such uniforms in one kernel: half of what OpenCL promises for all parameters.
const MAX_BY_VALUE_TOTAL: usize = 512;

/// One `var<uniform>` or `var<storage>` of a shader.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// The variable's name in WGSL.
    pub name: String,
    /// Its `@group`.
    pub group: u32,
    /// Its `@binding`.
    pub binding: u32,
    /// How it is declared.
    pub kind: BindingKind,
    /// The size of its type. A runtime-sized array counts as one element.
    pub min_bytes: usize,
    /// The alignment of its type.
    pub alignment: usize,
    /// Whether the entry point may store to it.
    pub written: bool,
    /// The type of every number in it, if they all have the same one.
    pub scalar: Option<Scalar>,
    by_value: bool,
}

/// The address space and access mode of a [`Binding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BindingKind {
    /// `var<uniform>`
    Uniform,
    /// `var<storage, read>`
    Read,
    /// `var<storage, read_write>`
    ReadWrite,
}

/// A type of number that a buffer can hold. It displays as in WGSL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are WGSL's")]
pub enum Scalar {
    I32,
    U32,
    F32,
    F16,
    F64,
    I64,
    U64,
}

impl Binding {
    /// Whether a translated kernel takes this binding's bytes as a parameter, and not a pointer.
    ///
    /// That holds for a uniform of at most 256 bytes, while such uniforms total at most 512.
    pub fn by_value(&self) -> bool {
        self.by_value
    }

    fn new(
        module: &Module,
        layouts: &Layouter,
        variable: &GlobalVariable,
        usage: GlobalUse,
    ) -> Option<Self> {
        let kind = match variable.space {
            _ if matches!(module.types[variable.ty].inner, TypeInner::BindingArray { .. }) => None,
            AddressSpace::Uniform => Some(BindingKind::Uniform),
            AddressSpace::Storage { access: StorageAccess::LOAD } => Some(BindingKind::Read),
            AddressSpace::Storage { .. } => Some(BindingKind::ReadWrite),
            _ => None,
        }?;
        let slot = variable.binding.as_ref()?;
        let layout = layouts[variable.ty];
        Some(Self {
            name: variable.name.clone().unwrap_or_default(),
            group: slot.group,
            binding: slot.binding,
            kind,
            min_bytes: layout.size as usize,
            alignment: (layout.alignment * 1) as usize,
            written: usage.intersects(GlobalUse::WRITE | GlobalUse::ATOMIC),
            scalar: Scalar::throughout(module, variable.ty),
            by_value: false,
        })
    }
}

/// Lists the bindings of the entry point that `entry` describes, in the order of its arguments.
pub(crate) fn reflect(
    module: &Module,
    entry: &FunctionInfo,
    source: &str,
) -> Result<Vec<Binding>, Error> {
    let mut layouts = Layouter::default();
    layouts.update(module.to_ctx()).map_err(|error| Error::new(error.to_string()))?;

    let mut found = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        let unused = entry[handle].is_empty();
        if unused && module.entry_points.len() > 1 {
            continue;
        }
        if let Some(what) = unbindable(module, variable).filter(|_| !unused) {
            let name = variable.name.as_deref().unwrap_or_default();
            let message =
                format!("`{name}` is {what}, which is not supported: a kernel takes only buffers");
            return Err(Error::at(message, module.global_variables.get_span(handle), source));
        }
        found.extend(Binding::new(module, &layouts, variable, entry[handle]).map(|b| (b, unused)));
    }

    // Variables may share a slot as long as the entry point uses at most one of them.
    found.sort_by_key(|(binding, unused)| (binding.group, binding.binding, *unused));
    found.dedup_by_key(|(binding, _)| (binding.group, binding.binding));

    let mut bindings: Vec<_> = found.into_iter().map(|(binding, _)| binding).collect();
    let mut room = MAX_BY_VALUE_TOTAL;
    for binding in &mut bindings {
        if binding.kind == BindingKind::Uniform && binding.min_bytes <= room.min(MAX_BY_VALUE) {
            binding.by_value = true;
            room -= binding.min_bytes;
        }
    }
    Ok(bindings)
}

/// Names the kind of a resource that no kernel argument can supply.
fn unbindable(module: &Module, variable: &GlobalVariable) -> Option<&'static str> {
    match module.types[variable.ty].inner {
        TypeInner::Image { .. } => Some("a texture"),
        TypeInner::Sampler { .. } => Some("a sampler"),
        TypeInner::AccelerationStructure { .. } => Some("an acceleration structure"),
        TypeInner::BindingArray { .. } => Some("a binding array"),
        _ => (variable.space == AddressSpace::Immediate).then_some("a `var<immediate>`"),
    }
}

impl Scalar {
    fn throughout(module: &Module, ty: Handle<Type>) -> Option<Self> {
        match module.types[ty].inner {
            TypeInner::Array { base, .. } => Self::throughout(module, base),
            TypeInner::Struct { ref members, .. } => {
                let mut scalars = members.iter().map(|member| Self::throughout(module, member.ty));
                let first = scalars.next()??;
                scalars.all(|scalar| scalar == Some(first)).then_some(first)
            }
            TypeInner::Atomic(scalar) => Self::from_naga(scalar),
            ref other => Self::from_naga(other.scalar()?),
        }
    }

    fn from_naga(scalar: naga::Scalar) -> Option<Self> {
        match scalar {
            naga::Scalar::I32 => Some(Self::I32),
            naga::Scalar::U32 => Some(Self::U32),
            naga::Scalar::F32 => Some(Self::F32),
            naga::Scalar::F16 => Some(Self::F16),
            naga::Scalar::F64 => Some(Self::F64),
            naga::Scalar::I64 => Some(Self::I64),
            naga::Scalar::U64 => Some(Self::U64),
            _ => None,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::F64 => "f64",
            Self::I64 => "i64",
            Self::U64 => "u64",
        })
    }
}
