#include "places.h"

#include "checks.h"

namespace torch_polydev {

Tensor indices_of(const Call& call, std::string_view name, int64_t size, Negatives negatives) {
  Tensor indices = call.tensor(name);
  require(indices.scalar_type() == at::kLong || indices.scalar_type() == at::kInt);
  expect_indices(call, indices, negatives == Negatives::Wrap ? -size : 0, size);
  return indices;
}

Tensor padded(const Tensor& indices, int64_t before, int64_t after) {
  std::vector<int64_t> shape(before + indices.dim() + after, 1);
  std::ranges::copy(indices.sizes(), shape.begin() + before);
  return indices.view(shape);
}

const Tensor& gather(const Tensor& out, int64_t axis, const Tensor& table, const Tensor& indices,
                     Negatives negatives) {
  require(table.size(axis) > 0 || indices.numel() == 0);
  polydev_gather how{static_cast<int32_t>(axis), negatives == Negatives::Wrap};
  run(POLYDEV_OPERATOR_GATHER, how, {as_bits(table), indices}, {as_bits(out)});
  return out;
}

const Tensor& scatter(const Tensor& out, int64_t axis, const Tensor& indices, const Tensor& values,
                      polydev_update update, Negatives negatives) {
  require(values.scalar_type() == out.scalar_type() &&
          (out.size(axis) > 0 || indices.numel() == 0));
  polydev_scatter how{static_cast<int32_t>(axis), update, negatives == Negatives::Wrap,
                      at::globalContext().deterministicAlgorithms()};
  bool moves = update == POLYDEV_UPDATE_REPLACE;
  Tensor y = moves ? as_bits(out) : out;
  run(POLYDEV_OPERATOR_SCATTER, how, {y, indices, moves ? as_bits(values) : values}, {y});
  return out;
}

}  // namespace torch_polydev
