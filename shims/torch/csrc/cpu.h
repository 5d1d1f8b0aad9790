// Running an op on CPU tensors, even where PyTorch has it or its dtype only for CUDA.
#pragma once

namespace torch_polydev {

/// Replaces the op's arguments on `stack` with its results. The tensors are on the CPU, and stand
/// for those of `device`.
void run_on_cpu(const c10::OperatorHandle& op, Stack& stack, c10::Device device);

}  // namespace torch_polydev
