#include "checks.h"

#include "../host.h"
#include "value.h"

namespace torch_polydev {

void expect_indices(const Call& call, const Tensor& indices, int64_t least, int64_t end,
                    std::optional<int64_t> ignored) {
  if (indices.numel() == 0) return;
  if (!is_on_host(indices)) {
    return device_at(call.device.index()).suspicions.add_index(call.schema.name());
  }
  Tensor values = host_view(indices, Access::Read);
  if (ignored) values = values.masked_fill(values == *ignored, least);
  auto [lowest, highest] = at::aminmax(values);
  require(least <= lowest.item<int64_t>() && highest.item<int64_t>() < end);
}

void expect_nonzero(const Call& call, const IValue& numbers, const std::string& complaint) {
  if (!numbers.isTensor()) return require(numbers.toScalar().toBool());
  const Tensor& tensor = numbers.toTensor();
  if (tensor.is_cpu() || is_on_host(tensor)) {
    return require((tensor.is_cpu() ? tensor : host_view(tensor, Access::Read)).all().item<bool>());
  }
  // A zero becomes an index that is out of range, which sets polydev's flag.
  Tensor indices = assign(call.empty(tensor.sizes(), at::kInt), read(tensor) == 0).view({-1});
  run(POLYDEV_OPERATOR_GATHER, polydev_gather{}, {indices.narrow(0, 0, 1), indices},
      {at::empty_like(indices)});
  device_at(call.device.index()).suspicions.add(complaint + " (in " + call.schema.name() + ")");
}

namespace {

Register assertions({"_assert_async", "_assert_async.msg"}, [](const Call& call) -> Results {
  require(call.tensor("self").numel() == 1);
  const IValue& message = call["assert_msg"];
  expect_nonzero(call, call["self"],
                 message.isNone() ? "a failed assertion" : message.toStringRef());
  return {};
});

}  // namespace
}  // namespace torch_polydev
