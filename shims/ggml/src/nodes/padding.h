#pragma once

#include "node.h"

namespace ggml_polydev {

/// Fills `to` with zeros and `x`, which starts at the place `before`. It gives `to`.
inline View pad_with_zeros(Node& node, const View& x, const Sizes& before, const View& to) {
  View inside = node.assign(to, 0);
  for (int axis = 0; axis < std::ssize(before); axis++)
    inside = inside.narrow(axis, before[axis], x.size(axis));
  node.assign(inside, x);
  return to;
}

}  // namespace ggml_polydev
