#include "elementwise.h"

#include <ATen/ExpandUtils.h>
#include <ATen/native/TypeProperties.h>

#include "checks.h"

namespace torch_polydev {
namespace {

bool is_mask(std::string_view name) { return name == "mask" || name == "condition"; }

/// Whether an argument has a say in the result's type. Factors such as `alpha` have none.
bool promotes(const c10::Argument& argument, const IValue& value) {
  std::string_view name = argument.name();
  if (value.isTensor()) return !is_mask(name) && name != "value";
  return value.isScalar() && (name == "self" || name == "other" || name == "exponent" ||
                              name == "min" || name == "max");
}

bool divides(Takes takes) { return takes == Takes::Divisions || takes == Takes::Remainders; }
bool rounds_scalars(Takes takes) { return takes == Takes::Tests || takes == Takes::Remainders; }

at::ScalarType admitted(at::ScalarType type, Takes takes) {
  bool is_float = c10::isFloatingType(type);
  require(!c10::isComplexType(type));
  require(takes != Takes::Floats || is_float);
  require(takes != Takes::Bits || !is_float);
  require((takes != Takes::Numbers && !divides(takes)) || type != at::kBool);
  return takes == Takes::AsFloats && !is_float ? c10::get_default_dtype_as_scalartype() : type;
}

/// An argument as a value of `type`. A scalar keeps the digits that a narrow float would lose, as
/// on the CPU, unless `rounds_scalars`.
Value value_of(const c10::Argument& argument, const IValue& given, at::ScalarType type,
               Takes takes) {
  if (given.isNone() || given.isString()) return {};
  if (given.isTensor() && is_mask(argument.name())) {
    require(given.toTensor().scalar_type() == at::kBool);
    return read(given.toTensor());
  }
  if (given.isTensor() && on_polydev(given.toTensor())) {
    const Tensor& tensor = given.toTensor();
    bool keeps = tensor.scalar_type() == type || (tensor.dim() == 0 && !rounds_scalars(takes));
    return read(tensor).to(keeps ? computing_type(type) : type);
  }
  at::Scalar number = given.isTensor() ? given.toTensor().item() : given.toScalar();
  if (argument.name() == "value" && !promotes(argument, given) && takes == Takes::Anything)
    return filler(number, type);
  if (argument.type()->kind() == c10::TypeKind::IntType) return number.toDouble();
  require(c10::isFloatingType(type) || argument.name() != "alpha" || number.isIntegral(true));
  return rounds_scalars(takes) ? constant(number, type).to(type) : constant(number, type);
}

Tensor output_for(const Call& call, const Tensor& like, IntArrayRef shape, at::ScalarType type) {
  Tensor out = call.target(0);
  if (!out.defined())
    return like.defined() ? at::empty_like(like, at::dtype(type)) : call.empty(shape, type);
  require(c10::canCast(type, out.scalar_type()));
  require(at::has_internal_overlap(out) != at::MemOverlap::Yes);
  if (out.sizes() == shape) return out;
  require(out.numel() == 0 && call.schema.arguments().back().is_out());
  return out.resize_(shape);
}

}  // namespace

Formula::Formula(polydev_opcode opcode)
    : apply_([opcode](std::span<const Value> values) {
        bool is_binary = values.size() > 1 && values[1].given();
        return is_binary ? apply(opcode, values[0], values[1]) : apply(opcode, values[0]);
      }) {}

Results elementwise(const Call& call, Takes takes, const Formula& formula) {
  const std::vector<c10::Argument>& arguments = call.schema.arguments();
  size_t count = arguments.size() - arguments.back().is_out();
  at::native::ResultTypeState promotion;
  at::DimVector shape;
  Tensor like;
  for (size_t index = 0; index < count; index++) {
    const IValue& given = call.values[index];
    if (promotes(arguments[index], given)) {
      promotion = given.isTensor() ? update_result_type_state(given.toTensor(), promotion)
                                   : update_result_type_state(given.toScalar(), promotion);
    }
    if (!given.isTensor() || !on_polydev(given.toTensor())) continue;
    require(arguments[index].name() != "value" || given.toTensor().dim() == 0);
    shape = at::infer_size_dimvector(shape, given.toTensor().sizes());
    if (!like.defined() || like.sizes() != IntArrayRef(shape)) like = given.toTensor();
  }
  if (like.defined() && like.sizes() != IntArrayRef(shape)) like.reset();
  at::ScalarType type = admitted(result_type(promotion), takes);

  c10::SmallVector<Value, 6> values;
  for (size_t index = 0; index < count; index++)
    values.push_back(value_of(arguments[index], call.values[index], type, takes));
  Value result = formula(values);
  Tensor out = output_for(call, like, shape, takes == Takes::Tests ? at::kBool : type);
  if (divides(takes) && !c10::isFloatingType(type) && out.numel() > 0)
    expect_nonzero(call, call.values[1], "ZeroDivisionError");
  bool rounds_twice = takes != Takes::Tests && out.scalar_type() != type;
  return {assign(out, rounds_twice ? result.to(type) : result)};
}

Elementwise::Elementwise(Names ops, Takes takes, const Formula& formula) {
  Register(ops, [=](const Call& call) { return elementwise(call, takes, formula); });
}

}  // namespace torch_polydev
