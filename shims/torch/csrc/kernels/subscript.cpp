// `tensor[indices]` and `tensor[indices] = values`, with tensors for indices.

#include <ATen/ExpandUtils.h>

#include "checks.h"
#include "places.h"

namespace torch_polydev {
namespace {

bool is_mask(const Tensor& index) { return index.scalar_type() == at::kBool; }

/// The indices, with one for each axis of `self` up to the last that has any. A mask becomes the
/// places at which it is true.
std::vector<Tensor> index_per_axis(const Call& call, const Tensor& self) {
  std::vector<Tensor> indices;
  for (const IValue& item : call["indices"].toListRef()) {
    Tensor index = item.isTensor() ? item.toTensor() : Tensor();
    int64_t axis = std::ssize(indices);
    if (index.defined() && is_mask(index)) {
      require(index.dim() > 0 && axis + index.dim() <= self.dim() &&
              self.sizes().slice(axis, index.dim()) == index.sizes());
      for (const Tensor& places : index.nonzero().to(call.device).unbind(1))
        indices.push_back(places);
      continue;
    }
    require(axis < self.dim());
    if (index.defined()) {
      require(index.scalar_type() == at::kLong || index.scalar_type() == at::kInt);
      index = index.to(call.device);
      expect_indices(call, index, -self.size(axis), self.size(axis));
    }
    indices.push_back(index);
  }
  return indices;
}

/// A subscript as one index into one axis, for which the indexed axes are brought together.
struct Subscript {
  Subscript(const Call& call, const Tensor& self) {
    std::vector<Tensor> indices = index_per_axis(call, self);
    at::DimVector indexed, others, common;
    for (int64_t dim = 0; dim < self.dim(); dim++) {
      bool has = dim < std::ssize(indices) && indices[dim].defined();
      (has ? indexed : others).push_back(dim);
      if (!has) continue;
      require(are_broadcastable(common, indices[dim].sizes()));
      common = at::infer_size_dimvector(common, indices[dim].sizes());
    }
    require(!indexed.empty());
    // As in NumPy, indexed axes that are not neighbours go to the front.
    count = std::ssize(indexed);
    axis = indexed.back() - indexed.front() == count - 1 ? indexed.front() : 0;
    at::DimVector order = others;
    order.insert(order.begin() + axis, indexed.begin(), indexed.end());
    arranged = self.permute(order);
    for (int64_t dim : others) shape.push_back(self.size(dim));
    flat_shape = shape;
    shape.insert(shape.begin() + axis, common.begin(), common.end());
    flat_shape.insert(flat_shape.begin() + axis, c10::multiply_integers(common));

    Tensor joint = indices[indexed[0]];
    if (count > 1) {
      Value place = constant(0, at::kLong), fits = constant(true, at::kBool);
      for (int64_t dim : indexed) {
        Value given = read(indices[dim]).to(at::kLong), size = self.size(dim);
        place = place * size + where(given < 0, given + size, given);
        fits = fits & (given >= -self.size(dim)) & (given < size);
      }
      joint =
          assign(call.empty(common, at::kLong), where(fits, place, constant(INT64_MAX, at::kLong)));
    }
    index = padded(joint.reshape({joint.numel()}), axis, std::ssize(others) - axis);
  }

  static bool are_broadcastable(IntArrayRef one, IntArrayRef other) {
    auto clash = std::mismatch(one.rbegin(), one.rend(), other.rbegin(), other.rend(),
                               [](int64_t a, int64_t b) { return a == b || a == 1 || b == 1; });
    return clash.first == one.rend() || clash.second == other.rend();
  }

  /// `arranged`, with its indexed axes as one. It is a copy where no view can be that.
  Tensor table() const { return arranged.flatten(axis, axis + count - 1); }

  Tensor arranged, index;
  int64_t axis, count;
  /// Of the elements that are named, and the same with the indices' axes as one.
  at::DimVector shape, flat_shape;
};

Results read_subscript(const Call& call) {
  Tensor self = call.tensor("self");
  Subscript it(call, self);
  Tensor out = call.empty(it.shape, self.scalar_type());
  gather(out.view(it.flat_shape), it.axis, it.table(), it.index, Negatives::Wrap);
  return {out};
}

/// The subscript's one mask, with the rank of `self`, if it has nothing else.
Tensor lone_mask(const Call& call, const Tensor& self) {
  Tensor mask;
  int64_t axis = 0;
  for (const IValue& item : call["indices"].toListRef()) {
    bool given = item.isTensor() && item.toTensor().defined();
    if (given && (mask.defined() || !is_mask(item.toTensor()))) return {};
    if (given) mask = item.toTensor();
    axis += !mask.defined();
  }
  if (!mask.defined()) return mask;
  require(axis + mask.dim() <= self.dim() && self.sizes().slice(axis, mask.dim()) == mask.sizes());
  return padded(mask.to(call.device), axis, self.dim() - axis - mask.dim());
}

Results write_subscript(const Call& call) {
  Tensor self = call.output_from(call.tensor("self")), values = call.tensor("values");
  require(values.scalar_type() == self.scalar_type());
  bool adds = call.flag("accumulate");
  // One value for all needs no count of the mask, for which the host would wait.
  if (Tensor mask = values.numel() == 1 ? lone_mask(call, self) : Tensor(); mask.defined()) {
    Value old = read(self), value = read(values.view(IntArrayRef()));
    return {assign(self, where(read(mask), adds ? old + value : value, old))};
  }
  Subscript it(call, self);
  require(at::is_expandable_to(values.sizes(), it.shape));
  Tensor table = it.table();
  scatter(table, it.axis, it.index, values.expand(it.shape).reshape(it.flat_shape),
          adds ? POLYDEV_UPDATE_ADD : POLYDEV_UPDATE_REPLACE, Negatives::Wrap);
  if (!table.is_alias_of(self)) it.arranged.copy_(table.view(it.arranged.sizes()));
  return {self};
}

Register reads({"index.Tensor", "index.Tensor_out"}, read_subscript);
Register writes({"_index_put_impl_"}, write_subscript);

}  // namespace
}  // namespace torch_polydev
