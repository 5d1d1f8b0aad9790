// Activations, alone and as gates.

#include "node.h"

namespace ggml_polydev {
namespace {

Value quick_gelu(In x) { return x * sigmoid(1.702 * x); }
Value hard_sigmoid(In x) { return clamp((x + 3) / 6, 0, 1); }

/// Halves go away from zero, as in C.
Value round(In x) {
  constexpr double kBelowHalf = 0.5 - 0x1p-25;
  return apply(POLYDEV_OPCODE_TRUNC, x + apply(POLYDEV_OPCODE_COPYSIGN, kBelowHalf, x));
}

Value xielu(const Node& node, In x) {
  Value below = (apply(POLYDEV_OPCODE_EXPM1, min(x, node.real(4))) - x) * node.real(1);
  return where(x > 0, node.real(2) * x * x, below) + node.real(3) * x;
}

Value activated(const Node& node, In x) {
  // clang-format off
  switch (ggml_get_unary_op(&node.tensor)) {
    case GGML_UNARY_OP_ABS:         return apply(POLYDEV_OPCODE_ABS, x);
    case GGML_UNARY_OP_CEIL:        return apply(POLYDEV_OPCODE_CEIL, x);
    case GGML_UNARY_OP_ELU:         return where(x > 0, x, apply(POLYDEV_OPCODE_EXPM1, x));
    case GGML_UNARY_OP_EXP:         return exp(x);
    case GGML_UNARY_OP_EXPM1:       return apply(POLYDEV_OPCODE_EXPM1, x);
    case GGML_UNARY_OP_FLOOR:       return apply(POLYDEV_OPCODE_FLOOR, x);
    case GGML_UNARY_OP_GELU:        return apply(POLYDEV_OPCODE_GELU_TANH, x);
    case GGML_UNARY_OP_GELU_ERF:    return apply(POLYDEV_OPCODE_GELU, x);
    case GGML_UNARY_OP_GELU_QUICK:  return quick_gelu(x);
    case GGML_UNARY_OP_HARDSIGMOID: return hard_sigmoid(x);
    case GGML_UNARY_OP_HARDSWISH:   return x * hard_sigmoid(x);
    case GGML_UNARY_OP_NEG:         return apply(POLYDEV_OPCODE_NEG, x);
    case GGML_UNARY_OP_RELU:        return apply(POLYDEV_OPCODE_RELU, x);
    case GGML_UNARY_OP_ROUND:       return round(x);
    case GGML_UNARY_OP_SGN:         return apply(POLYDEV_OPCODE_SIGN, x);
    case GGML_UNARY_OP_SIGMOID:     return sigmoid(x);
    case GGML_UNARY_OP_SILU:        return apply(POLYDEV_OPCODE_SILU, x);
    case GGML_UNARY_OP_SOFTPLUS:    return apply(POLYDEV_OPCODE_SOFTPLUS, x);
    case GGML_UNARY_OP_STEP:        return where(x > 0, 1, 0);
    case GGML_UNARY_OP_TANH:        return apply(POLYDEV_OPCODE_TANH, x);
    case GGML_UNARY_OP_TRUNC:       return apply(POLYDEV_OPCODE_TRUNC, x);
    case GGML_UNARY_OP_XIELU:       return xielu(node, x);
    default:                        throw Declined();
  }
  // clang-format on
}

Value gated(const Node& node, In gate, In x) {
  double limit = node.real(3);
  Value low_gate = min(gate, limit), low_x = clamp(x, -limit, limit);
  // clang-format off
  switch (ggml_get_glu_op(&node.tensor)) {
    case GGML_GLU_OP_GEGLU:        return apply(POLYDEV_OPCODE_GELU_TANH, gate) * x;
    case GGML_GLU_OP_GEGLU_ERF:    return apply(POLYDEV_OPCODE_GELU, gate) * x;
    case GGML_GLU_OP_GEGLU_QUICK:  return quick_gelu(gate) * x;
    case GGML_GLU_OP_REGLU:        return apply(POLYDEV_OPCODE_RELU, gate) * x;
    case GGML_GLU_OP_SWIGLU:       return apply(POLYDEV_OPCODE_SILU, gate) * x;
    case GGML_GLU_OP_SWIGLU_CLAMP: return apply(POLYDEV_OPCODE_SILU, low_gate) * low_x;
    case GGML_GLU_OP_SWIGLU_OAI:   return low_gate * sigmoid(node.real(2) * low_gate) * (low_x + 1);
    default:                       throw Declined();
  }
  // clang-format on
}

/// With one source, the gate is the first half of each row, or if they are swapped the second.
void gate(Node& node) {
  View both = node.in(0), other = node.in(1);
  size_t half = node.out.size(-1), first = node.integer(1) ? half : 0;
  node.assign(node.out, other ? gated(node, both, other)
                              : gated(node, both.narrow(-1, first, half),
                                      both.narrow(-1, half - first, half)));
}

void leaky_relu(Node& node) {
  Value x = node.in(0);
  node.assign(node.out, where(x > 0, x, x * node.real(0)));
}

const Register kOps[] = {
    {{GGML_OP_UNARY}, [](Node& it) { it.assign(it.out, activated(it, it.in(0))); }},
    {{GGML_OP_GLU}, gate},
    {{GGML_OP_LEAKY_RELU}, leaky_relu},
};

}  // namespace
}  // namespace ggml_polydev
