// Running polydev's operators on tensors.
#pragma once

#include <polydev_operators.h>

#include "kernel.h"

namespace torch_polydev {

/// It declines a type that the operators lack.
polydev_element element_of(at::ScalarType type);

/// A view of `tensor` for an operator that only moves elements, which so works for every type of up
/// to 8 bytes.
Tensor as_bits(const Tensor& tensor);

/// Runs an operator on the current stream. An undefined tensor is an operand that is left out. It
/// declines a call that polydev refuses or would run on the host, since the CPU's kernel is better
/// there.
void run_operator(polydev_operator kind, std::span<const std::byte> attributes,
                  c10::ArrayRef<Tensor> inputs, c10::ArrayRef<Tensor> outputs);

template <typename Attributes>
void run(polydev_operator kind, const Attributes& attributes, c10::ArrayRef<Tensor> inputs,
         c10::ArrayRef<Tensor> outputs) {
  run_operator(kind, std::as_bytes(std::span(&attributes, 1)), inputs, outputs);
}

/// Combines `x` along each axis on which `y` has size 1.
inline void reduce(polydev_reduction reduction, const Tensor& x, const Tensor& y) {
  run(POLYDEV_OPERATOR_REDUCE, polydev_reduce{.reduction = reduction}, {x}, {y});
}

/// While one lives, this thread's operators do not decline. One that the device cannot run goes to
/// polydev's own version for the host.
class PastDeclining {
 public:
  PastDeclining();
  PastDeclining(const PastDeclining&) = delete;
  ~PastDeclining();
};

/// Calls `step` for 0 up to `count`, each of which changes arguments. Only the first can decline.
void in_steps(size_t count, const std::function<void(size_t)>& step);

/// `tensor`, converted first unless an operator that writes `type` would widen it in the same way.
Tensor for_result(const Tensor& tensor, at::ScalarType type);

}  // namespace torch_polydev
