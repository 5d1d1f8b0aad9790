#include "host_copy.h"

#include "runtime.h"

namespace torch_polydev {

std::shared_ptr<void> HostCopy::lend(bool overwrites) {
  std::lock_guard lock(mutex_);
  lent_ = true;
  reads_left_ = seen_by_kernel_ && !overwrites ? kPatience : 1;
  std::shared_ptr<void> loan = loan_.lock();
  if (loan == nullptr) loan_ = loan = std::make_shared<char>();
  return loan;
}

bool HostCopy::replace() {
  std::lock_guard lock(mutex_);
  reads_left_ = 1;
  return !std::exchange(lent_, true);
}

void HostCopy::before_kernel(polydev_memory* memory, size_t bytes, bool reads) {
  seen_by_kernel_.store(true, std::memory_order_relaxed);
  if (!reads) written_by_kernel_.store(true, std::memory_order_relaxed);
  if (!reads || bytes < kLeastBytes || reads_left_ == 0) return;
  std::lock_guard lock(mutex_);
  if (reads_left_ > 1) {
    reads_left_--;
  } else if (loan_.expired()) {
    polydev_status status = polydev_memory_drop_host_copy(memory);
    if (status == POLYDEV_ERROR_BUSY) return;
    check(status);
    reads_left_ = 0;
  }
}

}  // namespace torch_polydev
