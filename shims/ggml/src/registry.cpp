// The entry point, through which ggml finds the device.

#include <built_for.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "device.h"

namespace ggml_polydev {
namespace {

constexpr const char* kGgmlFunctions[] = {
#include <functions.inc>
};

/// How the program's ggml differs from the one that this was built against, if it does. ggml's
/// functions are weak symbols here, so that the library loads even where some are missing.
std::string mismatch() {
  auto has = [](const char* function) { return dlsym(RTLD_DEFAULT, function) != nullptr; };
  if (!has("ggml_version")) return "is too old, or is not a shared library that is loaded globally";
  if (std::string version = ggml_version(); version != kGgmlVersion) return "is version " + version;
  for (const char* function : kGgmlFunctions) {
    if (!has(function)) return std::string("lacks ") + function;
  }
  for (size_t op = 0; op < std::size(kGgmlOps); op++) {
    if (std::strcmp(ggml_op_name(static_cast<ggml_op>(op)), kGgmlOps[op]) != 0)
      return "has other ops";
  }
  return "";
}

void log(void*, uint32_t level, const char* message) {
  constexpr ggml_log_level kLevels[] = {GGML_LOG_LEVEL_ERROR, GGML_LOG_LEVEL_WARN,
                                        GGML_LOG_LEVEL_INFO};
  ggml_log_internal(kLevels[level - POLYDEV_LOG_ERROR], "polydev: %s\n", message);
}

/// Null where there is none to offer.
Device* open(ggml_backend_reg_t registry) try {
  polydev_set_log_callback(log, nullptr, POLYDEV_LOG_INFO);
  // With no desktop, Mesa's layer for picking a display's GPU only prints a false `error:` line.
  if (!getenv("XDG_RUNTIME_DIR") && !getenv("MESA_VK_DEVICE_SELECT") && !getenv("DRI_PRIME"))
    setenv("NODEVICE_SELECT", "1", /*overwrite=*/0);
  polydev::Config config = polydev::Config::load();
  polydev::check(polydev_config_set_default_device(config.get(), "auto:kernels"));
  polydev::Context context = polydev::Context::open(config);
  if (context.info().kind != POLYDEV_DEVICE_HOST) return new Device(std::move(context), registry);
  GGML_LOG_WARN(
      "polydev: no GPU is selected, so llama.cpp runs its own CPU code, which is faster than "
      "polydev's host device; POLYDEV_DEVICE=opencl selects an OpenCL driver for the CPU\n");
  return nullptr;
} catch (const polydev::Error& error) {
  GGML_LOG_ERROR("polydev: %s\n", error.what());
  return nullptr;
}

/// It is never closed, since a program may free its buffers during exit.
Device* the_device(ggml_backend_reg_t registry) {
  static Device* const device = open(registry);
  return device;
}

ggml_backend_reg_t registry() {
  static ggml_backend_reg registry{
      .api_version = GGML_BACKEND_API_VERSION,
      .iface = {
          .get_name = [](ggml_backend_reg_t) { return "polydev"; },
          .get_device_count = [](ggml_backend_reg_t it) -> size_t {
            return the_device(it) != nullptr;
          },
          .get_device = [](ggml_backend_reg_t it, size_t) { return &the_device(it)->handle; },
      }};
  std::string difference = mismatch();
  if (difference.empty()) return &registry;
  std::fprintf(
      stderr,
      "polydev: libggml-polydev was built against ggml %s, and this program's ggml %s; run "
      "shims/ggml/build on the source tree that the program came from\n",
      kGgmlVersion, difference.c_str());
  return nullptr;
}

}  // namespace
}  // namespace ggml_polydev

GGML_BACKEND_DL_IMPL(ggml_polydev::registry)
