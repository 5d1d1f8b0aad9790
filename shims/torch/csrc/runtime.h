// The polydev contexts behind `polydev:0`, `polydev:1` and so on, and each thread's current ones.
#pragma once

#include <torch_polydev.h>

#include "suspicions.h"

namespace torch_polydev {

struct Device {
  /// Like CUDA's, streams come from a fixed pool, since PyTorch never says that one is finished
  /// with.
  static constexpr size_t kStreams = 33;

  Device(DeviceIndex index, polydev_config* config);

  /// 0 is the default stream.
  polydev_stream* stream(c10::StreamId id);
  polydev_stream* current_stream();
  /// Those of the current stream.
  polydev_operators* current_operators();
  c10::StreamId next_stream();
  polydev_stats stats() const;

  /// Whether polydev's portable kernels run on it, and not on the host.
  bool runs_kernels() const { return info.kind != POLYDEV_DEVICE_HOST && obstacle_.empty(); }
  /// It warns once.
  void warn_if_no_kernels();
  /// Raises what the queued work has found wrong, if it could have found anything.
  void raise_queued_errors();

  const DeviceIndex index;
  polydev_context* context = nullptr;
  polydev_device_info info = {.struct_size = sizeof(polydev_device_info)};
  bool unified = false;
  bool has_float64 = false;
  Suspicions suspicions;
  /// The config's patterns.
  std::vector<std::string> force_fallback, autocompare;

 private:
  std::mutex mutex_;
  /// Why kernels cannot run.
  std::string obstacle_;
  std::atomic<bool> has_warned_ = false;
  std::array<std::atomic<polydev_stream*>, kStreams> streams_ = {};
  std::array<std::atomic<polydev_operators*>, kStreams> operators_ = {};
  std::atomic<size_t> streams_given_ = 0;
};

/// Opens `polydev:0`. With no `specs`, that is the device that the config selects, and the others
/// of its backend follow it. Otherwise each spec is one device, and none may be open yet.
void initialize(const std::vector<std::string>& specs = {});

/// 0 if the first cannot be opened.
DeviceIndex device_count() noexcept;

/// Whether this process is a fork of one that had a device open. It can use none.
bool is_forked();

/// Opens it if need be. -1 is the current device.
Device& device_at(DeviceIndex index);

/// The devices that are open so far.
std::vector<Device*> open_devices();

DeviceIndex& current_device();

c10::StreamId& current_stream_id(DeviceIndex index);

}  // namespace torch_polydev
