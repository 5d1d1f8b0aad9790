#include "host.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>

namespace torch_polydev {
namespace {

Tensor with_signs_of(const Tensor& original, Tensor tensor) {
  tensor._set_conj(original.is_conj());
  tensor._set_neg(original.is_neg());
  return tensor;
}

void end_loan(void* loan) { delete static_cast<std::shared_ptr<std::byte>*>(loan); }

bool owns_its_bytes(const c10::DataPtr& pointer) {
  return pointer.get_context() != nullptr && pointer.get_deleter() != end_loan;
}

/// Whether nothing else can reach the bytes of `result`, and they are exactly those of `to`.
bool can_hand_over(const Tensor& result, const Tensor& to) {
  return result.use_count() == 1 && result.storage().use_count() == 1 &&
         result.storage_offset() == 0 && owns_its_bytes(result.storage().data_ptr()) &&
         result.is_conj() == to.is_conj() && result.is_neg() == to.is_neg() &&
         to.is_non_overlapping_and_dense();
}

}  // namespace

Tensor HostViews::of(const Tensor& tensor, Access access) {
  if (tensor.numel() == 0) return blank_on_cpu(tensor);
  if (access == Access::Overwrite && !tensor.is_non_overlapping_and_dense())
    access = Access::ReadWrite;
  std::shared_ptr<std::byte> first = host_bytes(region_of(tensor, access), access);

  const c10::StorageImpl* original = tensor.storage().unsafeGetStorageImpl();
  auto known = std::find_if(storages_.begin(), storages_.end(),
                            [&](auto& it) { return it.first == original; });
  if (known == storages_.end()) {
    c10::DataPtr base(first.get() - tensor.storage_offset() * tensor.element_size(),
                      new auto(first), end_loan, at::kCPU);
    storages_.emplace_back(
        original, c10::Storage(c10::Storage::use_byte_size_t(), original->nbytes(), std::move(base),
                               c10::GetCPUAllocator(), /*resizable=*/true));
    known = storages_.end() - 1;
  }
  auto view = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(known->second), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  return with_signs_of(tensor, std::move(view));
}

bool is_on_host(const Tensor& tensor) {
  return tensor.numel() == 0 || !may_be_queued(*region_of(tensor, Access::Read).backing);
}

Tensor blank_on_cpu(const Tensor& tensor) {
  return with_signs_of(tensor, at::detail::empty_strided_cpu(tensor.sizes(), tensor.strides(),
                                                             tensor.scalar_type()));
}

void set_geometry(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides) {
  size_t bytes =
      at::detail::computeStorageNbytes(sizes, strides, tensor.itemsize(), tensor.storage_offset());
  if (bytes > tensor.storage().nbytes()) resize_storage(tensor.storage(), bytes);
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
}

void deliver(const Tensor& to, Tensor result) {
  if (to.sizes() != result.sizes() || to.strides() != result.strides()) {
    if (!result.is_non_overlapping_and_dense()) result = result.contiguous();
    set_geometry(to, result.sizes(), result.strides());
  }
  if (to.numel() == 0) return;
  Region region = region_of(to, Access::Overwrite);
  bool whole = region.bytes == region.backing->bytes;
  if (whole && can_hand_over(result, to) && adopt_host_copy(*region.backing, result.storage()))
    return;
  host_view(to, Access::Overwrite).copy_(result);
}

Tensor adopt(Tensor result, c10::Device device) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      result.layout() == at::kStrided && !result.is_quantized() && !result.is_nested(),
      "polydev has no sparse, quantized or nested tensors; make this one on the CPU");
  if (!result.is_non_overlapping_and_dense()) result = result.contiguous();
  Tensor adopted =
      at::empty_strided(result.sizes(), result.strides(), result.options().device(device));
  adopted = with_signs_of(result, std::move(adopted));
  deliver(adopted, std::move(result));
  return adopted;
}

}  // namespace torch_polydev
