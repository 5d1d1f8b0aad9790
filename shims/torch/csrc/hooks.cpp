// What PyTorch asks of an accelerator: pinned memory, generators and resizing.

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>

#include "generator.h"
#include "storage.h"

namespace torch_polydev {
namespace {

/// The core gives pageable memory, and warns once, where it cannot pin.
struct PinnedAllocator final : at::HostAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    // A forked data loader's worker has no device, and its tensors leave through shared memory
    // anyway.
    if (bytes == 0 || is_forked() || device_count() == 0)
      return c10::GetCPUAllocator()->allocate(bytes);
    void* address = nullptr;
    polydev_status status = polydev_alloc_host(device_at(-1).context, bytes, &address);
    if (status == POLYDEV_ERROR_DEVICE_LOST) return c10::GetCPUAllocator()->allocate(bytes);
    check(status);
    return {address, address, [](void* freed) { polydev_free(freed); }, at::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
  void empty_cache() override { c10::getDeviceAllocator(kPolydev)->emptyCache(); }

  // No queued work ever reads a CPU tensor, and the core keeps the statistics.
  bool record_event(void*, void*, c10::Stream) override { return true; }
  at::HostStats get_stats() override { return {}; }
  void reset_accumulated_stats() override {}
  void reset_peak_stats() override {}
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return device_count() > 0; }
  DeviceIndex deviceCount() const override { return device_count(); }
  DeviceIndex getCurrentDevice() const override { return current_device(); }

  bool hasPrimaryContext(DeviceIndex index) const override {
    return std::ranges::any_of(open_devices(),
                               [&](Device* device) { return device->index == index; });
  }

  const at::Generator& getDefaultGenerator(DeviceIndex index) const override {
    return default_generator(index);
  }
  at::Generator getNewGenerator(DeviceIndex index) const override { return new_generator(index); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &forever<PinnedAllocator>(); }

  c10::Device getDeviceFromPtr(void* address) const override {
    return {kPolydev, region_at(address, 0).backing->device.index};
  }

  /// Pageable memory that stands in for pinned counts too: DistributedDataParallel asserts this of
  /// what it has asked to be pinned.
  bool isPinnedPtr(const void* address) const override {
    polydev_pointer_info info = {.struct_size = sizeof(info)};
    return polydev_pointer_get_info(address, &info) == POLYDEV_OK &&
           (info.kind == POLYDEV_POINTER_PINNED || info.kind == POLYDEV_POINTER_PAGEABLE);
  }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

const bool registered = [] {
  at::RegisterPrivateUse1HooksInterface(&forever<Hooks>());
  at::setHostAllocator(kPolydev, &forever<PinnedAllocator>());
  return true;
}();

}  // namespace
}  // namespace torch_polydev
