// What the Python package calls, as `torch.ops.polydev`. This needs none of Python's headers.

#include "generator.h"
#include "kernels/launch.h"
#include "route.h"

namespace torch_polydev {
namespace {

using Strings = std::vector<std::string>;

const Device& numbered(int64_t index) {
  return device_at(c10::checked_convert<DeviceIndex>(index, "a device index"));
}

/// The id, name, driver, capabilities and memory.
std::tuple<std::string, std::string, std::string, Strings, int64_t> describe(int64_t index) {
  const polydev_device_info& info = numbered(index).info;
  Strings capabilities;
  for (size_t bit = 0; polydev_capability_name(bit) != nullptr; bit++) {
    if (info.capabilities >> bit & 1) capabilities.emplace_back(polydev_capability_name(bit));
  }
  return {info.id, info.name, info.driver, capabilities, static_cast<int64_t>(info.memory_bytes)};
}

/// The bytes that all devices have uploaded and downloaded.
std::tuple<int64_t, int64_t> bytes_moved() {
  int64_t up = 0, down = 0;
  for (const Device* device : open_devices()) {
    polydev_stats stats = device->stats();
    up += static_cast<int64_t>(stats.bytes_uploaded);
    down += static_cast<int64_t>(stats.bytes_downloaded);
  }
  return {up, down};
}

/// The names of ops, and a row of the fields of `Tally` for each.
std::tuple<Strings, std::vector<std::vector<double>>> tally_table() {
  Strings names;
  std::vector<std::vector<double>> rows;
  for (const auto& [name, it] : tallies()) {
    names.push_back(name);
    rows.push_back({double(it.on_device), double(it.on_host), double(it.on_host_with_floats),
                    double(it.declined), double(it.compared), it.largest_difference});
  }
  return {names, rows};
}

}  // namespace

TORCH_LIBRARY(polydev, library) {
  library.def("set_shader_folder",
              [](std::string folder) { Shader::folder() = std::move(folder); });
  library.def("initialize", [](Strings specs) { initialize(specs); });
  library.def("is_initialized", [] { return !open_devices().empty(); });
  library.def("device_count", []() -> int64_t { return device_count(); });
  library.def("describe", describe);
  library.def("seed_all", [](int64_t seed) { seed_all(static_cast<uint64_t>(seed)); });
  library.def("set_patterns", set_patterns);
  library.def("kernel_names", kernel_names);
  library.def("bytes_moved", bytes_moved);
  library.def("host_bytes",
              [](int64_t index) { return static_cast<int64_t>(numbered(index).stats().host_bytes); });
  library.def("tallies", tally_table);
  library.def("reset_tallies", reset_tallies);
}

}  // namespace torch_polydev
