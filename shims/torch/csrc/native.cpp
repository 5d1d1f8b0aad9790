// The ops that make, view and resize tensors. They compute nothing, and cannot fall back.

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>

#include "storage.h"

namespace torch_polydev {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

/// The device for a new tensor with these options.
c10::Device checked(std::optional<at::Layout> layout, std::optional<c10::Device> device,
                    std::optional<bool> pinned) {
  TORCH_CHECK_NOT_IMPLEMENTED(layout.value_or(at::kStrided) == at::kStrided,
                              "polydev has only strided tensors");
  TORCH_CHECK(!pinned.value_or(false), "Only dense CPU tensors can be pinned");
  return {kPolydev, device_at(device ? device->index() : -1).index};
}

Tensor empty(IntArrayRef size, std::optional<at::ScalarType> type, std::optional<at::Layout> layout,
             std::optional<c10::Device> device, std::optional<bool> pinned,
             std::optional<at::MemoryFormat> format) {
  c10::DeviceGuard guard(checked(layout, device, pinned));
  return at::detail::empty_generic(size, &allocator(), kKeys, c10::dtype_or_default(type), format);
}

Tensor empty_strided(IntArrayRef size, IntArrayRef stride, std::optional<at::ScalarType> type,
                     std::optional<at::Layout> layout, std::optional<c10::Device> device,
                     std::optional<bool> pinned) {
  c10::DeviceGuard guard(checked(layout, device, pinned));
  return at::detail::empty_strided_generic(size, stride, &allocator(), kKeys,
                                           c10::dtype_or_default(type));
}

/// Zeros with no memory, which forward-mode autograd uses.
Tensor zero_tensor(IntArrayRef size, std::optional<at::ScalarType> type,
                   std::optional<at::Layout> layout, std::optional<c10::Device> device,
                   std::optional<bool> pinned) {
  struct Nothing final : c10::Allocator {
    c10::DataPtr allocate(size_t) override { return {nullptr, {kPolydev, current_device()}}; }
    void copy_data(void*, const void*, size_t) const override {}
  };
  c10::DeviceGuard guard(checked(layout, device, pinned));
  return at::detail::empty_generic(size, &forever<Nothing>(),
                                   kKeys.add(c10::DispatchKey::ZeroTensor),
                                   c10::dtype_or_default(type), std::nullopt);
}

// The CPU's versions of the next ops would grow a storage with `memcpy`. Once it is large enough,
// they change only the tensor's description.

void grow(const c10::Storage& storage, size_t bytes) {
  if (bytes > storage.nbytes()) resize_storage(storage, bytes);
}

const Tensor& resize(const Tensor& self, IntArrayRef size, std::optional<at::MemoryFormat> format) {
  at::detail::check_size_nonnegative(size);
  if (size != self.sizes() && c10::multiply_integers(size) != 0) {
    grow(self.storage(),
         at::detail::computeStorageNbytesContiguous(size, self.itemsize(), self.storage_offset()));
  }
  return at::native::resize_(self, size, format);
}

Tensor& set_view(Tensor& self, c10::Storage storage, int64_t offset, IntArrayRef size,
                 IntArrayRef stride) {
  at::detail::check_size_nonnegative(size);
  if (storage.device() == self.device() && offset >= 0 && c10::multiply_integers(size) != 0) {
    grow(storage, stride.empty()
                      ? at::detail::computeStorageNbytesContiguous(size, self.itemsize(), offset)
                      : at::detail::computeStorageNbytes(size, stride, self.itemsize(), offset));
  }
  return at::native::set_storage_cpu_(self, std::move(storage), offset, size, stride);
}

Tensor& set_tensor(Tensor& self, const Tensor& source) {
  return set_view(self, source.storage(), source.storage_offset(), source.sizes(),
                  source.strides());
}

Tensor& set_empty(Tensor& self) { return set_tensor(self, at::empty({0}, self.options())); }

/// polydev orders work wherever it touches the same memory, so there is nothing to record.
void record_stream(Tensor&, c10::Stream) {}

/// `nn.TransformerEncoder` turns its input into a nested tensor if this says that it can.
bool can_nest(const Tensor&, const Tensor&) { return false; }

/// Where this is false, `Module.to` makes new parameters, which unties those that were shared.
bool can_shallow_copy(const Tensor& self, const Tensor& from) {
  auto is_plain = [](const Tensor& tensor) {
    return (on_polydev(tensor) || tensor.is_cpu() || tensor.is_cuda()) &&
           tensor.layout() == at::kStrided && !tensor.is_quantized() && !tensor.is_nested();
  };
  return is_plain(self) && is_plain(from);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", can_shallow_copy);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("_efficientzerotensor", zero_tensor);
  library.impl("resize_", resize);
  library.impl("set_", set_empty);
  library.impl("set_.source_Storage",
               static_cast<Tensor& (*)(Tensor&, c10::Storage)>(at::native::set_));
  library.impl("set_.source_Storage_storage_offset", set_view);
  library.impl("set_.source_Tensor", set_tensor);
  library.impl("_has_compatible_shallow_copy_type", can_shallow_copy);
  library.impl("is_set_to", at::native::is_set_to);
  library.impl("record_stream", record_stream);
  library.impl("_nested_tensor_from_mask_left_aligned", can_nest);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("unfold", at::native::unfold);
  library.impl("view_as_real", at::native::view_as_real);
  library.impl("view_as_complex", at::native::view_as_complex);
}

}  // namespace torch_polydev
