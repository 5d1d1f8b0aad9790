#include "value.h"

#include <algorithm>

namespace ggml_polydev {
namespace {

bool is_number(In value) { return value.step->instruction.opcode == POLYDEV_OPCODE_CONSTANT; }

polydev_element common_element(In a, In b) {
  bool prefers_b = is_number(a) || (!is_number(b) && b.element() == POLYDEV_ELEMENT_F32);
  return (prefers_b ? b : a).element();
}

polydev_element computed_in(ggml_type type) {
  bool is_real = ggml_is_quantized(type) || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16;
  return is_real ? POLYDEV_ELEMENT_F32 : element_of(type);
}

}  // namespace

Value::Value(double number)
    : Value(Step{
          {.opcode = POLYDEV_OPCODE_CONSTANT, .element = POLYDEV_ELEMENT_F32, .real = number}}) {}

Value::Value(const View& view)
    : Value(Step{.instruction = {POLYDEV_OPCODE_INPUT, computed_in(view.type)}, .input = view}) {}

Value::Value(Step step) : step(std::make_shared<Step>(std::move(step))) {}

polydev_element Value::element() const { return step->instruction.element; }

Value Value::to(polydev_element wanted) const {
  if (element() == wanted) return *this;
  if (!is_number(*this) || element() != POLYDEV_ELEMENT_F32)
    return Value(Step{{POLYDEV_OPCODE_CAST, wanted}, {*this}});
  auto whole = static_cast<int64_t>(step->instruction.real);
  return Value(Step{{.opcode = POLYDEV_OPCODE_CONSTANT, .element = wanted, .integer = whole}});
}

void Map::store(const View& output, In value) {
  place_of(Value(Value::Step{
      {.opcode = POLYDEV_OPCODE_OUTPUT, .element = value.element(), .integer = std::ssize(outputs)},
      {value}}));
  outputs.push_back(output);
}

uint32_t Map::place_of(In value) {
  auto found = std::ranges::find(placed_, value.step, &Value::step);
  if (found != placed_.end()) return found - placed_.begin();
  auto [instruction, arguments, input] = *value.step;
  std::ranges::transform(arguments, instruction.arguments, [&](In it) { return place_of(it); });
  if (input) {
    instruction.integer = std::ssize(inputs);
    inputs.push_back(input);
  }
  instructions.push_back(instruction);
  placed_.push_back(value);
  return placed_.size() - 1;
}

Value position(int axis) {
  return Value(Value::Step{
      {.opcode = POLYDEV_OPCODE_POSITION, .element = POLYDEV_ELEMENT_I32, .integer = axis},
      {Value(0).to(POLYDEV_ELEMENT_I32)}});
}

Value apply(polydev_opcode opcode, In x) { return Value(Value::Step{{opcode, x.element()}, {x}}); }

Value apply(polydev_opcode opcode, In a, In b) {
  polydev_element element = common_element(a, b);
  bool compares = opcode == POLYDEV_OPCODE_EQUAL || opcode == POLYDEV_OPCODE_LESS;
  return Value(Value::Step{{opcode, compares ? POLYDEV_ELEMENT_BOOL : element},
                           {a.to(element), b.to(element)}});
}

Value where(In condition, In yes, In no) {
  polydev_element element = common_element(yes, no);
  return Value(
      Value::Step{{POLYDEV_OPCODE_SELECT, element}, {condition, yes.to(element), no.to(element)}});
}

}  // namespace ggml_polydev
