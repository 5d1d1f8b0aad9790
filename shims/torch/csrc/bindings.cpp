// What the Python package calls, as `torch.ops.polydev`. This needs none of Python's headers.

#include "generator.h"
#include "ledger.h"
#include "route.h"
#include "runtime.h"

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

/// Over all devices: the bytes uploaded and downloaded, the downloads, launches and new kernels.
std::vector<int64_t> totals() {
  std::vector<int64_t> sums(5);
  for (const Device* device : open_devices()) {
    polydev_stats stats = device->stats();
    uint64_t own[] = {stats.bytes_uploaded, stats.bytes_downloaded, stats.downloads, stats.launches,
                      stats.compilations + stats.cache_hits};
    std::ranges::transform(sums, own, sums.begin(), std::plus());
  }
  return sums;
}

/// Makes the op `polydev_rules::name` the rule of an ATen overload. It takes that overload's
/// arguments but for its outputs, and gives None to decline.
void add_python_rule(std::string overload, std::string name) {
  c10::OperatorHandle rule =
      c10::Dispatcher::singleton().findSchemaOrThrow(("polydev_rules::" + name).c_str(), "");
  add_rule(overload, [rule](const Call& call) {
    Stack stack(call.values.begin(), call.values.begin() + rule.schema().arguments().size());
    // Someone who lets products round to TF32 does not mean those within a Fourier transform.
    at::NoTF32Guard exact;
    rule.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
    require(!stack[0].isNone());
    Results results;
    for (const IValue& result : stack[0].toListRef())
      results.push_back(result.isNone() ? Tensor() : result);
    return results;
  });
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
  library.def("add_rule", add_python_rule);
  library.def("initialize", [](Strings specs) { initialize(specs); });
  library.def("is_initialized", [] { return !open_devices().empty(); });
  library.def("device_count", []() -> int64_t { return device_count(); });
  library.def("describe", describe);
  library.def("seed_all", [](int64_t seed) { seed_all(static_cast<uint64_t>(seed)); });
  library.def("set_patterns", set_patterns);
  library.def("kernel_names", kernel_names);
  library.def("runs_on_device",
              [](std::string op, c10::Device device) { return runs_on_device(op, device); });
  library.def("totals", totals);
  library.def("use_device_generator", [](bool on) { return uses_device_generator.exchange(on); });
  library.def("host_bytes", [](int64_t index) {
    return static_cast<int64_t>(numbered(index).stats().host_bytes);
  });
  library.def("tallies", tally_table);
  library.def("reset_tallies", reset_tallies);
}

}  // namespace torch_polydev
