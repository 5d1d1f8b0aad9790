#include "storage.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CachingDeviceAllocator.h>

#include "profiler.h"

namespace torch_polydev {
namespace {

/// Every live backing, by its memory. A storage need not be ours to point into one: DLPack and
/// `from_blob` make others.
struct Backings {
  /// Of one device's tensors. The core's figures count an operator's temporaries too.
  struct Figures {
    c10::CachingAllocator::Stat count, bytes;
    /// The core's `returned_bytes` and the bytes that it then held, at the last reset.
    int64_t returned_before = 0, reserved_before = 0;
  };

  std::mutex mutex;
  std::unordered_map<polydev_memory*, Backing*> live;
  std::map<DeviceIndex, Figures> figures;
};

void tell_profiler(const Backing& backing, int64_t change) {
  if (!c10::memoryProfilingEnabled()) return;
  polydev_stats stats = backing.device.stats();
  c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(backing.token), change, stats.live_bytes,
                                   stats.reserved_bytes, {kPolydev, backing.device.index});
}

void free_backing(void* context) {
  std::unique_ptr<Backing> backing(static_cast<Backing*>(context));
  if (is_forked()) return;
  polydev_memory_release(backing->memory);
  tell_profiler(*backing, -static_cast<int64_t>(backing->bytes));
  auto& backings = forever<Backings>();
  std::lock_guard lock(backings.mutex);
  if (backings.live.erase(backing->memory) == 0) return;
  backings.figures[backing->device.index].count.decrease(1);
  backings.figures[backing->device.index].bytes.decrease(backing->bytes);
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
  if (is_forked()) check(POLYDEV_ERROR_FORKED);
  size_t offset = backing == nullptr ? 0 : reinterpret_cast<uintptr_t>(pointer) - backing->token;
  TORCH_CHECK(backing != nullptr && offset <= backing->bytes && bytes <= backing->bytes - offset,
              "a polydev tensor lies outside its storage, which may have been resized or freed");
  Region region{backing, offset, bytes};
  if (auto* notify = before_use.load()) notify(region);
  return region;
}

template <typename Use>
void with_figures(DeviceIndex index, const Use& use) {
  index = device_at(index).index;
  auto& backings = forever<Backings>();
  std::lock_guard lock(backings.mutex);
  use(backings.figures[index]);
}

/// Whoever reads a kernel's result hears of the mistakes that led to it.
void before_reading(const Backing& backing) {
  if (backing.device.suspicions.any() && may_be_queued(backing))
    backing.device.raise_queued_errors();
}

/// The core does the pooling.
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
    tell_profiler(*backing, static_cast<int64_t>(bytes));
    auto& backings = forever<Backings>();
    std::lock_guard lock(backings.mutex);
    backings.live.emplace(memory, backing);
    backings.figures[device.index].count.increase(1);
    backings.figures[device.index].bytes.increase(bytes);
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

  void resetAccumulatedStats(DeviceIndex index) override {
    polydev_stats stats = device_at(index).stats();
    with_figures(index, [&](Backings::Figures& figures) {
      figures.count.reset_accumulated();
      figures.bytes.reset_accumulated();
      figures.returned_before = static_cast<int64_t>(stats.returned_bytes);
      figures.reserved_before = static_cast<int64_t>(stats.reserved_bytes);
    });
  }

  void resetPeakStats(DeviceIndex index) override {
    check(polydev_context_reset_peaks(device_at(index).context));
    with_figures(index, [](Backings::Figures& figures) {
      figures.count.reset_peak();
      figures.bytes.reset_peak();
    });
  }

  void emptyCache(c10::MempoolId_t) override {
    for (Device* device : open_devices()) check(polydev_context_trim(device->context));
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(DeviceIndex index) override {
    polydev_stats ours = device_at(index).stats();
    c10::CachingDeviceAllocator::DeviceStats theirs;
    constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    c10::CachingAllocator::Stat& reserved = theirs.reserved_bytes[kAll];
    reserved.current = static_cast<int64_t>(ours.reserved_bytes);
    reserved.peak = static_cast<int64_t>(ours.peak_reserved_bytes);
    with_figures(index, [&](const Backings::Figures& figures) {
      theirs.allocation[kAll] = theirs.active[kAll] = figures.count;
      theirs.allocated_bytes[kAll] = figures.bytes;
      reserved.freed = static_cast<int64_t>(ours.returned_bytes) - figures.returned_before;
      reserved.allocated = reserved.current + reserved.freed - figures.reserved_before;
    });
    theirs.active_bytes = theirs.requested_bytes = theirs.allocated_bytes;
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

bool may_be_queued(const Backing& backing) {
  if (backing.device.unified) return backing.host.was_written_by_kernel();
  polydev_memory_info info = {.struct_size = sizeof(info)};
  check(polydev_memory_get_info(backing.memory, &info));
  return info.head == POLYDEV_HEAD_DEVICE;
}

std::shared_ptr<std::byte> host_bytes(const Region& region, Access access) {
  if (access != Access::Overwrite) before_reading(*region.backing);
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
  ProfiledWork profiled(to.backing->device, "copy");
  check(polydev_memory_copy(to.backing->memory, to.offset, from.backing->memory, from.offset,
                            to.bytes, to.backing->device.current_stream()));
  to.backing->host.expect_copy_of(from.backing->host);
}

void read_region(void* to, const Region& region) {
  before_reading(*region.backing);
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
