// Sums, extremes, moments and norms over some dimensions.

#include "value.h"

namespace torch_polydev {
namespace {

/// The shapes of a reduction of `self` over `dim`, which is a number, a list or None.
struct Reduction {
  /// Most ops take an empty list to mean every dimension.
  explicit Reduction(const Call& call, bool empty_is_all = true)
      : call(call), self(call.tensor("self")), kept(self.sizes()) {
    const IValue& dim = call["dim"];
    at::DimVector named = dim.isInt()    ? at::DimVector{dim.toInt()}
                          : dim.isNone() ? at::DimVector()
                                         : dim.toDimVector();
    uint64_t axes = named.empty() && (empty_is_all || dim.isNone()) ? ~uint64_t{0} : 0;
    require(self.dim() <= POLYDEV_MAX_RANK && !self.is_complex());
    for (int64_t axis : named) {
      uint64_t bit = uint64_t{1} << dimension(axis, self.dim());
      require((axes & bit) == 0);
      axes |= bit;
    }
    for (int64_t axis = 0; axis < self.dim(); axis++) {
      if (axes >> axis & 1) count *= std::exchange(kept[axis], 1);
      if (!(axes >> axis & 1) || call.flag("keepdim")) shape.push_back(kept[axis]);
    }
  }

  /// The type that was asked for, or else that of `out`, or else `usual`.
  at::ScalarType type_or(at::ScalarType usual) const {
    if (!call["dtype"].isNone()) return call["dtype"].toScalarType();
    return call.target(0).defined() ? call.target(0).scalar_type() : usual;
  }

  Tensor output(size_t index, at::ScalarType type) const { return call.output(index, shape, type); }

  /// Combines `x`, which has the shape of `self`, into outputs.
  const Tensor& run(polydev_reduce how, const Tensor& x, const Tensor& y,
                    const Tensor& extra = {}) const {
    auto ranked = [&](const Tensor& it) { return it.defined() ? it.view(kept) : it; };
    torch_polydev::run(POLYDEV_OPERATOR_REDUCE, how, {x}, {ranked(y), ranked(extra)});
    return y;
  }

  Tensor mapped(In value) const { return assign(at::empty_like(self, value.type()), value); }

  const Call& call;
  Tensor self;
  /// With 1 on each axis that is combined.
  at::DimVector kept;
  at::DimVector shape;
  int64_t count = 1;
};

Kernel accumulation(polydev_reduction reduction) {
  return [=](const Call& call) -> Results {
    Reduction it(call);
    at::ScalarType type =
        it.type_or(it.self.is_floating_point() ? it.self.scalar_type() : at::kLong);
    Tensor out = it.output(0, type);
    return {it.run({reduction}, for_result(it.self, type), out)};
  };
}

enum Gives { kValues = 1, kPlaces = 2 };

Kernel extreme(polydev_reduction reduction, int gives) {
  return [=](const Call& call) {
    Reduction it(call);
    require(it.count > 0 && (gives != kPlaces || it.self.scalar_type() != at::kBool));
    Tensor values, places;
    Results results;
    if (gives & kValues) results.push_back(values = it.output(0, it.self.scalar_type()));
    if (gives & kPlaces) results.push_back(places = it.output(results.size(), at::kLong));
    it.run({reduction}, it.self, values, places);
    return results;
  };
}

Results both_extremes(const Call& call) {
  Reduction it(call);
  require(it.count > 0);
  Tensor least = it.output(0, it.self.scalar_type()), most = it.output(1, it.self.scalar_type());
  return {it.run({POLYDEV_REDUCTION_MINIMUM}, it.self, least),
          it.run({POLYDEV_REDUCTION_MAXIMUM}, it.self, most)};
}

Kernel quantifier(bool all) {
  return [=](const Call& call) -> Results {
    Reduction it(call, /*empty_is_all=*/false);
    Tensor out = it.output(0, it.type_or(at::kBool));
    require(out.scalar_type() == at::kBool || out.scalar_type() == at::kByte);
    if (it.count == 0) return {assign(out, all)};
    return {it.run({all ? POLYDEV_REDUCTION_MINIMUM : POLYDEV_REDUCTION_MAXIMUM},
                   it.self.to(at::kBool), out)};
  };
}

Results count_nonzero(const Call& call) {
  Reduction it(call);
  return {it.run({POLYDEV_REDUCTION_SUM}, it.self.to(at::kBool), it.output(0, at::kLong))};
}

Kernel moment(polydev_reduction reduction) {
  return [=](const Call& call) {
    Reduction it(call);
    double correction = call["correction"].isNone() ? 1 : call.real("correction");
    if (it.count <= correction)
      TORCH_WARN(call.schema.name().substr(6), "(): degrees of freedom is <= 0");
    Tensor out = it.output(0, call.floats("self").scalar_type()), mean;
    if (call.schema.returns().size() == 2) mean = it.output(1, out.scalar_type());
    it.run({reduction, correction}, it.self, out, mean);
    return mean.defined() ? Results{out, mean} : Results{out};
  };
}

Results norm(const Call& call) {
  Reduction it(call);
  const char* name = call["ord"].isNone() ? "p" : "ord";
  double order = call[name].isNone() ? 2 : call.real(name);
  at::ScalarType given = call.floats("self").scalar_type(), type = it.type_or(given);
  require(c10::promoteTypes(given, type) == type &&
          (it.count > 0 || (0 <= order && order < INFINITY)));
  Tensor out = it.output(0, type);
  if (order == 2) return {it.run({POLYDEV_REDUCTION_LENGTH}, it.self, out)};
  Value size = abs(read(it.self).to(computing_type(type)));
  if (std::isinf(order))
    return {it.run({order > 0 ? POLYDEV_REDUCTION_MAXIMUM : POLYDEV_REDUCTION_MINIMUM},
                   it.mapped(size), out)};
  if (order == 0 || order == 1)
    return {it.run({POLYDEV_REDUCTION_SUM}, it.mapped(order == 0 ? size != 0 : size), out)};
  Tensor sums = call.empty(it.shape, size.type());
  it.run({POLYDEV_REDUCTION_SUM}, it.mapped(pow(size, order)), sums);
  return {assign(out, pow(read(sums), 1 / order))};
}

Results equal(const Call& call) {
  Tensor self = call.tensor("self"), other = call.tensor("other");
  return {self.sizes() == other.sizes() && self.eq(other).all().item<bool>()};
}

const Register kReductions[] = {
    {{"sum.IntList_out"}, accumulation(POLYDEV_REDUCTION_SUM)},
    {{"prod", "prod.int_out"}, accumulation(POLYDEV_REDUCTION_PRODUCT)},
    {{"mean.out"}, accumulation(POLYDEV_REDUCTION_MEAN)},
    {{"amax.out", "max", "max.unary_out"}, extreme(POLYDEV_REDUCTION_MAXIMUM, kValues)},
    {{"amin.out", "min", "min.unary_out"}, extreme(POLYDEV_REDUCTION_MINIMUM, kValues)},
    {{"argmax.out"}, extreme(POLYDEV_REDUCTION_MAXIMUM, kPlaces)},
    {{"argmin.out"}, extreme(POLYDEV_REDUCTION_MINIMUM, kPlaces)},
    {{"max.dim_max"}, extreme(POLYDEV_REDUCTION_MAXIMUM, kValues | kPlaces)},
    {{"min.dim_min"}, extreme(POLYDEV_REDUCTION_MINIMUM, kValues | kPlaces)},
    {{"aminmax.out"}, both_extremes},
    {{"all.out", "all.all_out", "all.dims_out"}, quantifier(true)},
    {{"any.out", "any.all_out", "any.dims_out"}, quantifier(false)},
    {{"count_nonzero.dim_IntList"}, count_nonzero},
    {{"var.correction", "var.correction_out", "var_mean.correction"},
     moment(POLYDEV_REDUCTION_VARIANCE)},
    {{"std.correction", "std.correction_out", "std_mean.correction"},
     moment(POLYDEV_REDUCTION_DEVIATION)},
    {{"linalg_vector_norm.out", "norm.out", "norm.dtype_out"}, norm},
    {{"equal"}, equal},
};

}  // namespace
}  // namespace torch_polydev
