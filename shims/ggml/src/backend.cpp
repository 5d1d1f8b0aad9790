#include "backend.h"

#include <mutex>
#include <utility>

#include "buffers.h"
#include "node.h"

namespace ggml_polydev {
namespace {

/// Bytes on their way to the host. polydev never queues a write to memory that it does not own, so
/// they come down into memory of its own, and the first wait for them hands them over.
class Download {
 public:
  Download(Device& device, Place from, size_t bytes, void* to)
      : device_(device), bytes_(bytes), to_(to) {
    try {
      snapshot_ = device.context.memory(bytes);
      if (device.can_pin) polydev::check(polydev_memory_pin(snapshot_.get()));
      polydev::check(
          polydev_memory_copy(snapshot_.get(), 0, from.memory, from.offset, bytes, nullptr));
      snapshot_.prefetch_host();
    } catch (const polydev::Error&) {
      // A full device can still be read by waiting.
      std::call_once(finished_, [&] { download(device, from, bytes, to); });
    }
  }

  void finish() {
    std::call_once(finished_, [&] {
      download(device_, {snapshot_.get()}, bytes_, to_);
      snapshot_ = {};
    });
  }

 private:
  Device& device_;
  size_t bytes_;
  void* to_;
  polydev::Memory snapshot_;
  std::once_flag finished_;
};

using Downloads = std::vector<std::shared_ptr<Download>>;

void finish(const Downloads& downloads) {
  for (const auto& download : downloads) download->finish();
}

struct Backend {
  static Backend& of(ggml_backend_t handle) { return *static_cast<Backend*>(handle->context); }

  Device& device;
  Downloads downloads = {};
};

struct Event {
  static Event& of(ggml_backend_event_t handle) { return *static_cast<Event*>(handle->context); }

  /// Empty until it is recorded.
  polydev::Event point;
  Downloads downloads;
};

void synchronize(ggml_backend_t handle) {
  Backend& backend = Backend::of(handle);
  backend.device.attempt("a wait", [&] { backend.device.stream.synchronize(); });
  finish(std::exchange(backend.downloads, {}));
}

void free_backend(ggml_backend_t handle) {
  // Nobody has waited for its downloads, so their destinations may be gone.
  delete &Backend::of(handle);
  delete handle;
}

void set_tensor(ggml_backend_t handle, ggml_tensor* tensor, const void* from, size_t offset,
                size_t bytes) {
  Backend& backend = Backend::of(handle);
  // One of them may be bound for `from`.
  finish(std::exchange(backend.downloads, {}));
  if (!place_of(*tensor).memory) return ggml_backend_tensor_set(tensor, from, offset, bytes);
  upload(backend.device, *tensor, offset, bytes, from);
}

void get_tensor(ggml_backend_t handle, const ggml_tensor* tensor, void* to, size_t offset,
                size_t bytes) {
  Backend& backend = Backend::of(handle);
  Place from = place_of(*tensor);
  if (!from.memory) return ggml_backend_tensor_get(tensor, to, offset, bytes);
  from.offset += offset;
  backend.downloads.push_back(std::make_shared<Download>(backend.device, from, bytes, to));
}

ggml_status compute(ggml_backend_t handle, ggml_cgraph* graph) try {
  Device& device = Backend::of(handle).device;
  if (device.has_failed) return GGML_STATUS_FAILED;
  run(device, *graph);
  return GGML_STATUS_SUCCESS;
} catch (const std::exception& error) {
  GGML_LOG_ERROR("polydev: a graph failed: %s\n", error.what());
  return GGML_STATUS_FAILED;
}

void record(ggml_backend_t handle, ggml_backend_event_t event) {
  Backend& backend = Backend::of(handle);
  Event::of(event).downloads = backend.downloads;
  backend.device.attempt("an event",
                         [&] { Event::of(event).point = backend.device.stream.record(); });
}

/// The device's own work is in order already.
void hold_until(ggml_backend_t handle, ggml_backend_event_t event) {
  if (event->device != handle->device) return ggml_backend_event_synchronize(event);
  finish(Event::of(event).downloads);
}

constexpr ggml_backend_i kBackend = {
    .get_name = [](ggml_backend_t) { return kDeviceName; },
    .free = free_backend,
    .set_tensor_async = set_tensor,
    .get_tensor_async = get_tensor,
    .cpy_tensor_async = [](ggml_backend_t, ggml_backend_t it, const ggml_tensor* from,
                           ggml_tensor* to) { return copy(Backend::of(it).device, *from, *to); },
    .synchronize = synchronize,
    .graph_compute = compute,
    .event_record = record,
    .event_wait = hold_until,
};

}  // namespace

ggml_backend_t new_backend(ggml_backend_dev_t device) {
  static ggml_guid guid = {0x5e, 0x1b, 0xc4, 0x70, 0x93, 0x2d, 0x4a, 0x86,
                           0xb1, 0x0f, 0x6c, 0xe8, 0x27, 0xd9, 0x35, 0xaa};
  return new ggml_backend{&guid, kBackend, device, new Backend{Device::of(device)}};
}

ggml_backend_event_t new_event(ggml_backend_dev_t device) {
  return new ggml_backend_event{device, new Event};
}

void free_event(ggml_backend_dev_t, ggml_backend_event_t event) {
  delete &Event::of(event);
  delete event;
}

void wait_for_event(ggml_backend_dev_t device, ggml_backend_event_t handle) {
  Event& event = Event::of(handle);
  if (event.point) Device::of(device).attempt("a wait", [&] { event.point.wait(); });
  finish(event.downloads);
}

}  // namespace ggml_polydev
