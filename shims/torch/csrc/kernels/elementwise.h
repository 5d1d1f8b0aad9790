// Kernels for ops that work element by element, with PyTorch's broadcasting and type promotion.
#pragma once

#include "value.h"

namespace torch_polydev {

/// The types that an op takes, once its arguments are promoted to one.
enum class Takes {
  Anything,
  /// No booleans.
  Numbers,
  /// Numbers, of which an integer in second place must not be zero.
  Divisions,
  /// The same, with a scalar rounded to the type of the tensor.
  Remainders,
  Floats,
  /// Anything, and it turns integers into floats.
  AsFloats,
  /// Integers and booleans.
  Bits,
  /// Anything, and it gives booleans.
  Tests,
};

/// A function of an op's tensors and numbers, in the order of its schema. It may leave out the
/// last.
class Formula {
 public:
  template <typename Lambda>
  Formula(Lambda lambda) : Formula(+lambda) {}

  template <typename... Arguments>
  Formula(Value (*function)(Arguments...))
      : apply_([function](std::span<const Value> values) {
          return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
            return function(values[kIndex]...);
          }(std::index_sequence_for<Arguments...>());
        }) {}

  Formula(polydev_opcode opcode);

  Value operator()(std::span<const Value> values) const { return apply_(values); }

 private:
  std::function<Value(std::span<const Value>)> apply_;
};

Results elementwise(const Call& call, Takes takes, const Formula& formula);

struct Elementwise {
  Elementwise(Names ops, Takes takes, const Formula& formula);
};

}  // namespace torch_polydev
