// Running sums and extremes, and sorting.

#include "operators.h"

namespace torch_polydev {
namespace {

int32_t axis_of(const Call& call) {
  return dimension(call.integer("dim"), call.tensor("self").dim());
}

Kernel running(polydev_reduction reduction) {
  return [=](const Call& call) -> Results {
    Tensor self = call.tensor("self");
    at::ScalarType type =
        call["dtype"].toOptional<at::ScalarType>().value_or(call.target(0).scalar_type());
    require(!self.is_complex() && !c10::isComplexType(type) && type != at::kBool);
    Tensor out = call.output(0, self.sizes(), type);
    self = for_result(self, type);
    run(POLYDEV_OPERATOR_SCAN, polydev_scan{reduction, axis_of(call)}, {with_an_axis(self)},
        {with_an_axis(out)});
    return {out};
  };
}

Kernel running_extreme(polydev_reduction reduction) {
  return [=](const Call& call) -> Results {
    run(POLYDEV_OPERATOR_SCAN, polydev_scan{reduction, axis_of(call)},
        {with_an_axis(call.tensor("self"))},
        {with_an_axis(call.tensor("values")), with_an_axis(call.tensor("indices"))});
    return {};
  };
}

Results sort(const Call& call) {
  Tensor self = call.tensor("self");
  polydev_sort how{axis_of(call), call.flag("descending") || call.flag("largest")};
  at::DimVector shape(self.sizes());
  if (!call["k"].isNone()) {
    require(0 <= call.integer("k") && call.integer("k") <= with_an_axis(self).size(how.axis));
    if (self.dim() > 0) shape[how.axis] = call.integer("k");
  }
  Tensor values = call.output(0, shape, self.scalar_type()),
         places = call.output(1, shape, at::kLong);
  run(POLYDEV_OPERATOR_SORT, how, {with_an_axis(self)},
      {with_an_axis(values), with_an_axis(places)});
  return {values, places};
}

const Register kOrders[] = {
    {{"cumsum.out"}, running(POLYDEV_REDUCTION_SUM)},
    {{"cumprod.out"}, running(POLYDEV_REDUCTION_PRODUCT)},
    {{"_cummax_helper"}, running_extreme(POLYDEV_REDUCTION_MAXIMUM)},
    {{"_cummin_helper"}, running_extreme(POLYDEV_REDUCTION_MINIMUM)},
    {{"sort.values_stable", "topk.values"}, sort},
};

}  // namespace
}  // namespace torch_polydev
