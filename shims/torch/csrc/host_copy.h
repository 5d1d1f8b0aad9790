// When a storage gives up its host copy, so that weights are held once.
#pragma once

#include <polydev.h>

#include <atomic>
#include <memory>
#include <mutex>

namespace torch_polydev {

/// Data that came from the host loses its host copy to the first kernel that reads it. Data that
/// the host came back for keeps it, until kernels have read it many times in a row.
class HostCopy {
 public:
  /// Notes a use on the host. The copy stays where it is while the result lives.
  std::shared_ptr<void> lend(bool overwrites);

  /// Whether another can take its place, since nobody has had its address.
  bool replace();

  /// Notes new contents that may be on the host.
  void expect_copy_of(const HostCopy& source) {
    reads_left_ = 1;
    if (source.written_by_kernel_) written_by_kernel_ = true;
  }

  bool was_written_by_kernel() const { return written_by_kernel_; }

  /// Keeps it as if the host had come back for it.
  void keep() { reads_left_ = kPatience; }

  /// Call before a kernel uses `memory`, which has `bytes`.
  void before_kernel(polydev_memory* memory, size_t bytes, bool reads);

 private:
  static constexpr int kPatience = 16;
  /// A smaller copy is not worth a wait for its upload.
  static constexpr size_t kLeastBytes = 4096;

  std::mutex mutex_;
  std::weak_ptr<void> loan_;
  bool lent_ = false;
  std::atomic<bool> seen_by_kernel_ = false, written_by_kernel_ = false;
  /// 0 if there is nothing to give up.
  std::atomic<int> reads_left_ = 0;
};

}  // namespace torch_polydev
