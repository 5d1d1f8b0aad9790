// Autocompare: running the CPU's kernel beside the device's.
#pragma once

namespace torch_polydev {

/// `arguments`, with each polydev tensor copied to the CPU.
Stack copy_to_cpu(std::span<const IValue> arguments);

/// Runs `op` on those copies, and gives the largest difference from the device's `results`. It is
/// infinite where only one side has a NaN. More than rounding explains is also a warning.
double compare_with_cpu(const c10::OperatorHandle& op, Stack copies, c10::ArrayRef<Tensor> results);

}  // namespace torch_polydev
