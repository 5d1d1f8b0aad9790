// What every source file starts with. It is compiled once, as a precompiled header.
//
// Start reading at route.cpp, through which every op passes.
#ifndef TORCH_POLYDEV_COMMON_H
#define TORCH_POLYDEV_COMMON_H

#include <ATen/ATen.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace torch_polydev {

using at::IntArrayRef;
using at::Tensor;
using c10::DeviceIndex;
using c10::IValue;
using torch::jit::Stack;

constexpr c10::DeviceType kPolydev = c10::DeviceType::PrivateUse1;

inline bool on_polydev(const Tensor& tensor) {
  return tensor.defined() && tensor.is_privateuseone();
}

/// A `T` that is never destroyed, since tensors may be freed after static destructors have run.
template <typename T>
T& forever() {
  static T* const value = new T;
  return *value;
}

}  // namespace torch_polydev

#endif
