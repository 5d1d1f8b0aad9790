#include "value.h"

namespace torch_polydev {

struct Value::Node {
  polydev_opcode opcode;
  /// Undefined for a number that has met nothing yet.
  at::ScalarType type;
  std::array<Value, 3> arguments = {};
  int64_t integer = 0;
  double real = 0;
  Tensor tensor = {};
};

namespace {

constexpr at::ScalarType kUntyped = at::ScalarType::Undefined;

Value make(Value::Node node) { return Value(std::make_shared<Value::Node>(std::move(node))); }

at::ScalarType common_type(In a, In b) {
  if (a.type() == kUntyped) return b.type() == kUntyped ? at::kFloat : b.type();
  return b.type() == kUntyped ? a.type() : c10::promoteTypes(a.type(), b.type());
}

Value cast(In x, at::ScalarType type) {
  return x.type() == type ? x : make({POLYDEV_OPCODE_CAST, type, {x}});
}

/// A map's instructions and inputs, with each node once.
class Program {
 public:
  uint32_t add(In value) {
    const Value::Node& node = *value.node;
    if (auto known = std::ranges::find(nodes_, &node); known != nodes_.end())
      return known - nodes_.begin();
    polydev_instruction instruction{.opcode = node.opcode,
                                    .element = element_of(node.type),
                                    .integer = node.integer,
                                    .real = node.real};
    for (size_t index = 0; index < 3 && node.arguments[index].given(); index++)
      instruction.arguments[index] = add(node.arguments[index]);
    if (node.tensor.defined()) {
      instruction.integer = std::ssize(inputs);
      inputs.push_back(node.tensor);
    }
    instructions.push_back(instruction);
    nodes_.push_back(&node);
    return nodes_.size() - 1;
  }

  c10::SmallVector<polydev_instruction, 32> instructions;
  c10::SmallVector<Tensor, 8> inputs;

 private:
  c10::SmallVector<const Value::Node*, 32> nodes_;
};

}  // namespace

at::ScalarType computing_type(at::ScalarType type) {
  return type == at::kHalf || type == at::kBFloat16 ? at::kFloat : type;
}

Value::Value() = default;
Value::Value(double number)
    : Value(make({.opcode = POLYDEV_OPCODE_CONSTANT, .type = kUntyped, .real = number})) {}
Value::Value(std::shared_ptr<const Node> node) : node(std::move(node)) {}
Value::Value(const Value&) = default;
Value& Value::operator=(const Value&) = default;
Value::~Value() = default;

at::ScalarType Value::type() const { return node->type; }

std::optional<double> Value::known() const {
  if (node->opcode != POLYDEV_OPCODE_CONSTANT) return std::nullopt;
  return node->real + static_cast<double>(node->integer);
}

Value Value::to(at::ScalarType target) const {
  if (type() == target) return *this;
  if (type() == kUntyped) return constant(node->real, computing_type(target)).to(target);
  return cast(cast(*this, target), computing_type(target));
}

Value read(const Tensor& tensor) {
  element_of(tensor.scalar_type());
  at::ScalarType type = computing_type(tensor.scalar_type());
  if (tensor.is_cpu()) return constant(tensor.item(), type);
  return make({.opcode = POLYDEV_OPCODE_INPUT, .type = type, .tensor = tensor});
}

Value constant(const at::Scalar& number, at::ScalarType type) {
  require(!number.isComplex());
  Value::Node node{POLYDEV_OPCODE_CONSTANT, computing_type(type)};
  if (c10::isFloatingType(type)) {
    node.real = number.toDouble();
  } else {
    double real = number.toDouble();
    require(number.isFloatingPoint() ? real == std::trunc(real) && std::abs(real) < 0x1p63
                                     : number.type() != at::kUInt64);
    node.integer = number.toLong();
  }
  return make(node);
}

Value filler(const at::Scalar& number, at::ScalarType type, bool is_alone) {
  return constant(at::full({is_alone ? 1 : 2}, number, at::dtype(type).device(at::kCPU))[0].item(),
                  type);
}

Value position(int64_t axis, at::ScalarType type) {
  return make({POLYDEV_OPCODE_POSITION, type, {constant(0, type)}, axis});
}

void assign(c10::ArrayRef<std::pair<Tensor, Value>> stores) {
  Program program;
  c10::SmallVector<Tensor, 8> outputs;
  c10::SmallVector<Value, 8> kept;
  for (const auto& [out, given] : stores) {
    if (!out.defined()) continue;
    Value value = given.type() == kUntyped ? given.to(computing_type(out.scalar_type())) : given;
    kept.push_back(make({POLYDEV_OPCODE_OUTPUT, value.type(), {value}, std::ssize(outputs)}));
    program.add(kept.back());
    outputs.push_back(out);
  }
  run_operator(POLYDEV_OPERATOR_MAP, std::as_bytes(std::span(program.instructions)), program.inputs,
               outputs);
}

Value apply(polydev_opcode opcode, In x) { return make({opcode, x.type(), {x}}); }

Value apply(polydev_opcode opcode, In a, In b) {
  at::ScalarType type = common_type(a, b);
  bool compares = POLYDEV_OPCODE_EQUAL <= opcode && opcode <= POLYDEV_OPCODE_LESS_EQUAL;
  return make({opcode, compares ? at::kBool : type, {a.to(type), b.to(type)}});
}

Value where(In condition, In yes, In no) {
  at::ScalarType type = common_type(yes, no);
  return make({POLYDEV_OPCODE_SELECT, type, {condition, yes.to(type), no.to(type)}});
}

Value clamp(In x, In least, In most) {
  Value raised = least.given() ? max(x, least) : x;
  return most.given() ? min(raised, most) : raised;
}

}  // namespace torch_polydev
