// Shaders, and launching them on tensors.
#pragma once

#include "../storage.h"
#include "kernel.h"

namespace torch_polydev {

/// lavapipe silently ends an invocation's loops once they have made 65,535 turns in all. No kernel
/// gives a launch more than about half of that.
constexpr int64_t kMostTurns = 32768;

/// numbers.wgsl, then `files` of the package's shader folder, then `generated`.
class Shader {
 public:
  Shader(std::string name, std::vector<std::string> files, std::string generated = "")
      : name_(std::move(name)), files_(std::move(files)), generated_(std::move(generated)) {}

  static std::string& folder();

  polydev_kernel* kernel();

 private:
  std::string name_;
  std::vector<std::string> files_;
  std::string generated_;
  std::mutex mutex_;
  polydev_kernel* kernel_ = nullptr;
};

/// `value` as a shader's number, which must hold it even when it is signed.
inline uint32_t u32(int64_t value) {
  require(0 <= value && value <= INT32_MAX);
  return static_cast<uint32_t>(value);
}

/// The memory of one launch, in the order of the shader's bindings.
///
/// A binding starts at the last place before its tensor that the device can bind, so `read` and
/// `write` give the offset of the first element, in elements.
class Launch {
 public:
  explicit Launch(const Tensor& beside) : device_(device_at(beside.get_device())) {}

  /// An undefined tensor fills a binding that this launch does not use.
  uint32_t read(const Tensor& tensor) { return bind(tensor, Access::Read); }

  /// The shader writes every element.
  uint32_t write(const Tensor& tensor) { return bind(tensor, Access::Overwrite); }

  /// Queues it on the current stream. `parameters` is the last binding.
  template <typename Parameters>
  void run(Shader& shader, const Parameters& parameters, int64_t x, int64_t y = 1, int64_t z = 1) {
    static_assert(sizeof(Parameters) <= 256, "larger uniforms cost an upload");
    run(shader, std::as_bytes(std::span(&parameters, 1)), {u32(x), u32(y), u32(z)});
  }

 private:
  uint32_t bind(const Tensor& tensor, Access access);
  void run(Shader& shader, std::span<const std::byte> parameters, std::array<size_t, 3> grid);

  Device& device_;
  c10::SmallVector<polydev_arg, 8> arguments_;
  /// The storages behind them, and whether each is read.
  c10::SmallVector<std::pair<Backing*, bool>, 8> backings_;
};

}  // namespace torch_polydev
