// Moving between polydev tensors and CPU tensors, with no copy where there need be none.
#pragma once

#include "storage.h"

namespace torch_polydev {

/// CPU tensors over the host copies of polydev tensors. They alias as the originals do, and are
/// valid while the originals keep their storages.
class HostViews {
 public:
  /// `Overwrite` fetches nothing, unless the tensor has gaps.
  Tensor of(const Tensor& tensor, Access access);

 private:
  c10::SmallVector<std::pair<const c10::StorageImpl*, c10::Storage>, 6> storages_;
};

inline Tensor host_view(const Tensor& tensor, Access access) {
  return HostViews().of(tensor, access);
}

/// Whether the host can read `tensor` with no download and no wait.
bool is_on_host(const Tensor& tensor);

/// A new CPU tensor with the shape, strides and type of `tensor`, and any contents.
Tensor blank_on_cpu(const Tensor& tensor);

/// Gives `to` the shape, strides and contents of the CPU tensor `result`.
void deliver(const Tensor& to, Tensor result);

/// The CPU tensor `result` as a polydev tensor.
Tensor adopt(Tensor result, c10::Device device);

/// Sets the shape and strides, and grows the storage to hold them.
void set_geometry(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides);

}  // namespace torch_polydev
