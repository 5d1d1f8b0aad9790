#include "cpu.h"

#include "fallback.h"
#include "generator.h"
#include "ledger.h"
#include "values.h"

namespace torch_polydev {
namespace {

/// Makes an argument that names the device, or its generator, name the CPU's.
void retarget(IValue& value, const c10::Argument& argument, c10::Device device) {
  if (value.isDevice()) {
    value = c10::Device(at::kCPU);
  } else if (argument.name() == "generator") {
    value = host_generator(value, device.index());
  }
}

void run_cpu_kernel(const c10::OperatorHandle& op, Stack& stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
}

bool lacks_type(const c10::Error& error) {
  std::string_view message = error.what_without_backtrace();
  return message.find("not implemented for '") != message.npos ||
         message.find("Unsupported dtype") != message.npos;
}

bool is_narrow(const Tensor& tensor) {
  at::ScalarType type = c10::toRealValueType(tensor.scalar_type());
  return type == at::kHalf || type == at::kBFloat16;
}

/// The op in float32, with its results rounded to the narrow floats that it was given. It gives
/// nothing if there are none.
std::optional<Results> widened(const c10::OperatorHandle& op, const Stack& arguments) {
  struct Pair {
    Tensor narrow, wide;
    bool written;
  };
  std::vector<Pair> pairs;
  Stack stack = arguments;
  for (size_t index = 0; index < stack.size(); index++) {
    bool written = access_to(op.schema(), index, arguments) != Access::Read;
    change_tensors(stack[index], [&](const Tensor& tensor) {
      if (!is_narrow(tensor)) return tensor;
      pairs.push_back(
          {tensor, tensor.to(tensor.is_complex() ? at::kComplexFloat : at::kFloat), written});
      return pairs.back().wide;
    });
  }
  if (pairs.empty()) return std::nullopt;
  run_cpu_kernel(op, stack);

  for (auto& [narrow, wide, written] : pairs) {
    if (written) narrow.resize_(wide.sizes()).copy_(wide);
  }
  at::ScalarType real = c10::toRealValueType(pairs[0].narrow.scalar_type());
  for (IValue& result : stack) {
    change_tensors(result, [&](const Tensor& tensor) {
      auto pair = std::ranges::find_if(pairs, [&](Pair& it) { return it.wide.is_same(tensor); });
      if (pair != pairs.end()) return pair->narrow;
      if (tensor.scalar_type() == at::kFloat) return tensor.to(real);
      bool is_half = tensor.scalar_type() == at::kComplexFloat && real == at::kHalf;
      return is_half ? tensor.to(at::kComplexHalf) : tensor;
    });
  }
  return Results(stack.begin(), stack.end());
}

}  // namespace

void run_on_cpu(const c10::OperatorHandle& op, Stack& stack, c10::Device device) {
  const c10::FunctionSchema& schema = op.schema();
  std::span<IValue> given = last(stack, schema.arguments().size());
  for (size_t index = 0; index < given.size(); index++)
    retarget(given[index], schema.arguments()[index], device);
  Stack arguments(given.begin(), given.end());
  size_t below = stack.size() - arguments.size();

  const Kernel& rule = plan_for(op.operator_name()).ways->rule;
  auto by_rule = [&] {
    return rule ? try_kernel(rule, Call(schema, arguments, at::kCPU)) : std::nullopt;
  };
  std::optional<Results> results;
  // An overrideable op's version for any device only raises.
  if (!op.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU) ||
      schema.name().find("_overrideable") != std::string::npos) {
    results = by_rule();
    TORCH_CHECK_NOT_IMPLEMENTED(results, "polydev does not have ", op.operator_name());
  } else {
    try {
      return run_cpu_kernel(op, stack);
    } catch (const c10::Error& error) {
      if (!lacks_type(error)) throw;
      results = widened(op, arguments);
      if (!results) results = by_rule();
      if (!results) throw;
    }
  }
  stack.resize(below);
  std::ranges::move(*results, std::back_inserter(stack));
}

}  // namespace torch_polydev
