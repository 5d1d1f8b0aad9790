#include "storage.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CachingDeviceAllocator.h>

namespace torch_polydev {
namespace {

/// Every live block, by its address. A storage need not be ours to point into one: DLPack and
/// `from_blob` make others.
struct Blocks {
  std::mutex mutex;
  std::map<uintptr_t, Block*> live;
  /// No processor maps addresses this high, so a stray dereference faults. None is given twice.
  uintptr_t next = uintptr_t{1} << 62;
};

void free_block(void* context) {
  std::unique_ptr<Block> block(static_cast<Block*>(context));
  polydev_memory_release(block->memory);
  auto& blocks = forever<Blocks>();
  std::lock_guard lock(blocks.mutex);
  blocks.live.erase(block->address);
}

/// The core does the pooling, and keeps the figures.
struct Allocator final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    Device& device = device_at(-1);
    c10::Device place(kPolydev, device.index);
    if (bytes == 0) return {nullptr, place};
    polydev_memory* memory = nullptr;
    check(polydev_memory_new_reserved(device.context, bytes, &memory));
    auto& blocks = forever<Blocks>();
    std::lock_guard lock(blocks.mutex);
    auto* block = new Block{device, memory, blocks.next, bytes};
    blocks.live.emplace_hint(blocks.live.end(), block->address, block);
    blocks.next += (bytes / 256 + 1) * 256;
    return {reinterpret_cast<void*>(block->address), block, free_block, place};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    if (bytes != 0) copy_region(region_at(to, bytes), region_at(from, bytes));
  }

  bool is_simple_data_ptr(const c10::DataPtr& pointer) const override {
    return pointer.get_deleter() == free_block;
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
  auto& blocks = forever<Blocks>();
  auto address = reinterpret_cast<uintptr_t>(pointer);
  std::unique_lock lock(blocks.mutex);
  auto after = blocks.live.upper_bound(address);
  Block* block = after == blocks.live.begin() ? nullptr : std::prev(after)->second;
  TORCH_CHECK(block != nullptr && address + bytes <= block->address + block->bytes,
              "a polydev tensor lies outside its storage, which may have been resized or freed");
  lock.unlock();
  Region region{block, address - block->address, bytes};
  if (auto* notify = before_use.load()) notify(region);
  return region;
}

Region region_of(const Tensor& tensor, Access access) {
  // Asking for it as mutable ends any copy-on-write sharing.
  const void* first = access == Access::Read ? tensor.const_data_ptr() : tensor.mutable_data_ptr();
  return region_at(
      first, at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize()));
}

std::byte* host_bytes(const Region& region, Access access) {
  void* address = nullptr;
  region.block->lent = true;
  check(polydev_memory_host(region.block->memory, region.offset, region.bytes,
                            polydev_access(access), &address));
  return static_cast<std::byte*>(address);
}

bool adopt_host_copy(Block& block, const c10::Storage& storage) {
  if (storage.nbytes() < block.bytes || block.lent.exchange(true)) return false;
  auto release = [](void* owner) { delete static_cast<c10::Storage*>(owner); };
  check(polydev_memory_borrow_host(block.memory, storage.mutable_data(), new c10::Storage(storage),
                                   release));
  return true;
}

void copy_region(const Region& to, const Region& from) {
  check(polydev_memory_copy(to.block->memory, to.offset, from.block->memory, from.offset, to.bytes,
                            to.block->device.current_stream()));
}

void prefetch(const Region& region) {
  check(polydev_memory_prefetch(region.block->memory, region.offset, region.bytes,
                                region.block->device.current_stream()));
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
