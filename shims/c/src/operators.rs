//! Running operators.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use polydev::ops::{self, Element, Layout, Operator, Runner};
use smallvec::SmallVec;

use crate::context::Context;
use crate::ffi::{array, lasting};
use crate::pointer::{place_of, settle};
use crate::registry::{self, Object, get, optional, remove};
use crate::status::{Failure, Result, Status, call, required};
use crate::storage::Memory;
use crate::stream::Stream;

/// The vendor's own code runs the call.
pub const POLYDEV_RUNNER_VENDOR: u32 = 0;
/// The portable kernel runs it, on the context's device.
pub const POLYDEV_RUNNER_PORTABLE: u32 = 1;
/// The portable kernel runs it on the host, in the device's place.
pub const POLYDEV_RUNNER_HOST: u32 = 2;

/// Runs operators on one stream. Keep it: it holds their kernels.
pub struct Operators {
    operators: ops::Operators,
    context_handle: usize,
}

impl Object for Operators {
    const NAME: &str = "polydev_operators";
}

/// A view of memory, as an operator takes it. It uses the bytes from its first element to its last.
#[repr(C)]
pub struct Operand {
    /// `sizeof(polydev_operand)`.
    pub struct_size: usize,
    /// The memory, or null to use `data`.
    pub memory: *mut Memory,
    /// A device pointer.
    pub data: *const c_void,
    /// The byte at which the first element starts in the memory, or after the device pointer.
    pub offset: usize,
    /// A `polydev_element`.
    pub element: u32,
    /// How many axes there are.
    pub rank: usize,
    /// The size of each, the outermost first.
    pub shape: *const usize,
    /// How many elements lie between neighbours along each, or null if they are dense.
    pub strides: *const usize,
}

/// One call of an operator. `polydev_operators.h` describes each operator, and lists its operands.
#[repr(C)]
pub struct OperatorCall {
    /// `sizeof(polydev_call)`.
    pub struct_size: usize,
    /// A `polydev_operator`.
    pub kind: u32,
    /// That operator's struct, or a map's instructions.
    pub attributes: *const c_void,
    /// Their `sizeof`.
    pub attribute_bytes: usize,
    /// The inputs. An optional one that is left out is null, or lies beyond the count.
    pub inputs: *const *const Operand,
    /// How many there are.
    pub input_count: usize,
    /// The same for the outputs.
    pub outputs: *const *const Operand,
    /// How many there are.
    pub output_count: usize,
}

/// A call that has been read. Its operands are the inputs and then the outputs.
struct Read<'a> {
    operator: Operator<'a>,
    operands: SmallVec<[Option<(&'a Operand, Layout)>; 4]>,
    inputs: usize,
}

/// # Safety
/// `given` is null, or starts with its own size and is that large.
unsafe fn sized<'a, T>(given: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller vouches for the first field.
    let size = unsafe { array(given.cast::<usize>(), 1, name)?.as_ref()[0] };
    if size != size_of::<T>() {
        return Err(Failure::invalid(format!(
            "the `struct_size` of `{name}` is {size}; set it to its `sizeof`"
        )));
    }
    // SAFETY: it is as large as a `T`.
    Ok(unsafe { &*given })
}

impl Operand {
    /// # Safety
    /// Its arrays have `rank` items.
    unsafe fn layout(&self) -> Result<Layout> {
        let element = Element::ALL.iter().copied().find(|&it| it as u32 == self.element);
        let element = element
            .ok_or_else(|| Failure::invalid(format!("{} is not an element type", self.element)))?;
        if self.rank > ops::MAX_RANK {
            return Err(Failure::invalid(format!(
                "it has {} axes, and the most is {}",
                self.rank,
                ops::MAX_RANK
            )));
        }
        // SAFETY: the caller vouches for the arrays.
        let layout = unsafe {
            let shape = array(self.shape, self.rank, "shape")?.as_ref();
            match self.strides.is_null() {
                true => Layout::new(element, shape),
                false => Layout::strided(
                    element,
                    shape,
                    array(self.strides, self.rank, "strides")?.as_ref(),
                ),
            }
        };
        Ok(layout.map_err(polydev::Error::from)?)
    }
}

impl Read<'_> {
    /// # Safety
    /// `call` is as the header describes it.
    unsafe fn new(call: *const OperatorCall) -> Result<Self> {
        // SAFETY: the caller vouches for each pointer and count.
        unsafe {
            let call = sized(call, "call")?;
            let attributes =
                array(call.attributes.cast::<u8>(), call.attribute_bytes, "attributes")?;
            let operator =
                Operator::from_c(call.kind, attributes.as_ref()).map_err(polydev::Error::from)?;
            let inputs = array(call.inputs, call.input_count, "inputs")?.as_ref();
            let outputs = array(call.outputs, call.output_count, "outputs")?.as_ref();
            let mut read = Self { operator, operands: SmallVec::new(), inputs: inputs.len() };
            for (index, &operand) in inputs.iter().chain(outputs).enumerate() {
                let one = || sized(operand, "operand").and_then(|it| Ok((it, it.layout()?)));
                let operand = (!operand.is_null()).then(one).transpose();
                read.operands.push(read.naming(index, operand)?);
            }
            Ok(read)
        }
    }

    /// Says in an error which operand it is about.
    fn naming<T>(&self, index: usize, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|failure| {
            let (side, index) =
                index.checked_sub(self.inputs).map_or(("input", index), |it| ("output", it));
            failure.within(&format!("`{}`: {side} {index}", self.operator.kind().name()))
        })
    }
}

fn create(out: Option<&mut *mut Operators>, make: impl FnOnce() -> Result<Operators>) -> Status {
    call(|| {
        let out = required(out, "out")?;
        *out = std::ptr::null_mut();
        *out = registry::insert(Arc::new(make()?));
        Ok(())
    })
}

/// Makes a handle that runs operators on the default stream.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_operators_new(
    context: *const Context,
    out: Option<&mut *mut Operators>,
) -> Status {
    create(out, || {
        Ok(Operators {
            operators: ops::Operators::new(&get(context)?.0),
            context_handle: context.addr(),
        })
    })
}

/// Makes a handle that runs them on `stream`. The two share their kernels, and each has its own flag for
/// bad indices.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_operators_on(
    operators: *const Operators,
    stream: *const Stream,
    out: Option<&mut *mut Operators>,
) -> Status {
    create(out, || {
        let Operators { operators, context_handle } = &*get(operators)?;
        let stream = optional(stream)?
            .map_or_else(|| operators.context().default_stream(), |it| it.0.clone());
        if stream.context() != operators.context() {
            return Err(Failure::invalid("the stream belongs to another context"));
        }
        Ok(Operators { operators: operators.on(&stream), context_handle: *context_handle })
    })
}

/// Frees it. Its queued work still runs.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_operators_release(operators: *mut Operators) -> Status {
    call(|| remove(operators))
}

/// Checks a call and queues it. It does not wait. A call that is refused changes no data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_operators_run(
    operators: *const Operators,
    what: *const OperatorCall,
) -> Status {
    call(|| {
        // SAFETY: the caller gives such a call.
        let (handle, read) = (get(operators)?, unsafe { Read::new(what) }?);
        let mut places = SmallVec::<[_; 4]>::new();
        for (index, operand) in read.operands.iter().enumerate() {
            let place = operand.map(|(it, layout)| {
                let context = (
                    handle.operators.context(),
                    std::ptr::without_provenance(handle.context_handle),
                );
                place_of(context, it.memory, it.data, it.offset, layout.bytes())
            });
            places.push(read.naming(index, place.transpose())?);
        }
        let in_use: SmallVec<[_; 4]> = places
            .iter()
            .map(|it| it.as_ref().map(|(memory, at)| (memory.in_use(), *at)))
            .collect();
        let mut views = Vec::with_capacity(in_use.len());
        for (index, (place, operand)) in in_use.iter().zip(&read.operands).enumerate() {
            let view = place.as_ref().zip(*operand).map(|((memory, at), (_, layout))| {
                Ok(match index < read.inputs {
                    true => {
                        ops::Operand::with_layout(memory.read(*at, layout.bytes(), None)?, layout)?
                    }
                    false => {
                        ops::Operand::with_layout(memory.write(*at, layout.bytes(), None)?, layout)?
                    }
                })
            });
            views.push(read.naming(index, view.transpose())?);
        }

        let (inputs, outputs) = views.split_at(read.inputs);
        let ran =
            handle.operators.run(read.operator, inputs.iter().copied(), outputs.iter().copied());
        let mut outcome = ran.map_err(Failure::from);
        for (index, (place, operand)) in places.iter().zip(&read.operands).enumerate() {
            if let (Some((memory, offset)), Some((operand, layout))) = (place, operand)
                && operand.memory.is_null()
                && (index >= read.inputs || memory.bare)
            {
                outcome = outcome.and(settle(memory, *offset, layout.bytes()));
            }
        }
        outcome
    })
}

/// Says who would run a call, as a `POLYDEV_RUNNER_` value. It looks at no operand's memory and compiles
/// nothing, and fails where the call would for its shapes or types. Unless `detail` is null, it gets the
/// name of the vendor's code, or the reason for the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_operators_get_runner(
    operators: *const Operators,
    what: *const OperatorCall,
    runner: Option<&mut u32>,
    detail: Option<&mut *const c_char>,
) -> Status {
    call(|| {
        // SAFETY: the caller gives such a call.
        let (read, out) = (unsafe { Read::new(what) }?, required(runner, "runner")?);
        let (inputs, outputs) = read.operands.split_at(read.inputs);
        let [inputs, outputs] =
            [inputs, outputs].map(|all| all.iter().map(|it| it.map(|(_, layout)| layout)));
        let (runner, text) =
            match get(operators)?.operators.runner(read.operator, inputs, outputs)? {
                Runner::Vendor(name) => (POLYDEV_RUNNER_VENDOR, name),
                Runner::Host(reason) => (POLYDEV_RUNNER_HOST, reason),
                _ => (POLYDEV_RUNNER_PORTABLE, String::new()),
            };
        *out = runner;
        if let Some(detail) = detail {
            *detail = lasting(&text);
        }
        Ok(())
    })
}

/// Says whether a call has met an index that was out of range since this was last asked. Such an index
/// reads zero and writes nothing. This waits for the calls that had indices, if there were any.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_operators_take_bad_index(
    operators: *const Operators,
    out: Option<&mut bool>,
) -> Status {
    call(|| {
        let out = required(out, "out")?;
        *out = get(operators)?.operators.take_bad_index()?;
        Ok(())
    })
}
