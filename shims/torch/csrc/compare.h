// Autocompare: running the CPU's kernel beside the device's.
#pragma once

#include "kernels/kernel.h"

namespace torch_polydev {

class Comparison {
 public:
  /// Copies the arguments to the CPU, so make it before the device's kernel runs.
  Comparison(const c10::OperatorHandle& op, const Call& call);

  /// Runs the op on those copies, and compares its results and the arguments that it writes. The
  /// difference is infinite where only one side has a NaN. More than rounding explains is also a
  /// warning.
  double largest_difference(const Results& results);

 private:
  const c10::OperatorHandle& op_;
  const Call& call_;
  Stack copies_;
};

}  // namespace torch_polydev
