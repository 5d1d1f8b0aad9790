#include "device.h"

#include "backend.h"
#include "buffers.h"
#include "node.h"

namespace ggml_polydev {
namespace {

/// From this many tokens, a product is worth the upload of weights that stay on the CPU.
constexpr int64_t kOffloadedBatch = 32;

void get_memory(ggml_backend_dev_t handle, size_t* free, size_t* total) {
  const Device& device = Device::of(handle);
  polydev_status status = polydev_context_get_memory(device.context.get(), free, total);
  if (status != POLYDEV_OK || *free == SIZE_MAX) *free = *total = 0;
  // The total is the pool's limit, where it has one.
  if (*total == SIZE_MAX) *total = std::max(*free, device.info.memory_bytes);
}

/// llama.cpp puts whole layers and their caches on a GPU. An accelerator gets only the ops that it
/// takes, which suits a device that has a vendor's operators and no kernels.
enum ggml_backend_dev_type get_type(ggml_backend_dev_t handle) {
  const Device& device = Device::of(handle);
  if (!runs_kernels(device)) return GGML_BACKEND_DEVICE_TYPE_ACCEL;
  return device.info.kind == POLYDEV_DEVICE_INTEGRATED ? GGML_BACKEND_DEVICE_TYPE_IGPU
                                                       : GGML_BACKEND_DEVICE_TYPE_GPU;
}

ggml_backend_buffer_type_t get_pinned_type(ggml_backend_dev_t handle) {
  Device& device = Device::of(handle);
  return device.can_pin ? &device.pinned_type : nullptr;
}

void get_props(ggml_backend_dev_t handle, ggml_backend_dev_props* props) {
  *props = {.name = kDeviceName,
            .description = Device::of(handle).description.c_str(),
            .type = get_type(handle),
            .caps = {.async = true,
                     .host_buffer = get_pinned_type(handle) != nullptr,
                     .events = true,
                     .mmap_support = true}};
  get_memory(handle, &props->memory_free, &props->memory_total);
}

bool offload_op(ggml_backend_dev_t handle, const ggml_tensor* op) {
  int64_t batch = op->op == GGML_OP_MUL_MAT      ? op->ne[1]
                  : op->op == GGML_OP_MUL_MAT_ID ? op->ne[2]
                                                 : 0;
  return batch >= kOffloadedBatch && Device::of(handle).info.kind != POLYDEV_DEVICE_SOFTWARE;
}

constexpr ggml_backend_device_i kDevice = {
    .get_name = [](ggml_backend_dev_t) { return kDeviceName; },
    .get_description = [](ggml_backend_dev_t it) { return Device::of(it).description.c_str(); },
    .get_memory = get_memory,
    .get_type = get_type,
    .get_props = get_props,
    .init_backend = [](ggml_backend_dev_t it, const char*) { return new_backend(it); },
    .get_buffer_type = [](ggml_backend_dev_t it) { return &Device::of(it).memory_type; },
    .get_host_buffer_type = get_pinned_type,
    .supports_op = [](ggml_backend_dev_t it,
                      const ggml_tensor* op) { return supports(Device::of(it), *op); },
    .supports_buft =
        [](ggml_backend_dev_t it, ggml_backend_buffer_type_t type) {
          return type == &Device::of(it).memory_type;
        },
    .offload_op = offload_op,
    .event_new = new_event,
    .event_free = free_event,
    .event_synchronize = wait_for_event,
};

}  // namespace

Device::Device(polydev::Context opened, ggml_backend_reg_t registry)
    : context(std::move(opened)),
      info(context.info()),
      stream(context.default_stream()),
      description(std::string(info.name) + " (" + info.id + ")"),
      can_pin(context.has("pinned-memory")),
      handle{kDevice, registry, this},
      memory_type{kMemoryType, &handle},
      pinned_type{kPinnedType, &handle} {
  polydev::check(polydev_operators_new(context.get(), &operators));
  if (runs_kernels(*this)) return;
  const char* otherwise = "it lacks kernels, or `map` is forced off it";
  GGML_LOG_WARN("polydev: %s gets no whole layers, since %s\n", info.id,
                *info.missing_compiler ? info.missing_compiler : otherwise);
}

void Device::attempt(const char* what, const std::function<void()>& work) try {
  work();
} catch (const std::exception& error) {
  if (!has_failed.exchange(true)) GGML_LOG_ERROR("polydev: %s failed: %s\n", what, error.what());
}

}  // namespace ggml_polydev
