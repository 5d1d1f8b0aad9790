// For torch extensions: the polydev objects behind a tensor, to use with polydev.h.
//
// `torch_polydev.extension_options()` gives the paths and libraries to build with. The handles are
// borrowed: do not release them. Build an extension again for each version of torch-polydev, as for
// each version of PyTorch.
#ifndef TORCH_POLYDEV_H
#define TORCH_POLYDEV_H

#include <ATen/core/Tensor.h>
#include <polydev.h>

namespace torch_polydev {

/// From a tensor's first element to its last. It is valid while the tensor keeps its storage.
struct TensorMemory {
  /// Null if the tensor has no elements.
  polydev_memory* memory;
  size_t offset;
  size_t bytes;
};

/// The memory of a polydev tensor, for work that reads it, or with `writes` may change it.
TensorMemory memory_of(const at::Tensor& tensor, bool writes);

polydev_context* context_of(c10::Device device);

/// The device's current stream in this thread.
polydev_stream* current_stream_of(c10::Device device);

/// Operators on that stream.
polydev_operators* current_operators_of(c10::Device device);

/// Throws the error that a call of the C ABI returned, as the class that PyTorch's users expect.
void check(polydev_status status);

}  // namespace torch_polydev

#endif
