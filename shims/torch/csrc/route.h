// Where each op runs, and the record of it.
#pragma once

namespace torch_polydev {

/// Runs an op with its device kernel if that applies, and else on the host.
void route(const c10::OperatorHandle& op, Stack* stack);

/// Whether an op of this name, such as `aten::bmm`, would try its device kernel on `device`.
bool tries_kernel(const std::string& name, c10::Device device);

/// Sets the patterns that count beside those of the config.
void set_patterns(std::vector<std::string> force_fallback, std::vector<std::string> autocompare);

/// What one overload of an op has done.
struct Tally {
  int64_t on_device = 0;
  int64_t on_host = 0;
  /// Those on the host that had floating-point elements to work on.
  int64_t on_host_with_floats = 0;
  /// Those of them that were in float32 with no empty input, and that the op's kernel did not take.
  int64_t declined = 0;
  int64_t compared = 0;
  double largest_difference = 0;
};

/// By the name of the op, without its overload.
std::vector<std::pair<std::string, Tally>> tallies();

void reset_tallies();

}  // namespace torch_polydev
