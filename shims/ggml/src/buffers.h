// ggml's buffers. One on the device is a synced memory that never gets a host copy.
#pragma once

#include "device.h"

namespace ggml_polydev {

extern const ggml_backend_buffer_type_i kMemoryType, kPinnedType;

/// Where a tensor's first byte is. It has no memory unless the tensor is in a buffer on the device.
struct Place {
  polydev_memory* memory = nullptr;
  size_t offset = 0;
};

Place place_of(const ggml_tensor& tensor);

/// It has finished with `from` when it returns, and does not wait for the device.
void upload(Device& device, const ggml_tensor& tensor, size_t offset, size_t bytes,
            const void* from);

/// It waits. If the device has failed, it gives zeros, and never an earlier result.
void download(Device& device, Place from, size_t bytes, void* to);

/// Says whether both are on the device, and if so queues the copy.
bool copy(Device& device, const ggml_tensor& from, const ggml_tensor& to);

}  // namespace ggml_polydev
