#include "survey.h"

#include "runtime.h"
#include "values.h"

namespace torch_polydev {

Survey survey(const c10::FunctionSchema& schema, std::span<const IValue> arguments) {
  Survey found;
  std::optional<c10::Device> device, stranger;
  for (size_t index = 0; index < arguments.size(); index++) {
    const c10::Argument& argument = schema.arguments()[index];
    if (arguments[index].isDevice() && !device) device = arguments[index].toDevice();
    each_tensor(arguments[index], [&](const Tensor& tensor) {
      if (on_polydev(tensor)) {
        if (device.value_or(tensor.device()) != tensor.device()) stranger = tensor.device();
        if (!device) device = tensor.device();
        found.has_empty_input |= tensor.numel() == 0 && !argument.is_out();
        if (!tensor.is_floating_point() && !tensor.is_complex()) return;
        found.has_floats |= tensor.numel() > 0;
        found.has_float64 |= c10::toRealValueType(tensor.scalar_type()) == at::kDouble;
        (tensor.scalar_type() == at::kFloat ? found.has_float32 : found.has_other_floats) = true;
        return;
      }
      bool places = (argument.name() == "indices" && arguments[index].isList()) ||
                    argument.name().ends_with("_lengths");
      bool scalar = tensor.dim() == 0 && argument.alias_info() == nullptr;
      if (!tensor.is_cpu() || !(places || scalar)) stranger = tensor.device();
    });
  }
  found.device = c10::Device(kPolydev, device_at(device ? device->index() : -1).index);
  TORCH_CHECK(!stranger,
              "Expected all tensors to be on the same device, but found at least two devices, ",
              found.device, " and ", *stranger, "! (in ", schema.name(), ")");
  return found;
}

}  // namespace torch_polydev
