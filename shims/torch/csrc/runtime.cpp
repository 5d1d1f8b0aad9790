#include "runtime.h"

#include <polydev_operators.h>
#include <pthread.h>

namespace torch_polydev {
namespace {

constexpr size_t kMostDevices = 64;

struct Devices {
  std::mutex mutex;
  /// What selects each device. It does not change once `count` is set.
  std::vector<std::string> specs;
  std::atomic<DeviceIndex> count = 0;
  std::array<std::atomic<Device*>, kMostDevices> open = {};
  std::atomic<bool> forked = false;
};

using Config = std::unique_ptr<polydev_config, decltype(&polydev_config_release)>;

/// The loaded config, with `spec` as its device unless that is empty.
Config config_for(const std::string& spec) {
  polydev_config* loaded = nullptr;
  check(polydev_config_load(&loaded));
  Config config(loaded, polydev_config_release);
  if (!spec.empty()) check(polydev_config_set(loaded, "device", spec.c_str()));
  return config;
}

std::vector<std::string> split(const char* commas) {
  std::vector<std::string> items;
  std::istringstream text(commas);
  for (std::string item; std::getline(text, item, ',');) items.push_back(item);
  return items;
}

/// Empties the key, whose patterns are for ATen's names, and not for those of polydev's operators.
std::vector<std::string> take_list(polydev_config* config, const char* key) {
  const char* value = nullptr;
  check(polydev_config_get(config, key, &value));
  check(polydev_config_set(config, key, ""));
  return split(value);
}

bool has(const polydev_context* context, const char* capability) {
  bool present = false;
  check(polydev_context_has(context, capability, &present));
  return present;
}

/// Why the simplest kernel would run on the host, or nothing.
std::string obstacle_to_kernels(const polydev_operators* operators) {
  polydev_instruction fill[] = {{.opcode = POLYDEV_OPCODE_CONSTANT},
                                {.opcode = POLYDEV_OPCODE_OUTPUT}};
  polydev_operand scalar{.struct_size = sizeof(scalar)};
  const polydev_operand* outputs[] = {&scalar};
  polydev_call call{sizeof(call), POLYDEV_OPERATOR_MAP, fill, sizeof(fill), nullptr, 0, outputs, 1};
  uint32_t runner = POLYDEV_RUNNER_HOST;
  const char* reason = nullptr;
  check(polydev_operators_get_runner(operators, &call, &runner, &reason));
  return runner == POLYDEV_RUNNER_HOST ? reason : "";
}

/// `first`, then its backend's other devices. Hardware is never joined by a software device.
std::vector<std::string> with_siblings(const polydev_device_info& first) {
  polydev_survey* survey = nullptr;
  check(polydev_survey_new(config_for(first.backend).get(), &survey));
  std::unique_ptr<polydev_survey, decltype(&polydev_survey_release)> owner(survey,
                                                                           polydev_survey_release);
  size_t count = 0;
  check(polydev_survey_count(survey, &count, nullptr));
  std::vector<std::string> specs{first.id};
  for (size_t index = 0; index < count && specs.size() < kMostDevices; index++) {
    polydev_device_info other = {.struct_size = sizeof(other)};
    check(polydev_survey_get_device(survey, index, &other));
    bool usable = other.kind != POLYDEV_DEVICE_SOFTWARE || first.kind == POLYDEV_DEVICE_SOFTWARE;
    if (usable && other.index != first.index) specs.push_back(other.id);
  }
  return specs;
}

void warn(void*, uint32_t, const char* message) { TORCH_WARN("polydev: ", message); }

}  // namespace

void check(polydev_status status) {
  if (status == POLYDEV_OK) return;
  bool full = status == POLYDEV_ERROR_OUT_OF_MEMORY || status == POLYDEV_ERROR_OUT_OF_HOST_MEMORY ||
              status == POLYDEV_ERROR_TOO_LARGE;
  TORCH_CHECK_WITH(OutOfMemoryError, !full, "polydev out of memory: ", polydev_last_error());
  TORCH_CHECK(status != POLYDEV_ERROR_FORKED,
              "Cannot use polydev in a forked subprocess; start processes with the 'spawn' method");
  TORCH_CHECK(false, "polydev: ", polydev_last_error());
}

Device::Device(DeviceIndex index, polydev_config* config)
    : index(index),
      force_fallback(take_list(config, "force_fallback")),
      autocompare(take_list(config, "autocompare")) {
  check(polydev_open_config(config, &context));
  check(polydev_context_get_info(context, &info));
  unified = has(context, "unified-memory");
  has_float64 = has(context, "f64");
  polydev_operators* operators = nullptr;
  check(polydev_operators_new(context, &operators));
  operators_[0] = operators;
  obstacle_ = obstacle_to_kernels(operators);
}

void Device::warn_if_no_kernels() {
  if (obstacle_.empty() || has_warned_.exchange(true)) return;
  TORCH_WARN("polydev: no kernel can run on ", info.id, " (", obstacle_,
             "), so ops run on the CPU unless its vendor has code for them",
             *info.missing_compiler ? "; POLYDEV_DEVICE=auto:kernels tries other drivers" : "");
}

void Device::raise_queued_errors() {
  suspicions.settle([&] {
    bool any = false;
    for (polydev_operators* operators : operators_) {
      bool flag = false;
      if (operators != nullptr) check(polydev_operators_take_bad_index(operators, &flag));
      any |= flag;
    }
    return any;
  });
}

polydev_stream* Device::stream(c10::StreamId id) {
  TORCH_CHECK(0 <= id && id < std::ssize(streams_), "polydev has no stream ", id);
  if (polydev_stream* known = streams_[id]) return known;
  std::lock_guard lock(mutex_);
  if (streams_[id] == nullptr) {
    polydev_stream* made = nullptr;
    check(id == 0 ? polydev_stream_default(context, &made) : polydev_stream_new(context, &made));
    streams_[id] = made;
  }
  return streams_[id];
}

polydev_stream* Device::current_stream() { return stream(current_stream_id(index)); }

polydev_operators* Device::current_operators() {
  polydev_stream* on = current_stream();
  std::atomic<polydev_operators*>& operators = operators_[current_stream_id(index)];
  if (polydev_operators* known = operators) return known;
  std::lock_guard lock(mutex_);
  if (operators == nullptr) {
    polydev_operators* made = nullptr;
    check(polydev_operators_on(operators_[0], on, &made));
    operators = made;
  }
  return operators;
}

c10::StreamId Device::next_stream() {
  auto id = static_cast<c10::StreamId>(1 + streams_given_++ % (kStreams - 1));
  stream(id);
  return id;
}

polydev_stats Device::stats() const {
  polydev_stats stats = {.struct_size = sizeof(stats)};
  check(polydev_context_get_stats(context, &stats));
  return stats;
}

void initialize(const std::vector<std::string>& specs) {
  auto& devices = forever<Devices>();
  if (devices.count != 0 && specs.empty()) return;
  std::lock_guard lock(devices.mutex);
  if (devices.count != 0) {
    TORCH_CHECK(specs.empty(),
                "polydev's devices are already open; name them before their first use");
    return;
  }
  TORCH_CHECK(specs.size() <= kMostDevices, "polydev takes at most ", kMostDevices, " devices");
  check(polydev_set_log_callback(warn, nullptr, POLYDEV_LOG_WARN));
  auto first = std::make_unique<Device>(0, config_for(specs.empty() ? "" : specs[0]).get());
  devices.specs = specs.empty() ? with_siblings(first->info) : specs;
  const char* spec = nullptr;
  check(polydev_config_get(config_for("").get(), "device", &spec));
  bool found_no_gpu = specs.empty() && std::string_view(spec).starts_with("auto") &&
                      first->info.kind == POLYDEV_DEVICE_HOST;
  devices.open[0] = first.release();
  pthread_atfork(nullptr, nullptr, [] { forever<Devices>().forked = true; });
  devices.count = static_cast<DeviceIndex>(devices.specs.size());
  if (found_no_gpu) {
    TORCH_WARN("polydev found no GPU, so PyTorch's own CPU code runs every op. To use an OpenCL ",
               "driver for the CPU, set POLYDEV_DEVICE=opencl; POLYDEV_DEVICE=host ends this warning");
  }
}

DeviceIndex device_count() noexcept {
  try {
    initialize();
  } catch (const c10::Error& error) {
    TORCH_WARN_ONCE(error.what_without_backtrace());
  }
  return forever<Devices>().count;
}

bool is_forked() { return forever<Devices>().forked; }

Device& device_at(DeviceIndex index) {
  if (is_forked()) check(POLYDEV_ERROR_FORKED);
  initialize();
  auto& devices = forever<Devices>();
  if (index < 0) index = current_device();
  TORCH_CHECK(index < devices.count, "polydev:", +index,
              " is an invalid device ordinal; the count of devices is ", +devices.count.load());
  if (Device* open = devices.open[index]) return *open;
  std::lock_guard lock(devices.mutex);
  if (devices.open[index] == nullptr)
    devices.open[index] = new Device(index, config_for(devices.specs[index]).get());
  return *devices.open[index];
}

std::vector<Device*> open_devices() {
  std::vector<Device*> open;
  for (Device* device : forever<Devices>().open) {
    if (device != nullptr) open.push_back(device);
  }
  return open;
}

DeviceIndex& current_device() {
  thread_local DeviceIndex index = 0;
  return index;
}

c10::StreamId& current_stream_id(DeviceIndex index) {
  thread_local std::array<c10::StreamId, kMostDevices> ids = {};
  return ids.at(index < 0 ? current_device() : index);
}

}  // namespace torch_polydev
