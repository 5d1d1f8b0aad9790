#include "compare.h"

#include "host.h"
#include "values.h"

namespace torch_polydev {

Stack copy_to_cpu(std::span<const IValue> arguments) {
  Stack copies(arguments.begin(), arguments.end());
  for (IValue& value : copies) {
    change_tensors(
        value, [](Tensor it) { return on_polydev(it) ? host_view(it, Access::Read).clone() : it; });
  }
  return copies;
}

double compare_with_cpu(const c10::OperatorHandle& op, Stack copies,
                        c10::ArrayRef<Tensor> results) {
  constexpr double kRounding = 1e-4;

  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &copies);
  double largest = 0;
  for (size_t index = 0; index < results.size(); index++) {
    if (results[index].numel() == 0) continue;
    Tensor device = host_view(results[index], Access::Read).to(at::kDouble);
    Tensor cpu = copies[index].toTensor().to(at::kDouble);
    Tensor same = at::isclose(device, cpu, 0, 0, /*equal_nan=*/true);
    double difference = (device - cpu)
                            .abs()
                            .nan_to_num(INFINITY, INFINITY)
                            .masked_fill(same, 0)
                            .max()
                            .item<double>();
    double scale = std::max(1.0, cpu.nan_to_num(0, 0, 0).abs().max().item<double>());
    if (difference > kRounding * scale) {
      TORCH_WARN("polydev: result ", index, " of ", op.schema().name(),
                 " differs from the CPU's by ", difference);
    }
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace torch_polydev
