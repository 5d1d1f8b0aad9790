//! Turns naga's IR into code, with every call inlined and every value taken apart into numbers.

mod control;
mod expression;
mod geometry;
mod layout;
mod number;
mod packing;
mod place;
mod scalars;
mod subgroup;
mod transfer;

use std::collections::HashMap;

use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, BinaryOperator, Binding, BuiltIn, Expression, Function, GlobalVariable, Handle,
    Module, Type, TypeInner,
};
use polydev_wgsl::{Shader, internals};

use self::control::Exits;
use self::layout::Layout;
use self::number::Number;
use self::place::{Place, Root};
use crate::SUBGROUP_SIZE;
use crate::code::{Bay, Code, Given, Register};

/// The numbers of a value, in the order of its members, columns and components.
type Value = Vec<Number>;

/// What an expression or an argument stands for.
#[derive(Clone)]
enum Operand {
    Value(Value),
    Pointer(Place),
}

struct Lowering<'a> {
    shader: &'a Shader,
    module: &'a Module,
    layout: Layout<'a>,
    globals: HashMap<Handle<GlobalVariable>, Place>,
    /// The factors of each product, so that a sum can take them in one step.
    products: HashMap<Register, [Number; 2]>,
    /// The first bay that no construct around the present statement has.
    next_bay: Bay,
    code: Code,
}

/// One call of a function.
struct Frame<'a> {
    function: &'a Function,
    info: &'a FunctionInfo,
    arguments: Vec<Operand>,
    locals: Vec<Place>,
    operands: HashMap<Handle<Expression>, Operand>,
    exits: Exits,
}

pub(crate) fn lower(shader: &Shader) -> Code {
    let module = shader.naga_module();
    let (globals, products, code) = Default::default();
    let layout = Layout::new(module);
    let mut lowering = Lowering { shader, module, layout, globals, products, next_bay: 0, code };
    for (handle, variable) in module.global_variables.iter() {
        let place = lowering.global(variable);
        lowering.globals.extend(place.map(|place| (handle, place)));
    }
    let entry = &module.entry_points[0].function;
    let inputs =
        entry.arguments.iter().map(|it| Operand::Value(lowering.input(it.ty, it.binding.as_ref())));
    let inputs = inputs.collect();
    lowering.call(entry, internals::info(shader).get_entry_point(0), inputs);
    lowering.code
}

impl Lowering<'_> {
    fn global(&mut self, variable: &GlobalVariable) -> Option<Place> {
        let bindings = self.shader.bindings();
        Some(match variable.space {
            AddressSpace::Private => {
                let initial = variable.init.map(|init| self.constant(init));
                self.variable(variable.ty, initial)
            }
            AddressSpace::WorkGroup => {
                let offset = self.code.workgroup_bytes;
                let bytes = self.module.types[variable.ty].inner.size(self.module.to_ctx());
                self.code.workgroup_bytes += bytes.next_multiple_of(size_of::<u64>() as u32);
                let root = Root::Buffer { number: bindings.len(), is_constant: false };
                let further = Register::Given(Given::WorkgroupMemory);
                Place { further, ..Place::new(root, offset.into()) }
            }
            _ => {
                let slot = variable.binding.as_ref()?;
                let number = bindings
                    .iter()
                    .position(|it| (it.group, it.binding) == (slot.group, slot.binding))?;
                Place::new(Root::Buffer { number, is_constant: !bindings[number].written }, 0)
            }
        })
    }

    fn input(&mut self, ty: Handle<Type>, binding: Option<&Binding>) -> Value {
        use BinaryOperator::{Add, Divide, Multiply};

        if let TypeInner::Struct { members, .. } = &self.module.types[ty].inner {
            return members.iter().flat_map(|it| self.input(it.ty, it.binding.as_ref())).collect();
        }
        let Some(&Binding::BuiltIn(input)) = binding else {
            unreachable!("a compute shader has only built-in inputs")
        };
        let (size, given) = (self.shader.workgroup_size(), Number::given);
        let each_axis = |of: fn(usize) -> Given| (0..3).map(|axis| given(of(axis))).collect();
        match input {
            BuiltIn::LocalInvocationIndex => vec![given(Given::LocalIndex)],
            BuiltIn::LocalInvocationId => each_axis(Given::LocalId),
            BuiltIn::WorkGroupId => each_axis(Given::WorkgroupId),
            BuiltIn::NumWorkGroups => each_axis(Given::WorkgroupCount),
            BuiltIn::GlobalInvocationId => (0..3)
                .map(|axis| {
                    let first =
                        self.binary(Multiply, given(Given::WorkgroupId(axis)), size[axis].into());
                    self.binary(Add, first, given(Given::LocalId(axis)))
                })
                .collect(),
            BuiltIn::SubgroupSize => vec![SUBGROUP_SIZE.into()],
            BuiltIn::NumSubgroups => {
                vec![size.iter().product::<u32>().div_ceil(SUBGROUP_SIZE).into()]
            }
            BuiltIn::SubgroupId => {
                vec![self.binary(Divide, given(Given::LocalIndex), SUBGROUP_SIZE.into())]
            }
            BuiltIn::SubgroupInvocationId => vec![self.lane()],
            other => unreachable!("{other:?} is no input of a compute shader"),
        }
    }
}

impl<'a> Frame<'a> {
    fn type_of(&self, module: &'a Module, expression: Handle<Expression>) -> &'a TypeInner {
        self.info[expression].ty.inner_with(&module.types)
    }
}
