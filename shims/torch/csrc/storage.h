// Storages. Each is one synced memory, behind its token: an address that can be offset, but
// not dereferenced.
#pragma once

#include "host_copy.h"
#include "runtime.h"

namespace torch_polydev {

enum class Access : polydev_access {
  Read = POLYDEV_READ,
  ReadWrite = POLYDEV_READ_WRITE,
  Overwrite = POLYDEV_OVERWRITE,
};

/// Some bytes of a synced memory.
struct Region {
  struct Backing* backing;
  size_t offset;
  size_t bytes;
};

/// What is behind a storage.
struct Backing {
  Device& device;
  polydev_memory* memory;
  uintptr_t token;
  size_t bytes;
  HostCopy host = {};
};

c10::Allocator& allocator();

/// Unless null, this sees each region before it is used, and brings in what is on its way there.
inline std::atomic<void (*)(const Region&)> before_use = nullptr;

Region region_at(const void* address, size_t bytes);

/// From the first element of `tensor`, which has some, to its last.
Region region_of(const Tensor& tensor, Access access);

/// Whether some of its contents may still be on their way from a kernel.
bool may_be_queued(const Backing& backing);

/// Makes `region` ready on the host. It stays at this address while the pointer or a copy lives.
std::shared_ptr<std::byte> host_bytes(const Region& region, Access access);

/// Makes the CPU's `storage` the host copy and the contents of `backing`, if that can be done.
bool adopt_host_copy(Backing& backing, const c10::Storage& storage);

/// Copies on whichever side the bytes are current. The regions may be on different devices.
void copy_region(const Region& to, const Region& from);

/// Copies `region` to the CPU's memory, and makes no host copy.
void read_region(void* to, const Region& region);

/// Starts the upload of `region` on the current stream.
void prefetch(const Region& region);

/// Gives `storage` a new size, and keeps the contents that fit.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace torch_polydev
