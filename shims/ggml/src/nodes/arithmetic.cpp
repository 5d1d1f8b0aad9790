// Elementwise arithmetic, and tensors that are made from their own positions.

#include <cmath>

#include "node.h"

namespace ggml_polydev {
namespace {

/// The second source is repeated to the shape of the first.
auto binary(polydev_opcode opcode) {
  return [=](Node& node) {
    View b = node.in(1);
    node.assign(node.out.in_tiles_of(b),
                apply(opcode, node.in(0).in_tiles_of(b), b.in_tiles_of(b)));
  };
}

auto unary(polydev_opcode opcode) {
  return [=](Node& node) { node.assign(node.out, apply(opcode, node.in(0))); };
}

void square(Node& node) {
  Value x = node.in(0);
  node.assign(node.out, x * x);
}

void triangle(Node& node) {
  Value x = node.in(0), beyond = position(-1) - position(-2);
  switch (static_cast<ggml_tri_type>(node.integer(0))) {
    case GGML_TRI_TYPE_LOWER:
      node.assign(node.out, where(beyond < 0, x, 0));
      break;
    case GGML_TRI_TYPE_LOWER_DIAG:
      node.assign(node.out, where(beyond < 1, x, 0));
      break;
    case GGML_TRI_TYPE_UPPER:
      node.assign(node.out, where(beyond > 0, x, 0));
      break;
    case GGML_TRI_TYPE_UPPER_DIAG:
      node.assign(node.out, where(beyond > -1, x, 0));
      break;
  }
}

/// The cosines come first, then the sines, and then a zero if the size is odd.
void timestep_embedding(Node& node) {
  size_t half = node.size(0) / 2;
  Value frequency = exp(real(position(-1)) * (-std::log(node.integer(1)) / half));
  Value angle = node.in(0).transpose() * frequency;
  node.assign({{node.out.narrow(-1, 0, half), apply(POLYDEV_OPCODE_COS, angle)},
               {node.out.narrow(-1, half, half), apply(POLYDEV_OPCODE_SIN, angle)}});
  node.assign(node.out.narrow(-1, 2 * half, node.size(0) % 2), 0);
}

const Register kOps[] = {
    {{GGML_OP_ADD}, binary(POLYDEV_OPCODE_ADD)},
    {{GGML_OP_SUB}, binary(POLYDEV_OPCODE_SUB)},
    {{GGML_OP_MUL}, binary(POLYDEV_OPCODE_MUL)},
    {{GGML_OP_DIV}, binary(POLYDEV_OPCODE_DIV)},
    {{GGML_OP_SQR}, square},
    {{GGML_OP_SQRT}, unary(POLYDEV_OPCODE_SQRT)},
    {{GGML_OP_LOG}, unary(POLYDEV_OPCODE_LOG)},
    {{GGML_OP_SIN}, unary(POLYDEV_OPCODE_SIN)},
    {{GGML_OP_COS}, unary(POLYDEV_OPCODE_COS)},
    {{GGML_OP_SCALE}, [](Node& it) { it.assign(it.out, it.in(0) * it.real(0) + it.real(1)); }},
    {{GGML_OP_CLAMP}, [](Node& it) { it.assign(it.out, clamp(it.in(0), it.real(0), it.real(1))); }},
    {{GGML_OP_FILL}, [](Node& it) { it.assign(it.out, it.real(0)); }},
    {{GGML_OP_ARANGE},
     [](Node& it) { it.assign(it.out, real(position(-1)) * it.real(2) + it.real(0)); }},
    {{GGML_OP_DIAG},
     [](Node& it) { it.assign(it.out, where(equal(position(-1), position(-2)), it.in(0), 0)); }},
    {{GGML_OP_TRI}, triangle},
    {{GGML_OP_TIMESTEP_EMBEDDING}, timestep_embedding},
};

}  // namespace
}  // namespace ggml_polydev
