// Mistakes that only the device can find, and that so come to light at the next wait for it.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <string>

namespace torch_polydev {

/// What may have gone wrong in the queued work. polydev keeps one flag for all of it.
class Suspicions {
 public:
  void add(std::string complaint);
  void add_index(const std::string& op);
  bool any() const { return any_; }

  /// Raises them all if `take_flag` is true, and forgets them.
  void settle(const std::function<bool()>& take_flag);

 private:
  std::mutex mutex_;
  std::set<std::string> complaints_, indexing_ops_;
  std::atomic<bool> any_ = false;
};

}  // namespace torch_polydev
