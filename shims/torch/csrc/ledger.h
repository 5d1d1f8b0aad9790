// For each overload of an op: what the user's patterns say of it, and what it has done.
#pragma once

#include "kernels/kernel.h"

namespace torch_polydev {

struct Tally {
  int64_t on_device = 0;
  /// Those that ran on the host, wholly or in part.
  int64_t on_host = 0;
  /// Those on the host that had floating-point elements to work on.
  int64_t on_host_with_floats = 0;
  /// Those of them that were in float32 with no empty input, and that the op's kernel did not take.
  int64_t declined = 0;
  int64_t compared = 0;
  double largest_difference = 0;
};

struct Plan {
  const Ways* ways;
  bool forced_to_host;
  bool compare;
  /// Change it with `count`.
  Tally* tally;
};

Plan plan_for(const c10::OperatorName& op);

void count(const Plan& plan, const Tally& more);

/// Sets the patterns that count beside those of the config.
void set_patterns(std::vector<std::string> force_fallback, std::vector<std::string> autocompare);

/// By the name of the op, without its overload.
std::vector<std::pair<std::string, Tally>> tallies();

void reset_tallies();

}  // namespace torch_polydev
