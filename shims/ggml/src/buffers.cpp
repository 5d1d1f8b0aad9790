#include "buffers.h"

#include <algorithm>

namespace ggml_polydev {
namespace {

/// What ggml's CPU code asks of a tensor's address.
constexpr size_t kHostAlignment = 64;

struct Buffer {
  static Buffer& of(ggml_backend_buffer_t handle) { return *static_cast<Buffer*>(handle->context); }

  Device& device;
  polydev::Memory memory;
  /// An address for ggml to count from. Nothing is there.
  char* base = memory.token<char>();
};

void fill(Device& device, Place place, size_t bytes, uint8_t value) {
  device.attempt("a fill", [&] {
    polydev::check(polydev_memory_fill(place.memory, place.offset, bytes, &value, 1, nullptr));
  });
}

Place after(Place place, size_t offset) { return {place.memory, place.offset + offset}; }

constexpr ggml_backend_buffer_i kBuffer = {
    .free_buffer = [](ggml_backend_buffer_t it) { delete &Buffer::of(it); },
    .get_base = [](ggml_backend_buffer_t it) -> void* { return Buffer::of(it).base; },
    .memset_tensor =
        [](ggml_backend_buffer_t it, ggml_tensor* tensor, uint8_t value, size_t offset,
           size_t bytes) {
          fill(Buffer::of(it).device, after(place_of(*tensor), offset), bytes, value);
        },
    .set_tensor = [](ggml_backend_buffer_t it, ggml_tensor* tensor, const void* from, size_t offset,
                     size_t bytes) { upload(Buffer::of(it).device, *tensor, offset, bytes, from); },
    .get_tensor =
        [](ggml_backend_buffer_t it, const ggml_tensor* tensor, void* to, size_t offset,
           size_t bytes) {
          download(Buffer::of(it).device, after(place_of(*tensor), offset), bytes, to);
        },
    .cpy_tensor = [](ggml_backend_buffer_t it, const ggml_tensor* from,
                     ggml_tensor* to) { return copy(Buffer::of(it).device, *from, *to); },
    .clear =
        [](ggml_backend_buffer_t it, uint8_t value) {
          fill(Buffer::of(it).device, {Buffer::of(it).memory.get()}, it->size, value);
        },
};

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t bytes) try {
  Device& device = Device::of(type->device);
  polydev_memory* memory = nullptr;
  polydev::check(polydev_memory_new_reserved(device.context.get(), bytes, &memory));
  return ggml_backend_buffer_init(type, kBuffer, new Buffer{device, polydev::Memory(memory)},
                                  bytes);
} catch (const polydev::Error& error) {
  GGML_LOG_ERROR("polydev: %s\n", error.what());
  return nullptr;
}

/// It is a buffer of ggml's CPU in all but where its bytes come from.
ggml_backend_buffer_t allocate_pinned(ggml_backend_buffer_type_t type, size_t bytes) {
  void* address = nullptr;
  if (polydev_alloc_host(Device::of(type->device).context.get(), bytes, &address) != POLYDEV_OK)
    return ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), bytes);
  ggml_backend_buffer_t buffer = ggml_backend_cpu_buffer_from_ptr(address, bytes);
  buffer->buft = type;
  buffer->iface.free_buffer = [](ggml_backend_buffer_t it) { polydev_free(it->context); };
  return buffer;
}

}  // namespace

const ggml_backend_buffer_type_i kMemoryType = {
    .get_name = [](ggml_backend_buffer_type_t) { return kDeviceName; },
    .alloc_buffer = allocate,
    .get_alignment =
        [](ggml_backend_buffer_type_t it) {
          return std::max(Device::of(it->device).info.binding_alignment, kHostAlignment);
        },
    .get_max_size =
        [](ggml_backend_buffer_type_t it) { return Device::of(it->device).info.max_buffer_bytes; },
};

const ggml_backend_buffer_type_i kPinnedType = {
    .get_name = [](ggml_backend_buffer_type_t) { return "polydev_pinned"; },
    .alloc_buffer = allocate_pinned,
    .get_alignment = [](ggml_backend_buffer_type_t) { return kHostAlignment; },
    .is_host = [](ggml_backend_buffer_type_t) { return true; },
};

Place place_of(const ggml_tensor& tensor) {
  ggml_backend_buffer_t handle = tensor.view_src ? tensor.view_src->buffer : tensor.buffer;
  if (!handle || !tensor.data || handle->iface.get_base != kBuffer.get_base) return {};
  const Buffer& buffer = Buffer::of(handle);
  return {buffer.memory.get(), static_cast<size_t>(static_cast<char*>(tensor.data) - buffer.base)};
}

void upload(Device& device, const ggml_tensor& tensor, size_t offset, size_t bytes,
            const void* from) {
  Place to = after(place_of(tensor), offset);
  device.attempt("an upload", [&] {
    polydev::check(polydev_memory_upload(to.memory, to.offset, bytes, from, nullptr));
  });
}

void download(Device& device, Place from, size_t bytes, void* to) {
  device.attempt("a download", [&] {
    polydev::check(polydev_memory_read(from.memory, from.offset, bytes, to, nullptr));
  });
  if (device.has_failed) std::memset(to, 0, bytes);
}

bool copy(Device& device, const ggml_tensor& from, const ggml_tensor& to) {
  Place source = place_of(from), target = place_of(to);
  if (!source.memory || !target.memory) return false;
  device.attempt("a copy", [&] {
    polydev::check(polydev_memory_copy(target.memory, target.offset, source.memory, source.offset,
                                       ggml_nbytes(&from), nullptr));
  });
  return true;
}

}  // namespace ggml_polydev
