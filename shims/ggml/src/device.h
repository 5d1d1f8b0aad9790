// The device that polydev's config selects, as ggml sees it.
#pragma once

#include <ggml-backend-impl.h>
#include <ggml-impl.h>

#include <atomic>
#include <polydev.hpp>

namespace ggml_polydev {

constexpr const char* kDeviceName = "polydev0";

struct Device {
  Device(polydev::Context opened, ggml_backend_reg_t registry);

  static Device& of(ggml_backend_dev_t handle) { return *static_cast<Device*>(handle->context); }

  /// Runs one of the calls for which ggml has no way to fail. If it does fail, some tensor is
  /// wrong, and so every later graph fails.
  void attempt(const char* what, const std::function<void()>& work);

  const polydev::Context context;
  const polydev_device_info info;
  /// All of ggml's work goes on this one.
  const polydev::Stream stream;
  polydev_operators* operators = nullptr;
  const std::string description;
  const bool can_pin;
  std::atomic<bool> has_failed = false;

  ggml_backend_device handle;
  ggml_backend_buffer_type memory_type, pinned_type;
};

}  // namespace ggml_polydev
