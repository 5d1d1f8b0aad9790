#include "route.h"

#include "compare.h"
#include "fallback.h"
#include "generator.h"
#include "ledger.h"
#include "survey.h"
#include "values.h"

namespace torch_polydev {
namespace {

thread_local uint64_t work_on_host = 0;

bool draws_random_numbers(const c10::OperatorHandle& op, const Call& call) {
  auto is = [&](std::string_view name, const IValue& value) { return call[name] == value; };
  return op.hasTag(at::Tag::nondeterministic_seeded) && !is("dropout_p", 0.0) &&
         !is("training", false);
}

/// Says whether the kernel took the call. If it did not, the stack is as it was.
bool attempt(const Kernel& kernel, const c10::OperatorHandle& op, const Call& call, bool compare,
             Stack& stack, Tally& tally) {
  std::optional<Comparison> comparison;
  if (compare) comparison.emplace(op, call);
  std::optional<Results> results = try_kernel(kernel, call);
  if (!results) return false;
  if (comparison) {
    tally.compared = 1;
    tally.largest_difference = comparison->largest_difference(*results);
  }
  torch::jit::drop(stack, call.values.size());
  std::ranges::move(*results, std::back_inserter(stack));
  return true;
}

}  // namespace

void route(const c10::OperatorHandle& op, Stack* stack) {
  std::span<const IValue> arguments = last(*stack, op.schema().arguments().size());
  Survey found = survey(op.schema(), arguments);
  Plan plan = plan_for(op.operator_name());
  Device& device = device_at(found.device.index());
  Call call(op.schema(), arguments, found.device);

  bool draws = draws_random_numbers(op, call);
  // On the host backend, PyTorch's own kernels are better than any of ours.
  bool may = !plan.forced_to_host && device.info.kind != POLYDEV_DEVICE_HOST &&
             (!draws || uses_device_generator);
  bool has_kernels = device.runs_kernels() && (device.has_float64 || !found.has_float64);
  // A vendor's operator needs no kernels. A rule whose parts all fall back is of no use.
  bool tries_kernel = may && plan.ways->kernel, tries_rule = may && plan.ways->rule && has_kernels;

  Tally tally;
  uint64_t before = work_on_host;
  auto runs = [&](const Kernel& way) {
    return attempt(way, op, call, plan.compare && !draws, *stack, tally);
  };
  if (!(tries_kernel && runs(plan.ways->kernel)) && !(tries_rule && runs(plan.ways->rule))) {
    if (may) device.warn_if_no_kernels();
    run_on_host(op, *stack, found.device);
    note_work_on_host();
    tally.declined = (tries_kernel || tries_rule) && has_kernels && found.has_floats &&
                     !found.has_other_floats && !found.has_empty_input;
  }
  tally.on_device = work_on_host == before;
  tally.on_host = !tally.on_device;
  tally.on_host_with_floats = tally.on_host && found.has_floats;
  count(plan, tally);
}

bool runs_on_device(const std::string& name, c10::Device device) {
  Plan plan = plan_for({name, ""});
  return plan.ways->kernel && !plan.forced_to_host && device_at(device.index()).runs_kernels();
}

void note_work_on_host() { work_on_host++; }

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&route>());
}

// These have only rules, and PyTorch's versions for any device would get them first.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  for (const char* name : {"addr", "addr.out", "mode.values"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&route>());
}

}  // namespace torch_polydev
