#include "operators.h"

#include "../profiler.h"
#include "../route.h"
#include "../storage.h"

namespace torch_polydev {
namespace {

constexpr const char* kNames[] = {"map",
                                  "reduce",
                                  "scan",
                                  "sort",
                                  "matmul",
                                  "convolution",
                                  "convolution-transposed",
                                  "convolution-weight-gradient",
                                  "pool",
                                  "pool-gradient",
                                  "resample",
                                  "resample-gradient",
                                  "softmax",
                                  "softmax-gradient",
                                  "norm",
                                  "norm-gradient",
                                  "attention",
                                  "attention-gradient",
                                  "rotary",
                                  "gather",
                                  "scatter",
                                  "random",
                                  "dropout"};
static_assert(std::size(kNames) == POLYDEV_OPERATOR_DROPOUT + 1);

thread_local int past_declining = 0;

/// Without its memory.
polydev_operand layout_of(const Tensor& tensor) {
  require(on_polydev(tensor) && !tensor.is_neg() && !tensor.is_conj() && !tensor._is_zerotensor());
  return {.struct_size = sizeof(polydev_operand),
          .element = element_of(tensor.scalar_type()),
          .rank = tensor.sizes().size(),
          .shape = reinterpret_cast<const size_t*>(tensor.sizes().data()),
          .strides = reinterpret_cast<const size_t*>(tensor.strides().data())};
}

void check_or_decline(polydev_status status) {
  require(past_declining ||
          (status != POLYDEV_ERROR_INVALID_ARGUMENT && status != POLYDEV_ERROR_UNSUPPORTED));
  check(status);
}

}  // namespace

polydev_element element_of(at::ScalarType type) {
  static constexpr std::pair<at::ScalarType, polydev_element> kElements[] = {
      {at::kFloat, POLYDEV_ELEMENT_F32},     {at::kHalf, POLYDEV_ELEMENT_F16},
      {at::kBFloat16, POLYDEV_ELEMENT_BF16}, {at::kDouble, POLYDEV_ELEMENT_F64},
      {at::kBool, POLYDEV_ELEMENT_BOOL},     {at::kLong, POLYDEV_ELEMENT_I64},
      {at::kInt, POLYDEV_ELEMENT_I32},       {at::kShort, POLYDEV_ELEMENT_I16},
      {at::kChar, POLYDEV_ELEMENT_I8},       {at::kByte, POLYDEV_ELEMENT_U8},
      {at::kUInt16, POLYDEV_ELEMENT_U16},    {at::kUInt32, POLYDEV_ELEMENT_U32},
      {at::kUInt64, POLYDEV_ELEMENT_U64}};
  for (auto [theirs, ours] : kElements) {
    if (theirs == type) return ours;
  }
  throw Declined();
}

Tensor as_bits(const Tensor& tensor) {
  require(!tensor.is_neg() && !tensor.is_conj() && tensor.itemsize() <= 8);
  constexpr at::ScalarType kOfSize[] = {at::kByte, at::kShort, at::kFloat, at::kLong};
  at::ScalarType type = kOfSize[std::countr_zero(tensor.itemsize())];
  if (tensor.scalar_type() == type || tensor.scalar_type() == at::kInt) return tensor;
  return tensor.view(tensor.itemsize() == 4 ? at::kInt : type);
}

Tensor for_result(const Tensor& tensor, at::ScalarType type) {
  // PyTorch raises if it is asked to promote one of these.
  auto is_odd = [](at::ScalarType it) {
    return c10::isBarebonesUnsignedType(it) || c10::isFloat8Type(it);
  };
  at::ScalarType own = tensor.scalar_type();
  return !is_odd(own) && !is_odd(type) && c10::promoteTypes(own, type) == type ? tensor
                                                                               : tensor.to(type);
}

void run_operator(polydev_operator kind, std::span<const std::byte> attributes,
                  c10::ArrayRef<Tensor> inputs, c10::ArrayRef<Tensor> outputs) {
  size_t count = inputs.size() + outputs.size();
  auto tensor = [&](size_t index) -> const Tensor& {
    return index < inputs.size() ? inputs[index] : outputs[index - inputs.size()];
  };
  auto output = std::ranges::find_if(outputs, &Tensor::defined);
  if (output == outputs.end()) return;
  c10::SmallVector<polydev_operand, 8> operands(count);
  c10::SmallVector<const polydev_operand*, 8> present(count);
  for (size_t index = 0; index < count; index++) {
    if (tensor(index).defined()) present[index] = &(operands[index] = layout_of(tensor(index)));
  }
  polydev_call call{.struct_size = sizeof(call),
                    .kind = kind,
                    .attributes = attributes.data(),
                    .attribute_bytes = attributes.size(),
                    .inputs = present.data(),
                    .input_count = inputs.size(),
                    .outputs = present.data() + inputs.size(),
                    .output_count = outputs.size()};

  Device& device = device_at(output->get_device());
  polydev_operators* operators = device.current_operators();
  uint32_t runner = POLYDEV_RUNNER_HOST;
  check_or_decline(polydev_operators_get_runner(operators, &call, &runner, nullptr));
  if (runner == POLYDEV_RUNNER_HOST) {
    require(past_declining);
    note_work_on_host();
  }

  // Outputs come first, since writing to a lazy clone gives it other memory.
  for (size_t index = count; index-- > 0;) {
    if (!present[index] || tensor(index).numel() == 0) continue;
    bool reads = index < inputs.size();
    Region region = region_of(tensor(index), reads ? Access::Read : Access::Overwrite);
    operands[index].memory = region.backing->memory;
    operands[index].offset = region.offset;
    region.backing->host.before_kernel(region.backing->memory, region.backing->bytes, reads);
  }
  ProfiledWork profiled(device, kNames[kind]);
  check_or_decline(polydev_operators_run(operators, &call));
}

PastDeclining::PastDeclining() { past_declining++; }
PastDeclining::~PastDeclining() { past_declining--; }

void in_steps(size_t count, const std::function<void(size_t)>& step) {
  if (count > 0) step(0);
  PastDeclining from_here;
  for (size_t index = 1; index < count; index++) step(index);
}

}  // namespace torch_polydev
