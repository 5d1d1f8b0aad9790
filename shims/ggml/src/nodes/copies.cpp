// Ops that only move elements.

#include "blocks.h"
#include "padding.h"

namespace ggml_polydev {
namespace {

/// The elements keep their order, and the two shapes may differ.
void copy(Node& node) {
  View from = movable_to(node, node.in(0), node.out.type), to = movable(node.out);
  if (from.shape == to.shape) {
    node.assign(to, from);
  } else if (to.is_dense()) {
    node.assign(to.reshape(from.shape), from);
  } else {
    node.assign(to, node.assign(node.temporary(from.shape, to.type), from).reshape(to.shape));
  }
}

void repeat(Node& node) {
  View x = movable(node.in(0));
  node.assign(movable(node.out).in_tiles_of(x), x.in_tiles_of(x));
}

void concatenate(Node& node) {
  View first = movable(node.in(0)), second = movable(node.in(1)), out = movable(node.out);
  int axis = -1 - node.integer(0);
  node.assign(out.narrow(axis, 0, first.size(axis)), first);
  node.assign(out.narrow(axis, first.size(axis), second.size(axis)), second);
}

/// Copies the first source, and then replaces or adds to a strided part of the copy.
void update(Node& node) {
  if (!node.integer(4)) node.assign(node.out, node.in(0));
  ggml_tensor window = *node.tensor.src[1];
  window.nb[0] = node.tensor.nb[0];
  for (int axis = 1; axis < GGML_MAX_DIMS; axis++) window.nb[axis] = node.size(axis - 1);
  View part(window);
  part.place = {node.out.place.memory, node.out.place.offset + node.size(3)};
  node.assign(part, node.tensor.op == GGML_OP_ACC ? part + node.in(1) : node.in(1));
}

/// Fills `to` with the elements of `x` that `index` names along an axis. It is of `position(0)`.
View pick(Node& node, const View& x, int axis, In index, const View& to) {
  Sizes shape(-axis, 1);
  shape[0] = to.size(axis);
  View indices = node.assign(node.temporary(shape, GGML_TYPE_I32), index);
  node.run(POLYDEV_OPERATOR_GATHER, polydev_gather{axis}, {x, indices}, {to});
  return to;
}

/// The result goes round and round its source. Every `step`th parameter is the shift of an axis.
void wrap(Node& node, int step) {
  View x = node.in(0);
  for (int axis = -GGML_MAX_DIMS; axis < 0; axis++) {
    int shift = node.integer((-1 - axis) * step);
    if (axis < -1 && shift == 0 && x.size(axis) == node.out.size(axis)) continue;
    View to = axis == -1 ? node.out : node.temporary(x.resized(axis, node.out.size(axis)), x.type);
    x = pick(node, x, axis, (position(0) - shift) % x.size(axis), to);
  }
}

void pad(Node& node) {
  if (node.integer(8)) return wrap(node, 2);
  pad_with_zeros(node, node.in(0), {node.size(6), node.size(4), node.size(2), node.size(0)},
                 node.out);
}

void reflect(Node& node) {
  Value away = apply(POLYDEV_OPCODE_ABS, position(0) - node.integer(0));
  pick(node, node.in(0), -1, min(away, 2 * (node.in(0).size(-1) - 1) - away), node.out);
}

const Register kOps[] = {
    {{GGML_OP_CONT, GGML_OP_CPY, GGML_OP_DUP}, copy},
    {{GGML_OP_REPEAT}, repeat},
    {{GGML_OP_CONCAT}, concatenate},
    {{GGML_OP_ACC, GGML_OP_SET}, update},
    {{GGML_OP_ROLL}, [](Node& it) { wrap(it, 1); }},
    {{GGML_OP_PAD}, pad},
    {{GGML_OP_PAD_REFLECT_1D}, reflect},
};

}  // namespace
}  // namespace ggml_polydev
