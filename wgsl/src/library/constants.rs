//! Literals, zero values and module-scope constants.

use naga::proc::TypeResolution;
use naga::{Constant, Expression, Handle, Literal, Scalar, TypeInner};

use super::{Library, Numeric, Section, Value};

impl Library<'_> {
    pub(crate) fn literal(&mut self, literal: Literal) -> String {
        let long = self.dialect.pick("LL", "L");
        match literal {
            Literal::Bool(value) => value.to_string(),
            // C reads a negative literal as the negation of a positive one, which would not fit.
            Literal::I32(i32::MIN) => format!("(-{} - 1)", i32::MAX),
            Literal::I64(i64::MIN) => format!("(-{}{long} - 1)", i64::MAX),
            Literal::I32(value) => value.to_string(),
            Literal::I64(value) => format!("{value}{long}"),
            Literal::U32(value) => format!("{value}u"),
            Literal::U64(value) => format!("{value}U{long}"),
            Literal::F16(value) => {
                format!("({}){:#06x}", self.numeric(Scalar::F16), value.to_bits())
            }
            Literal::F32(value) => format!("{value:?}f"),
            Literal::F64(value) => {
                self.numeric(Scalar::F64);
                format!("{value:?}")
            }
            other => unreachable!("{other:?} is refused before translation"),
        }
    }

    /// A constant of type `f32` or `f64`.
    pub(super) fn float(&mut self, value: f64, scalar: Scalar) -> Value {
        let literal =
            if scalar == Scalar::F64 { Literal::F64(value) } else { Literal::F32(value as f32) };
        Value::new(self.literal(literal), scalar)
    }

    pub(crate) fn zero(&mut self, ty: &TypeResolution) -> String {
        match *ty.inner_with(&self.module.types) {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => self.scalar_zero(scalar),
            ref inner => {
                let braces = self.zero_braces(Numeric::of(inner));
                self.dialect.struct_value(&self.resolved(ty), &braces)
            }
        }
    }

    /// The initializer that zeroes anything but a scalar.
    pub(super) fn zero_braces(&mut self, ty: Option<Numeric>) -> String {
        match ty.filter(|&ty| self.is_opencl_vector(ty)) {
            Some(ty) => self.numeric_braces(ty, &["0".into()]),
            None => self.dialect.zero_braces().to_owned(),
        }
    }

    pub(crate) fn scalar_zero(&mut self, scalar: Scalar) -> String {
        self.literal(Literal::zero(scalar).expect("every concrete scalar has a zero"))
    }

    /// A use of a `const` or an `override`.
    ///
    /// Tables are defined once. Scalars and vectors are written in place, because an OpenCL device
    /// may allow as few as eight `__constant` variables.
    pub(crate) fn constant(&mut self, handle: Handle<Constant>) -> String {
        let Constant { ty, init, .. } = self.module.constants[handle];
        match Numeric::of(&self.module.types[ty].inner) {
            Some(numeric) if numeric.is_scalar() => self.initializer(init),
            Some(_) => self.dialect.struct_value(&self.ty(ty), &self.initializer(init)),
            None => {
                let name = self.constant_names[&handle].clone();
                self.define(Section::Constants, name, |library, name| {
                    let space = library.dialect.pick("static __device__ const", "__constant");
                    format!("{space} {} {name} = {};", library.ty(ty), library.initializer(init))
                })
            }
        }
    }

    /// A module-scope expression, which naga has evaluated, as a static initializer.
    pub(crate) fn initializer(&mut self, expression: Handle<Expression>) -> String {
        let types = &self.module.types;
        match self.module.global_expressions[expression] {
            Expression::Constant(constant) => {
                self.initializer(self.module.constants[constant].init)
            }
            Expression::Compose { ty, ref components }
                if !matches!(types[ty].inner, TypeInner::Vector { .. }) =>
            {
                let parts = components.iter().map(|&part| self.initializer(part)).collect();
                self.braces(ty, parts)
            }
            Expression::ZeroValue(ty) if !matches!(types[ty].inner, TypeInner::Scalar(_)) => {
                self.zero_braces(Numeric::of(&types[ty].inner))
            }
            _ => {
                let scalars = self.scalars_of(expression);
                let mut codes: Vec<_> = scalars.iter().map(|&it| self.literal(it)).collect();
                let ty = Numeric::vector(scalars[0].scalar(), scalars.len());
                if ty.is_scalar() { codes.remove(0) } else { self.numeric_braces(ty, &codes) }
            }
        }
    }

    /// The scalars of a constant scalar or vector, which may be built from shorter vectors.
    fn scalars_of(&self, expression: Handle<Expression>) -> Vec<Literal> {
        match self.module.global_expressions[expression] {
            Expression::Literal(literal) => vec![literal],
            Expression::Constant(constant) => self.scalars_of(self.module.constants[constant].init),
            Expression::Splat { size, value } => self.scalars_of(value).repeat(size as usize),
            Expression::Compose { ref components, .. } => {
                components.iter().flat_map(|&part| self.scalars_of(part)).collect()
            }
            Expression::ZeroValue(ty) => {
                let ty = Numeric::of(&self.module.types[ty].inner).expect("a scalar or a vector");
                Literal::zero(ty.scalar).as_slice().repeat(ty.rows)
            }
            ref other => unreachable!("naga evaluates {other:?} at module scope"),
        }
    }
}
