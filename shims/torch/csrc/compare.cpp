#include "compare.h"

#include "cpu.h"
#include "fallback.h"
#include "host.h"
#include "values.h"

namespace torch_polydev {
namespace {

double rounding_of(at::ScalarType type) {
  return type == at::kBFloat16 ? 3e-2 : type == at::kHalf ? 4e-3 : 1e-4;
}

Tensor in_float64(const Tensor& tensor) {
  Tensor here = tensor.is_cpu() ? tensor : host_view(tensor, Access::Read);
  return (here.is_complex() ? at::view_as_real(here.resolve_conj()) : here).to(at::kDouble);
}

double difference_between(const Tensor& ours, const Tensor& theirs, const std::string& what) {
  if (ours.numel() == 0 || ours.sizes() != theirs.sizes()) return 0;
  Tensor device = in_float64(ours), cpu = in_float64(theirs);
  Tensor same = at::isclose(device, cpu, 0, 0, /*equal_nan=*/true);
  Tensor differences = (device - cpu).abs().nan_to_num(INFINITY, INFINITY).masked_fill(same, 0);
  auto difference = differences.max().item<double>();
  double scale = std::max(1.0, cpu.nan_to_num(0, 0, 0).abs().max().item<double>());
  if (difference > rounding_of(c10::toRealValueType(ours.scalar_type())) * scale)
    TORCH_WARN("polydev: ", what, " differs from the CPU's by ", difference);
  return difference;
}

}  // namespace

Comparison::Comparison(const c10::OperatorHandle& op, const Call& call)
    : op_(op), call_(call), copies_(call.values.begin(), call.values.end()) {
  for (IValue& value : copies_) {
    change_tensors(
        value, [](Tensor it) { return on_polydev(it) ? host_view(it, Access::Read).clone() : it; });
  }
}

double Comparison::largest_difference(const Results& results) {
  const c10::FunctionSchema& schema = op_.schema();
  Stack expected = copies_;
  run_on_cpu(op_, expected, call_.device);

  double largest = 0;
  auto compare = [&](const IValue& ours, const IValue& theirs, const std::string& what) {
    std::vector<Tensor> left, right;
    each_tensor(ours, [&](const Tensor& it) { left.push_back(it); });
    each_tensor(theirs, [&](const Tensor& it) { right.push_back(it); });
    for (size_t index = 0; index < std::min(left.size(), right.size()); index++) {
      largest = std::max(
          largest, difference_between(left[index], right[index], what + " of " + schema.name()));
    }
  };
  for (size_t index = 0; index < results.size(); index++)
    compare(results[index], expected[index], c10::str("result ", index));
  for (size_t index = 0; index < copies_.size(); index++) {
    const IValue& ours = call_.values[index];
    bool is_result = std::ranges::any_of(results, [&](const IValue& it) { return it.is(ours); });
    if (!is_result && access_to(schema, index, call_.values) != Access::Read)
      compare(ours, copies_[index], "`" + schema.arguments()[index].name() + "`");
  }
  return largest;
}

}  // namespace torch_polydev
