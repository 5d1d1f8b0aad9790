// The device's time in `torch.profiler`.
#pragma once

#include "runtime.h"

namespace torch_polydev {

/// While a profile is being taken, this times the work that is queued during its life.
class ProfiledWork {
 public:
  ProfiledWork(Device& device, const char* name);
  ProfiledWork(const ProfiledWork&) = delete;
  ~ProfiledWork();

 private:
  Device& device_;
  const char* name_;
  std::shared_ptr<polydev_event> start_;
};

}  // namespace torch_polydev
