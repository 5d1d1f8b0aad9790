// A tensor as the operators take it: its outermost axis comes first, where ggml has it last.
#pragma once

#include <polydev_operators.h>

#include <vector>

#include "buffers.h"

namespace ggml_polydev {

/// Thrown for a node that the operators cannot compute.
struct Declined : std::runtime_error {
  Declined() : runtime_error("polydev does not have this op for these arguments") {}
};

inline void require(bool condition) {
  if (!condition) throw Declined();
}

using Sizes = std::vector<size_t>;

/// Its methods give other views of the same bytes. A negative axis counts from the last.
struct View {
  /// An operand that is left out.
  View() = default;
  /// It has four axes.
  explicit View(const ggml_tensor& tensor);
  View(Place place, ggml_type type, const Sizes& dense_shape);

  explicit operator bool() const { return !shape.empty(); }
  size_t size(int axis) const { return shape[index(axis)]; }
  size_t count() const;
  bool is_dense() const;
  /// Its shape, with another size along one axis.
  Sizes resized(int axis, size_t size) const;

  View narrow(int axis, size_t start, size_t count) const;
  View transpose(int one = -2, int other = -1) const;
  /// Without an axis of size 1.
  View squeeze(int axis) const;
  /// With a new axis of size 1 in that place.
  View unsqueeze(int axis) const;
  /// With an axis cut into two, the second of size `inner`. One of size 1 gives two such.
  View split(int axis, size_t inner) const;
  /// With every axis so split. ggml repeats a small operand where the operators only broadcast, and
  /// the two agree once all are in tiles of the small one.
  View in_tiles_of(const View& tile) const;
  /// It must be dense.
  View reshape(const Sizes& new_shape) const;
  /// The bytes of its rows, as another type.
  View as(ggml_type new_type) const;

  Place place;
  ggml_type type = GGML_TYPE_F32;
  /// Both count elements.
  Sizes shape, strides;

 private:
  size_t index(int axis) const { return axis < 0 ? shape.size() + axis : axis; }
};

/// Gives `table`, unless it is too large for an operator that cannot cut it into parts.
inline View indexable(const View& table) {
  require(table.count() < (size_t{1} << 32) - (1 << 20));
  return table;
}

/// It declines a type that polydev lacks.
polydev_element element_of(ggml_type type);

}  // namespace ggml_polydev
