#include "storage.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CachingDeviceAllocator.h>

namespace torch_polydev {
namespace {

/// Every live backing, by its memory. A storage need not be ours to point into one: DLPack and
/// `from_blob` make others.
struct Backings {
  std::mutex mutex;
  std::unordered_map<polydev_memory*, Backing*> live;
};

void free_backing(void* context) {
  std::unique_ptr<Backing> backing(static_cast<Backing*>(context));
  polydev_memory_release(backing->memory);
  auto& backings = forever<Backings>();
  std::lock_guard lock(backings.mutex);
  backings.live.erase(backing->memory);
}

Backing* backing_at(const void* pointer) {
  polydev_pointer_info info = {.struct_size = sizeof(info)};
  check(polydev_pointer_get_info(pointer, &info));
  auto& backings = forever<Backings>();
  std::lock_guard lock(backings.mutex);
  auto found = backings.live.find(info.memory);
  return found == backings.live.end() ? nullptr : found->second;
}

Region region_in(Backing* backing, const void* pointer, size_t bytes) {
  size_t offset = backing == nullptr ? 0 : reinterpret_cast<uintptr_t>(pointer) - backing->token;
  TORCH_CHECK(backing != nullptr && offset <= backing->bytes && bytes <= backing->bytes - offset,
              "a polydev tensor lies outside its storage, which may have been resized or freed");
  Region region{backing, offset, bytes};
  if (auto* notify = before_use.load()) notify(region);
  return region;
}

/// The core does the pooling, and keeps the figures.
struct Allocator final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    Device& device = device_at(-1);
    c10::Device place(kPolydev, device.index);
    if (bytes == 0) return {nullptr, place};
    polydev_memory* memory = nullptr;
    check(polydev_memory_new_reserved(device.context, bytes, &memory));
    void* token = nullptr;
    polydev_status status = polydev_memory_token(memory, &token);
    auto* backing = new Backing{device, memory, reinterpret_cast<uintptr_t>(token), bytes};
    c10::DataPtr pointer(token, backing, free_backing, place);
    check(status);
    auto& backings = forever<Backings>();
    std::lock_guard lock(backings.mutex);
    backings.live.emplace(memory, backing);
    return pointer;
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    if (bytes != 0) copy_region(region_at(to, bytes), region_at(from, bytes));
  }

  bool is_simple_data_ptr(const c10::DataPtr& pointer) const override {
    return pointer.get_deleter() == free_backing;
  }
  bool initialized() override { return !open_devices().empty(); }
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  void resetAccumulatedStats(DeviceIndex) override {}
  void resetPeakStats(DeviceIndex index) override {
    check(polydev_context_reset_peaks(device_at(index).context));
  }

  void emptyCache(c10::MempoolId_t) override {
    for (Device* device : open_devices()) check(polydev_context_trim(device->context));
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(DeviceIndex index) override {
    polydev_stats ours = device_at(index).stats();
    c10::CachingDeviceAllocator::DeviceStats theirs;
    constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    theirs.allocated_bytes[kAll].current = static_cast<int64_t>(ours.live_bytes);
    theirs.allocated_bytes[kAll].peak = static_cast<int64_t>(ours.peak_live_bytes);
    theirs.active_bytes = theirs.requested_bytes = theirs.allocated_bytes;
    theirs.reserved_bytes[kAll].current = static_cast<int64_t>(ours.reserved_bytes);
    theirs.reserved_bytes[kAll].peak = static_cast<int64_t>(ours.peak_reserved_bytes);
    theirs.num_device_alloc = static_cast<int64_t>(ours.driver_allocations);
    return theirs;
  }

  std::pair<size_t, size_t> getMemoryInfo(DeviceIndex index) override {
    const Device& device = device_at(index);
    size_t available = 0, limit = 0;
    check(polydev_context_get_memory(device.context, &available, &limit));
    size_t total =
        device.info.memory_bytes == 0 ? limit : std::min(limit, device.info.memory_bytes);
    TORCH_CHECK(total != SIZE_MAX, device.info.id,
                " does not report its memory; set `memory_limit`");
    return {available, total};
  }
};

const c10::AllocatorRegisterer<kPolydev> registered(&forever<Allocator>());

}  // namespace

c10::Allocator& allocator() { return forever<Allocator>(); }

Region region_at(const void* pointer, size_t bytes) {
  return region_in(backing_at(pointer), pointer, bytes);
}

Region region_of(const Tensor& tensor, Access access) {
  // Asking for it as mutable ends any copy-on-write sharing.
  const void* first = access == Access::Read ? tensor.const_data_ptr() : tensor.mutable_data_ptr();
  auto* ours = tensor.storage().data_ptr().cast_context<Backing>(free_backing);
  return region_in(
      ours != nullptr ? ours : backing_at(first), first,
      at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize()));
}

std::shared_ptr<std::byte> host_bytes(const Region& region, Access access) {
  void* address = nullptr;
  std::shared_ptr<void> loan = region.backing->host.lend(access == Access::Overwrite);
  check(polydev_memory_host(region.backing->memory, region.offset, region.bytes,
                            polydev_access(access), &address));
  return {std::move(loan), static_cast<std::byte*>(address)};
}

bool adopt_host_copy(Backing& backing, const c10::Storage& storage) {
  if (storage.nbytes() < backing.bytes || !backing.host.replace()) return false;
  auto release = [](void* owner) { delete static_cast<c10::Storage*>(owner); };
  check(polydev_memory_borrow_host(backing.memory, storage.mutable_data(),
                                   new c10::Storage(storage), release));
  return true;
}

void copy_region(const Region& to, const Region& from) {
  check(polydev_memory_copy(to.backing->memory, to.offset, from.backing->memory, from.offset,
                            to.bytes, to.backing->device.current_stream()));
  to.backing->host.expect_contents();
}

void read_region(void* to, const Region& region) {
  check(polydev_memory_read(region.backing->memory, region.offset, region.bytes, to,
                            region.backing->device.current_stream()));
}

void prefetch(const Region& region) {
  check(polydev_memory_prefetch(region.backing->memory, region.offset, region.bytes,
                                region.backing->device.current_stream()));
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DeviceGuard guard(storage.device());
  c10::DataPtr resized = allocator().allocate(bytes);
  allocator().copy_data(resized.get(), storage.data(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(resized));
  storage.set_nbytes(bytes);
}

}  // namespace torch_polydev
