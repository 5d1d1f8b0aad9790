//! Arrays and structs, with WGSL's layout spelled out as padding.

use naga::proc::{IndexableLength, TypeResolution};
use naga::{AddressSpace, Handle, Scalar, StorageAccess, Type, TypeInner};

use super::numbers::{element, element_braces};
use super::{Library, Numeric, Section, Value};
use crate::syntax::{Names, address, member};

/// A member of a C struct.
enum Field {
    Member { name: String, ty: Handle<Type> },
    Padding { bytes: u32 },
}

pub(super) fn is_struct(ty: &Type) -> bool {
    matches!(ty.inner, TypeInner::Struct { .. })
}

impl Library<'_> {
    /// Defines a type that has a size, and gives its name.
    pub(crate) fn ty(&mut self, ty: Handle<Type>) -> String {
        let inner = &self.module.types[ty].inner;
        if let Some(numeric) = Numeric::of(inner) {
            return self.numeric(numeric);
        }
        match *inner {
            TypeInner::Array { base, .. } => {
                let length = self.length(inner).unwrap_or(1);
                let name = format!("array_{}_{length}", self.ty(base));
                self.define(Section::Types, name, |library, name| {
                    format!("typedef struct {{ {} e[{length}]; }} {name};", library.element(base))
                })
            }
            TypeInner::Pointer { base, space } => self.dialect.pointer(space, &self.ty(base)),
            _ => self.define(Section::Types, self.struct_names[&ty].clone(), |library, name| {
                format!("typedef struct {{\n{}}} {name};", library.field_declarations(ty))
            }),
        }
    }

    /// The same for the type of an expression.
    pub(crate) fn resolved(&mut self, ty: &TypeResolution) -> String {
        match ty {
            TypeResolution::Handle(ty) => self.ty(*ty),
            TypeResolution::Value(inner) => {
                self.numeric(Numeric::of(inner).expect("only numeric values lack a handle"))
            }
        }
    }

    /// A type of which only the size matters.
    pub(crate) fn opaque(&mut self, bytes: usize) -> String {
        self.define(Section::Types, format!("bytes{bytes}"), |_, name| {
            format!("typedef struct {{ char e[{bytes}]; }} {name};")
        })
    }

    /// The type in which an array holds a `base`.
    pub(crate) fn element(&mut self, base: Handle<Type>) -> String {
        match Numeric::of(&self.module.types[base].inner) {
            Some(numeric) => self.slot(numeric),
            None => self.ty(base),
        }
    }

    /// How many elements, columns or components a type has. A runtime-sized array has `None`.
    pub(crate) fn length(&self, ty: &TypeInner) -> Option<u32> {
        match *ty {
            TypeInner::Array { size, .. } => match size.resolve(self.module.to_ctx()) {
                Ok(IndexableLength::Known(length)) => Some(length),
                _ => None,
            },
            _ => Numeric::of(ty).map(|numeric| numeric.parts() as u32),
        }
    }

    /// Selects a part of `base`, a struct, array, matrix or vector, by a constant.
    pub(crate) fn part(&self, base: &str, ty: &TypeInner, index: u32) -> String {
        match (ty, Numeric::of(ty)) {
            (_, Some(numeric)) => Value::new(base, numeric).part(index as usize).code,
            (TypeInner::Struct { members, .. }, _) => {
                let mut names = Names::default();
                let mut names = members.iter().map(|member| names.fresh(member.name.as_deref()));
                member(base, &names.nth(index as usize).unwrap_or_default())
            }
            _ => self.index(base, ty, &index.to_string()),
        }
    }

    /// Indexes an array or a matrix, unchecked. A runtime-sized array is a plain C pointer.
    pub(crate) fn index(&self, base: &str, ty: &TypeInner, index: &str) -> String {
        let padded = self.holds_vec3(ty);
        match self.length(ty) {
            Some(_) => element(base, index, padded),
            None => format!("{base}[{index}]{}", if padded { ".v" } else { "" }),
        }
    }

    /// The initializer of a value of `ty`, from those of its members, elements or components.
    pub(crate) fn braces(&mut self, ty: Handle<Type>, parts: Vec<String>) -> String {
        let inner = &self.module.types[ty].inner;
        match (inner, Numeric::of(inner)) {
            (_, Some(numeric)) => self.numeric_braces(numeric, &parts),
            (TypeInner::Array { .. }, _) => element_braces(&parts, self.holds_vec3(inner)),
            _ => {
                let mut parts = parts.into_iter();
                let fields = self.fields(ty).into_iter().map(|field| match field {
                    Field::Member { .. } => parts.next().unwrap_or_default(),
                    Field::Padding { .. } => "{0}".to_owned(),
                });
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The statement that stores to a storage buffer. WGSL leaves the padding there as it was.
    pub(crate) fn store_around_padding(
        &mut self,
        target: &str,
        ty: Handle<Type>,
        value: &str,
    ) -> String {
        if !self.has_padding(ty) {
            return format!("{target} = {value};");
        }
        let name = self.ty(ty);
        let function = self.function(format!("{name}_store"), "void", |library| {
            let space = AddressSpace::Storage { access: StorageAccess::all() };
            let parameters = format!("{} to, {name} from", library.dialect.pointer(space, &name));
            (parameters, library.store_each_part(ty))
        });
        format!("{function}({}, {value});", address(target))
    }

    fn store_each_part(&mut self, ty: Handle<Type>) -> String {
        let inner = &self.module.types[ty].inner;
        if let TypeInner::Struct { members, .. } = inner {
            let stores = (0..).zip(members).map(|(index, member)| {
                let (to, from) = (self.part("*to", inner, index), self.part("from", inner, index));
                self.store_around_padding(&to, member.ty, &from)
            });
            return stores.collect::<Vec<_>>().join("\n");
        }
        let (to, from) = (self.index("*to", inner, "i"), self.index("from", inner, "i"));
        let store = match *inner {
            TypeInner::Array { base, .. } => self.store_around_padding(&to, base, &from),
            _ => format!("{to} = {from};"),
        };
        let (counter, length) = (self.numeric(Scalar::U32), self.length(inner).unwrap_or(0));
        format!("for ({counter} i = 0; i < {length}u; i++) {store}")
    }

    fn has_padding(&self, ty: Handle<Type>) -> bool {
        match self.module.types[ty].inner {
            ref inner if self.holds_vec3(inner) => true,
            TypeInner::Array { base, .. } => self.has_padding(base),
            _ => self.fields(ty).iter().any(|field| match *field {
                Field::Member { ty, .. } => self.has_padding(ty),
                Field::Padding { .. } => true,
            }),
        }
    }

    fn holds_vec3(&self, ty: &TypeInner) -> bool {
        let part = match *ty {
            TypeInner::Array { base, .. } => Numeric::of(&self.module.types[base].inner),
            _ => Numeric::of(ty).map(Numeric::part),
        };
        part.is_some_and(Numeric::is_vec3)
    }

    /// The fields of a struct. A runtime-sized array at its end is reached by its own pointer.
    fn fields(&self, ty: Handle<Type>) -> Vec<Field> {
        let TypeInner::Struct { ref members, span } = self.module.types[ty].inner else {
            return Vec::new();
        };
        let padding = |from: u32, to: u32| (to > from).then(|| Field::Padding { bytes: to - from });
        let (mut fields, mut names, mut end) = (Vec::new(), Names::default(), 0);
        for member in members {
            let inner = &self.module.types[member.ty].inner;
            if inner.is_dynamically_sized(&self.module.types) {
                return fields;
            }
            fields.extend(padding(end, member.offset));
            fields.push(Field::Member { name: names.fresh(member.name.as_deref()), ty: member.ty });
            end = member.offset + inner.size(self.module.to_ctx());
        }
        fields.extend(padding(end, span));
        fields
    }

    fn field_declarations(&mut self, ty: Handle<Type>) -> String {
        let declarations = self.fields(ty).into_iter().enumerate().map(|(n, field)| match field {
            Field::Member { name, ty } => format!("{} {name};\n", self.ty(ty)),
            Field::Padding { bytes } => format!("char padding{n}[{bytes}];\n"),
        });
        declarations.collect()
    }
}
