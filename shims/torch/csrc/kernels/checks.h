// Mistakes in a tensor's contents, such as an index that is out of range.
//
// Contents that are on the host are checked at once, and the kernel declines, so that the CPU
// raises its own error. The device checks the rest, and the next wait for it raises.
#pragma once

#include "kernel.h"

namespace torch_polydev {

/// Call before an operator uses `indices`, which should be from `least` up to `end`, or `ignored`.
void expect_indices(const Call& call, const Tensor& indices, int64_t least, int64_t end,
                    std::optional<int64_t> ignored = {});

/// `numbers` is a tensor or a scalar.
void expect_nonzero(const Call& call, const IValue& numbers, const std::string& complaint);

}  // namespace torch_polydev
