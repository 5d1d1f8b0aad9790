// Layer, RMS, group and batch norm, and their gradients.
//
// The saved statistics have the shapes and types that the CPU gives them, so that either pass can
// fall back.

#include <cfloat>

#include "value.h"

namespace torch_polydev {
namespace {

/// How a norm's tensors are viewed for the operator.
struct Norm {
  Norm(const Call& call) : call(call), input(call.floats("input")), shape(input.sizes()) {
    require(input.dim() <= POLYDEV_MAX_RANK);
    attributes.epsilon = call["eps"].toOptional<double>().value_or(0);
  }

  /// The argument, which has a value for each coefficient, or nothing.
  Tensor coefficient(std::string_view name) const {
    Tensor given = call.optional(name);
    if (!given.defined()) return given;
    require(given.sizes() == IntArrayRef(coefficient_shape));
    require(given.scalar_type() == input.scalar_type() ||
            given.scalar_type() == computing_type(input.scalar_type()));
    return given.reshape(coefficient_view);
  }

  /// That of the coefficients, which may be float32 beside a narrower input.
  at::ScalarType parameter_type() const {
    for (const char* name : {"weight", "bias", "running_mean"}) {
      if (Tensor given = call.optional(name); given.defined()) return given.scalar_type();
    }
    return input.scalar_type();
  }

  Tensor statistic(std::string_view name) const {
    Tensor given = call.floats(name);
    require(given.numel() == c10::multiply_integers(statistics));
    return given.reshape(statistics);
  }

  Tensor like_input() const { return call.empty(input.sizes(), input.scalar_type(), format); }

  /// The normalized input. The operator's other inputs and outputs have the shape `statistics`.
  Tensor forward(std::array<Tensor, 2> given, std::array<Tensor, 3> found) const {
    Tensor out = like_input();
    run(POLYDEV_OPERATOR_NORM, attributes,
        {input.reshape(shape), coefficient("weight"), coefficient("bias"), given[0], given[1]},
        {out.view(shape), found[0], found[1], found[2]});
    return out;
  }

  Results backward(const Tensor& scale, const Tensor& mean) const {
    Tensor gradient = call.floats("grad_out");
    require(gradient.sizes() == input.sizes());
    Results results;
    c10::SmallVector<Tensor, 3> views;
    for (bool wanted : call["output_mask"].toBoolList()) {
      bool is_first = results.empty();
      Tensor out;
      if (wanted) out = is_first ? like_input() : call.empty(coefficient_shape, parameter_type());
      views.push_back(wanted ? out.view(is_first ? shape : coefficient_view) : out);
      results.push_back(out);
    }
    run(POLYDEV_OPERATOR_NORM_GRADIENT, attributes,
        {gradient.reshape(shape), input.reshape(shape), scale, mean, coefficient("weight")}, views);
    return results;
  }

  const Call& call;
  Tensor input;
  polydev_norm attributes = {};
  at::MemoryFormat format = at::MemoryFormat::Contiguous;
  /// The operator's shapes of the input, the statistics and the coefficients.
  at::DimVector shape, statistics, coefficient_view;
  at::DimVector coefficient_shape;
};

Norm over_rows(const Call& call, bool rms) {
  Norm it(call);
  it.coefficient_view = it.coefficient_shape = call["normalized_shape"].toDimVector();
  int64_t axes = std::ssize(it.coefficient_shape), outer = it.input.dim() - axes;
  require(axes > 0 && outer >= 0 &&
          it.input.sizes().slice(outer) == IntArrayRef(it.coefficient_shape));
  it.statistics.assign(it.shape.begin(), it.shape.begin() + outer);
  it.statistics.resize(it.input.dim(), 1);
  it.attributes.axes = (1u << axes) - 1;
  it.attributes.rms = rms;
  return it;
}

Norm over_groups(const Call& call) {
  Norm it(call);
  int64_t batch = call.integer("N"), channels = call.integer("C"), groups = call.integer("group");
  require(groups > 0 && channels % groups == 0 &&
          it.input.numel() == batch * channels * call.integer("HxW"));
  it.shape = {batch, groups, channels / groups, call.integer("HxW")};
  it.statistics = {batch, groups, 1, 1};
  it.coefficient_view = {groups, channels / groups, 1};
  it.coefficient_shape = {channels};
  it.format = it.input.suggest_memory_format();
  it.attributes.axes = 0b11;
  return it;
}

Norm over_channels(const Call& call, bool training) {
  Norm it(call);
  require(it.input.dim() >= 2 && it.input.numel() > 0);
  it.statistics.assign(it.input.dim(), 1);
  it.coefficient_shape = {it.statistics[1] = it.input.size(1)};
  it.coefficient_view = it.statistics;
  it.format = it.input.suggest_memory_format();
  it.attributes.axes = ((1u << it.input.dim()) - 1) ^ (1u << (it.input.dim() - 2));
  it.attributes.fixed = !training;
  return it;
}

Results layer_norm(const Call& call) {
  Norm it = over_rows(call, false);
  Tensor mean = call.empty(it.statistics, it.parameter_type()), scale = at::empty_like(mean);
  return {it.forward({}, {mean, scale}), mean, scale};
}

Results rms_norm(const Call& call) {
  Norm it = over_rows(call, true);
  Tensor scale = call.empty(it.statistics, computing_type(it.input.scalar_type()));
  if (call["eps"].isNone())
    it.attributes.epsilon = scale.scalar_type() == at::kFloat ? FLT_EPSILON : DBL_EPSILON;
  return {it.forward({}, {Tensor(), scale}), scale};
}

Results group_norm(const Call& call) {
  Norm it = over_groups(call);
  Tensor mean = call.empty({it.shape[0], it.shape[1]}, it.parameter_type()),
         scale = at::empty_like(mean);
  return {it.forward({}, {mean.view(it.statistics), scale.view(it.statistics)}), mean, scale};
}

Results batch_norm(const Call& call) {
  Norm it = over_channels(call, call.flag("training"));
  Tensor running_mean = it.coefficient("running_mean"),
         running_variance = it.coefficient("running_var");
  require(running_mean.defined() == running_variance.defined());
  at::ScalarType type = it.parameter_type();
  if (it.attributes.fixed)
    return {it.forward({running_mean, running_variance}, {}), call.empty({0}, type),
            call.empty({0}, type)};

  std::array<Tensor, 3> found;
  for (Tensor& statistic : found) statistic = call.empty(it.statistics, computing_type(type));
  Tensor out = it.forward({}, found);
  auto [mean, scale, variance] = found;
  if (running_mean.defined()) {
    double momentum = call.real("momentum"), count = it.input.numel() / it.input.size(1);
    auto blended = [&](const Tensor& old, In value) {
      return read(old) * (1 - momentum) + value * momentum;
    };
    assign({{running_mean, blended(running_mean, read(mean))},
            {running_variance, blended(running_variance, read(variance) * (count / (count - 1)))}});
  }
  return {out, mean.view({-1}).to(type), scale.view({-1}).to(type)};
}

Results batch_norm_gradient(const Call& call) {
  Norm it = over_channels(call, call.flag("train"));
  if (!it.attributes.fixed)
    return it.backward(it.statistic("save_invstd"), it.statistic("save_mean"));
  Value scale = rsqrt(read(it.statistic("running_var")) + it.attributes.epsilon);
  return it.backward(assign(call.empty(it.statistics, scale.type()), scale),
                     it.statistic("running_mean"));
}

Results gradient_of(const Norm& it) {
  return it.backward(it.statistic("rstd"), it.attributes.rms ? Tensor() : it.statistic("mean"));
}

const Register kNorms[] = {
    {{"native_layer_norm"}, layer_norm},
    {{"_fused_rms_norm"}, rms_norm},
    {{"native_group_norm"}, group_norm},
    {{"native_batch_norm", "_native_batch_norm_legit", "_native_batch_norm_legit.no_stats"},
     batch_norm},
    {{"native_layer_norm_backward"},
     [](const Call& call) { return gradient_of(over_rows(call, false)); }},
    {{"_fused_rms_norm_backward"},
     [](const Call& call) { return gradient_of(over_rows(call, true)); }},
    {{"native_group_norm_backward"},
     [](const Call& call) { return gradient_of(over_groups(call)); }},
    {{"native_batch_norm_backward"}, batch_norm_gradient},
};

}  // namespace
}  // namespace torch_polydev
