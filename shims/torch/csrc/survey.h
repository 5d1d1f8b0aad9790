// What routing needs to know of an op's arguments.
#pragma once

namespace torch_polydev {

struct Survey {
  c10::Device device = kPolydev;
  bool has_floats = false;
  bool has_empty_input = false;
  bool has_float32 = false;
  bool has_other_floats = false;
  bool has_float64 = false;
};

/// It raises if the tensors are on several devices. As on CUDA, the only CPU tensors that an op
/// takes are scalars that it reads, indices and lengths.
Survey survey(const c10::FunctionSchema& schema, std::span<const IValue> arguments);

}  // namespace torch_polydev
