//! Scalars, vectors and matrices: their types, and how they are built and taken apart.

use naga::{Scalar, ScalarKind, TypeInner};

use super::{Library, Section};
use crate::syntax::member;

/// The fields of a vector.
const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

/// A scalar, vector or matrix type. A vector has one column, and a scalar one row too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Numeric {
    pub(crate) scalar: Scalar,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

/// A C expression of a numeric type.
#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) code: String,
    pub(crate) ty: Numeric,
}

impl From<Scalar> for Numeric {
    fn from(scalar: Scalar) -> Self {
        Self::vector(scalar, 1)
    }
}

impl Numeric {
    pub(crate) fn vector(scalar: Scalar, rows: usize) -> Self {
        Self { scalar, rows, columns: 1 }
    }

    pub(crate) fn of(ty: &TypeInner) -> Option<Self> {
        match *ty {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => Some(scalar.into()),
            TypeInner::Vector { size, scalar } => Some(Self::vector(scalar, size as usize)),
            TypeInner::Matrix { columns, rows, scalar } => {
                Some(Self { scalar, rows: rows as usize, columns: columns as usize })
            }
            _ => None,
        }
    }

    /// The same shape of another scalar.
    pub(crate) fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub(crate) fn is_scalar(self) -> bool {
        self.rows == 1
    }

    pub(crate) fn is_matrix(self) -> bool {
        self.columns > 1
    }

    /// Whether padding follows it as an array's element or a matrix's column.
    pub(super) fn is_vec3(self) -> bool {
        self.rows == 3 && !self.is_matrix()
    }

    /// The number of a matrix's columns or a vector's components.
    pub(crate) fn parts(self) -> usize {
        if self.is_matrix() { self.columns } else { self.rows }
    }

    /// The type of one of those.
    pub(crate) fn part(self) -> Self {
        Self::vector(self.scalar, if self.is_matrix() { self.rows } else { 1 })
    }

    /// WGSL's name for the type, which is also its name in C.
    pub(super) fn name(self) -> String {
        let (scalar, suffix) = match self.scalar {
            Scalar::BOOL => ("bool", "b"),
            Scalar::I32 => ("i32", "i"),
            Scalar::U32 => ("u32", "u"),
            Scalar::F32 => ("f32", "f"),
            Scalar::F16 => ("f16", "h"),
            Scalar::F64 => ("f64", "d"),
            Scalar::I64 => ("i64", "i64"),
            Scalar::U64 => ("u64", "u64"),
            other => unreachable!("{other:?} is refused before translation"),
        };
        match (self.columns, self.rows) {
            (1, 1) => scalar.to_owned(),
            (1, rows) => format!("vec{rows}{suffix}"),
            (columns, rows) => format!("mat{columns}x{rows}{suffix}"),
        }
    }
}

impl Value {
    pub(crate) fn new(code: impl Into<String>, ty: impl Into<Numeric>) -> Self {
        Self { code: code.into(), ty: ty.into() }
    }

    /// A matrix's column or a vector's component. A scalar stands for each of its own parts.
    pub(crate) fn part(&self, index: usize) -> Self {
        let code = match self.ty {
            ty if ty.is_scalar() => self.code.clone(),
            ty if ty.is_matrix() => element(&self.code, &index.to_string(), ty.part().is_vec3()),
            _ => member(&self.code, COMPONENTS[index]),
        };
        Self::new(code, self.ty.part())
    }

    pub(crate) fn parts(&self) -> Vec<Self> {
        (0..self.ty.parts()).map(|index| self.part(index)).collect()
    }
}

/// An element of an array or a column of a matrix.
pub(super) fn element(base: &str, index: &str, is_vec3: bool) -> String {
    format!("{}[{index}]{}", member(base, "e"), if is_vec3 { ".v" } else { "" })
}

/// The initializer of an array or a matrix.
pub(super) fn element_braces(elements: &[String], are_vec3: bool) -> String {
    if are_vec3 {
        format!("{{{{{{{}}}}}}}", elements.join("}, {"))
    } else {
        format!("{{{{{}}}}}", elements.join(", "))
    }
}

impl Library<'_> {
    /// The initializer of a vector or a matrix.
    pub(super) fn numeric_braces(&mut self, ty: Numeric, parts: &[String]) -> String {
        if ty.is_matrix() {
            element_braces(parts, ty.part().is_vec3())
        } else if self.is_opencl_vector(ty) {
            format!("(({})({}))", self.numeric(ty), parts.join(", "))
        } else {
            format!("{{{}}}", parts.join(", "))
        }
    }

    /// Defines a numeric type, and gives its name.
    pub(crate) fn numeric(&mut self, ty: impl Into<Numeric>) -> String {
        let ty = ty.into();
        if ty == Scalar::BOOL.into() {
            return ty.name();
        }
        self.define(Section::Types, ty.name(), |library, name| {
            let definition = match ty {
                _ if ty.is_scalar() => library.c_scalar(ty.scalar).to_owned(),
                _ if ty.is_matrix() => {
                    format!("struct {{ {} e[{}]; }}", library.slot(ty.part()), ty.columns)
                }
                _ => library.c_vector(ty),
            };
            format!("typedef {definition} {name};")
        })
    }

    /// The type that an array or a matrix holds its elements in: `ty` and any padding after it.
    pub(super) fn slot(&mut self, ty: Numeric) -> String {
        let name = self.numeric(ty);
        if !ty.is_vec3() {
            return name;
        }
        self.define(Section::Types, format!("{name}_slot"), |_, slot| {
            format!("typedef struct {{ {name} v; {} padding; }} {slot};", ty.part().name())
        })
    }

    /// Builds a vector from its components, or a matrix from its columns.
    pub(crate) fn assemble(&mut self, ty: Numeric, parts: &[Value]) -> Value {
        let parts: Vec<_> = parts.iter().map(|part| part.code.clone()).collect();
        let name = self.numeric(ty);
        Value::new(self.dialect.struct_value(&name, &self.numeric_braces(ty, &parts)), ty)
    }

    /// The unsigned integer type as wide as `scalar`.
    pub(super) fn unsigned(&mut self, scalar: Scalar) -> String {
        self.numeric(Scalar { kind: ScalarKind::Uint, ..scalar })
    }

    fn c_scalar(&mut self, scalar: Scalar) -> &'static str {
        match scalar {
            Scalar::I32 => "int",
            Scalar::U32 => "unsigned int",
            Scalar::I64 => self.dialect.pick("long long", "long"),
            Scalar::U64 => self.dialect.pick("unsigned long long", "unsigned long"),
            // Only its bits: arithmetic is done in f32, which needs no header and no extension.
            Scalar::F16 => "unsigned short",
            Scalar::F64 => {
                self.enable_opencl_extension("cl_khr_fp64");
                "double"
            }
            _ => "float",
        }
    }

    fn c_vector(&mut self, ty: Numeric) -> String {
        let fields = format!("{} {};", self.numeric(ty.scalar), COMPONENTS[..ty.rows].join(", "));
        if let Some(name) = self.own_vector(ty) {
            return name;
        } else if ty.is_vec3() {
            return format!("struct {{ {fields} }}");
        }
        // With its alignment known, a GPU moves the vector in one access of up to 16 bytes.
        let bytes = (ty.rows * usize::from(ty.scalar.width)).min(16);
        let aligned = self
            .dialect
            .pick(format!("alignas({bytes})"), format!("__attribute__((aligned({bytes})))"));
        format!("struct {aligned} {{ {fields} }}")
    }
}
