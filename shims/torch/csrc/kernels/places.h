// Reading and writing the elements that indices name along one axis.
#pragma once

#include "value.h"

namespace torch_polydev {

/// Whether an index may count from the end.
enum class Negatives { Refused, Wrap };

/// A tensor of 32- or 64-bit indices, which are checked against `size`.
Tensor indices_of(const Call& call, std::string_view name, int64_t size,
                  Negatives negatives = Negatives::Refused);

/// A view of `indices` with `before` and `after` axes of size 1 round its own.
Tensor padded(const Tensor& indices, int64_t before, int64_t after);

/// `table` and `indices` have the rank of `out`, and are broadcast to it.
const Tensor& gather(const Tensor& out, int64_t axis, const Tensor& table, const Tensor& indices,
                     Negatives negatives = Negatives::Refused);

/// Changes `out` in place. `indices` and `values` are broadcast to each other and to it.
const Tensor& scatter(const Tensor& out, int64_t axis, const Tensor& indices, const Tensor& values,
                      polydev_update update, Negatives negatives = Negatives::Refused);

}  // namespace torch_polydev
