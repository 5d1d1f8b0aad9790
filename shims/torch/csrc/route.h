// Where each op runs.
#pragma once

namespace torch_polydev {

/// Runs an op with its kernel, or else with its rule, or else on the host.
void route(const c10::OperatorHandle& op, Stack* stack);

/// Whether an op of this name, such as `aten::bmm`, would run as polydev's kernels on `device`.
bool runs_on_device(const std::string& name, c10::Device device);

/// Makes each op that this thread is within count as one that fell back.
void note_work_on_host();

}  // namespace torch_polydev
