// Running an op's CPU kernel directly on the host copies of its arguments.
#pragma once

#include "storage.h"

namespace torch_polydev {

/// What an op does to the tensors in its argument at `index`.
Access access_to(const c10::FunctionSchema& schema, size_t index,
                 std::span<const IValue> arguments);

/// Replaces the op's arguments on `stack` with its results, which stay in their host copies.
void run_on_host(const c10::OperatorHandle& op, Stack& stack, c10::Device device);

}  // namespace torch_polydev
