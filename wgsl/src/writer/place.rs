//! Pointers, and the bounds checks that come with them.
//!
//! A WGSL pointer is never a C pointer until it is passed to a function. It is an lvalue and the
//! conditions under which that lvalue exists. Where they fail, a load gives zero and a store does
//! nothing.

use naga::proc::TypeResolution;
use naga::{AddressSpace, Expression, Handle, Scalar, ScalarKind, StorageAccess, TypeInner};

use super::Body;
use super::lockstep::Mode;
use crate::library::{AtomicOp, Numeric};
use crate::syntax::{address, operand};

/// What a pointer points to. Its code reads only names whose values never change.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) lvalue: String,
    pub(super) space: AddressSpace,
    checks: Vec<String>,
}

impl Place {
    /// `code` if the place exists, else `otherwise`.
    pub(super) fn or(&self, code: String, otherwise: &str) -> String {
        if self.checks.is_empty() {
            code
        } else {
            format!("{} ? {code} : {otherwise}", self.checks.join(" && "))
        }
    }

    /// `statement`, done only if the place exists.
    pub(super) fn only(&self, statement: String) -> String {
        if self.checks.is_empty() {
            statement
        } else {
            format!("if ({}) {statement}", self.checks.join(" && "))
        }
    }
}

impl<'m> Body<'_, 'm> {
    pub(super) fn is_pointer(&self, expression: Handle<Expression>) -> bool {
        self.type_of(expression).pointer_space().is_some()
    }

    /// The place that an access through `pointer` uses. For a sleeping invocation there is none.
    pub(super) fn target(&mut self, pointer: Handle<Expression>) -> Place {
        let mut place = self.place(pointer);
        if self.mode == Mode::Lockstep {
            place.checks.insert(0, "!asleep".into());
        }
        place
    }

    pub(super) fn place(&mut self, pointer: Handle<Expression>) -> Place {
        if let Some(place) = self.places.get(&pointer) {
            return place.clone();
        }
        let whole = |lvalue, space| Place { lvalue, space, checks: Vec::new() };
        match self.function.expressions[pointer] {
            Expression::LocalVariable(local) => {
                whole(self.locals[&local].clone(), AddressSpace::Function)
            }
            Expression::FunctionArgument(index) => {
                whole(format!("*{}", self.arguments[index as usize]), AddressSpace::Function)
            }
            Expression::GlobalVariable(handle) => {
                let global = &self.program.globals.variables[&handle];
                whole(self.lvalue_of(global), global.space)
            }
            Expression::AccessIndex { base, index } => self.constant_part(pointer, base, index),
            Expression::Access { base, index } => self.indexed_part(pointer, base, index),
            ref other => unreachable!("{other:?} is no pointer"),
        }
    }

    fn constant_part(
        &mut self,
        pointer: Handle<Expression>,
        base: Handle<Expression>,
        index: u32,
    ) -> Place {
        let (mut place, ty) = (self.place(base), self.pointee(base));
        if self.pointee(pointer).is_dynamically_sized(&self.module.types) {
            place.lvalue = self.tail_of(pointer).items.clone();
            return place;
        }
        if matches!(ty, TypeInner::Array { .. }) {
            let length = self.library.length(&ty);
            // A runtime-sized array has at least one element.
            if index >= length.unwrap_or(1) && self.program.target.checked {
                place.checks.push(format!("{index}u < {}", self.length_of(base, length)));
            }
        }
        // A store to part of an OpenCL vector rewrites the rest, which another invocation may own.
        let is_shared = match place.space {
            AddressSpace::Storage { access } => access.contains(StorageAccess::STORE),
            space => space == AddressSpace::WorkGroup,
        };
        place.lvalue = match ty {
            TypeInner::Vector { scalar, .. } if is_shared => {
                self.component(&place, scalar, &index.to_string())
            }
            _ => self.library.part(&place.lvalue, &ty, index),
        };
        place
    }

    fn component(&mut self, vector: &Place, scalar: Scalar, index: &str) -> String {
        let scalar = self.library.numeric(scalar);
        let components = self.library.dialect.pointer(vector.space, &scalar);
        format!("(({components}){})[{index}]", address(&vector.lvalue))
    }

    fn indexed_part(
        &mut self,
        access: Handle<Expression>,
        base: Handle<Expression>,
        index: Handle<Expression>,
    ) -> Place {
        let (mut place, ty) = (self.place(base), self.pointee(base));
        let (index, check) = self.checked_index(access, index, base, &ty);
        place.checks.extend(check);
        place.lvalue = match ty {
            TypeInner::Vector { scalar, .. } => self.component(&place, scalar, &index),
            _ => self.library.index(&place.lvalue, &ty, &index),
        };
        place
    }

    /// The code of an index into `base`, and the condition for it to be in range if it may not be.
    pub(super) fn checked_index(
        &mut self,
        access: Handle<Expression>,
        index: Handle<Expression>,
        base: Handle<Expression>,
        ty: &TypeInner,
    ) -> (String, Option<String>) {
        let length = self.library.length(ty);
        let code = match self.numeric_type(index).scalar {
            // A negative index becomes one that is too large.
            scalar @ Scalar { kind: ScalarKind::Sint, .. } => {
                let unsigned = self.library.numeric(Scalar { kind: ScalarKind::Uint, ..scalar });
                format!("({unsigned}){}", operand(&self.settled(index)))
            }
            _ => self.settled(index),
        };
        let check = self
            .needs_check(access, index, length)
            .then(|| format!("{code} < {}", self.length_of(base, length)));
        (code, check)
    }

    pub(super) fn needs_check(
        &self,
        access: Handle<Expression>,
        index: Handle<Expression>,
        length: Option<u32>,
    ) -> bool {
        let is_proved = self.in_range.contains(&access)
            || length.is_some_and(|it| self.is_always_below(index, it));
        self.program.target.checked && !is_proved
    }

    pub(super) fn length_of(&self, array: Handle<Expression>, fixed: Option<u32>) -> String {
        fixed.map_or_else(|| self.tail_of(array).length.clone(), |length| format!("{length}u"))
    }

    /// The runtime-sized array of the binding that `pointer` points into.
    pub(super) fn tail_of(&self, pointer: Handle<Expression>) -> &super::globals::Tail {
        let global = self.function.originating_global(pointer);
        let tail = global.and_then(|handle| self.program.globals.variables[&handle].tail.as_ref());
        tail.expect("only a binding holds a runtime-sized array")
    }

    pub(super) fn pointee(&self, pointer: Handle<Expression>) -> TypeInner {
        let pointee = self.type_of(pointer).pointer_base_type().expect("a pointer");
        pointee.inner_with(&self.module.types).clone()
    }

    pub(super) fn load(&mut self, pointer: Handle<Expression>, ty: &TypeResolution) -> String {
        let place = self.target(pointer);
        let code = match self.pointee(pointer) {
            TypeInner::Atomic(scalar) => {
                let load = self.library.atomic(AtomicOp::Load, scalar, place.space);
                format!("{load}({})", address(&place.lvalue))
            }
            _ => place.lvalue.clone(),
        };
        place.or(code, &self.library.zero(ty))
    }

    pub(super) fn store(&mut self, pointer: Handle<Expression>, value: Handle<Expression>) {
        let (place, code) = (self.target(pointer), self.value(value));
        let pointee = self.type_of(pointer).pointer_base_type().and_then(|ty| ty.handle());
        let statement = match (self.pointee(pointer), pointee, place.space) {
            (TypeInner::Atomic(scalar), ..) => {
                let exchange = self.library.atomic(AtomicOp::Exchange, scalar, place.space);
                format!("{exchange}({}, {code});", address(&place.lvalue))
            }
            (_, Some(ty), AddressSpace::Storage { .. }) => {
                self.library.store_around_padding(&place.lvalue, ty, &code)
            }
            _ => format!("{} = {code};", place.lvalue),
        };
        self.effect(place.only(statement));
    }

    /// A pointer as a function's argument. One that is out of range points to a spare variable.
    pub(super) fn pointer_argument(&mut self, pointer: Handle<Expression>) -> String {
        let place = self.place(pointer);
        if place.checks.is_empty() {
            return address(&place.lvalue);
        }
        let pointee = self.type_of(pointer).pointer_base_type().expect("a pointer");
        let (ty, zero) = (self.library.resolved(&pointee), self.library.zero(&pointee));
        let spare = format!("spare{}", self.next_number());
        self.line(format!("{ty} {spare} = {zero};"));
        place.or(address(&place.lvalue), &format!("&{spare}"))
    }

    pub(super) fn numeric_type(&self, expression: Handle<Expression>) -> Numeric {
        Numeric::of(self.type_of(expression)).expect("a scalar, vector or matrix")
    }
}
