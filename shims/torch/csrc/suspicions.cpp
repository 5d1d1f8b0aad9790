#include "suspicions.h"

namespace torch_polydev {

void Suspicions::add(std::string complaint) {
  std::lock_guard lock(mutex_);
  complaints_.insert(std::move(complaint));
  any_ = true;
}

void Suspicions::add_index(const std::string& op) {
  std::lock_guard lock(mutex_);
  indexing_ops_.insert(op);
  any_ = true;
}

void Suspicions::settle(const std::function<bool()>& take_flag) {
  if (!any_) return;
  std::unique_lock lock(mutex_);
  std::set<std::string> complaints = std::exchange(complaints_, {});
  std::set<std::string> ops = std::exchange(indexing_ops_, {});
  any_ = false;
  lock.unlock();
  if (!take_flag()) return;

  bool only_indices = complaints.empty();
  if (!ops.empty()) complaints.insert("an index out of range (in " + c10::Join(" or ", ops) + ")");
  std::string message = "polydev: work that was queued earlier met " +
                        c10::Join(", or ", complaints) +
                        ". To raise at the op itself, run it under `torch_polydev.force_fallback`";
  TORCH_CHECK_INDEX(!only_indices, message);
  TORCH_CHECK(false, message);
}

}  // namespace torch_polydev
