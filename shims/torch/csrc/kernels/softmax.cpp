// Softmax, its logarithm, and the loss that follows it in a classifier.

#include <ATen/core/Reduction.h>

#include "checks.h"
#include "value.h"

namespace torch_polydev {
namespace {

polydev_softmax along(const Call& call, const Tensor& tensor, bool log) {
  return {static_cast<int32_t>(dimension(call.integer("dim"), tensor.dim())), log};
}

Kernel softmax(bool log) {
  return [=](const Call& call) -> Results {
    Tensor self = call.floats("self");
    Tensor out =
        call.output(0, self.sizes(), call.flag("half_to_float") ? at::kFloat : self.scalar_type());
    run(POLYDEV_OPERATOR_SOFTMAX, along(call, self, log), {with_an_axis(self)},
        {with_an_axis(out)});
    return {out};
  };
}

Kernel softmax_gradient(bool log) {
  return [=](const Call& call) -> Results {
    Tensor gradient = call.floats("grad_output");
    Tensor out = call.output(0, gradient.sizes(), call.target(0).scalar_type());
    run(POLYDEV_OPERATOR_SOFTMAX_GRADIENT, along(call, gradient, log),
        {with_an_axis(gradient), with_an_axis(call.floats("output"))}, {with_an_axis(out)});
    return {out};
  };
}

/// The arguments of the negative log-likelihood, as `[N, classes, ...]` with 1 where they do not
/// vary.
struct Likelihood {
  explicit Likelihood(const Call& call)
      : self(call.floats("self")),
        weight(call.optional("weight")),
        ignored(call.integer("ignore_index")),
        reduction(call.integer("reduction")) {
    Tensor given = call.tensor("target");
    bool is_image = call.schema.name().starts_with("aten::nll_loss2d");
    require(is_image ? self.dim() == 4 : self.dim() == 1 || self.dim() == 2);
    require(given.dim() == self.dim() - 1 &&
            (given.scalar_type() == at::kLong || given.scalar_type() == at::kByte));
    scores = self.dim() == 1 ? self.unsqueeze(0) : self;
    target = with_an_axis(given).unsqueeze(1);
    at::DimVector shape(scores.sizes()), per_class(scores.dim(), 1);
    per_class[1] = std::exchange(shape[1], 1);
    require(target.sizes() == IntArrayRef(shape) && per_class[1] > 0);
    if (weight.defined()) {
      require(weight.sizes() == IntArrayRef(per_class[1]) &&
              weight.scalar_type() == self.scalar_type());
      weight = weight.view(per_class);
    }
    label = read(target).to(at::kLong);
    counts = label != constant(ignored, at::kLong);
  }

  Tensor self, weight, scores, target;
  int64_t ignored, reduction;
  Value label, counts;
};

Results likelihood_loss(const Call& call) {
  Likelihood it(call);
  at::ScalarType type = it.self.scalar_type(), wide = computing_type(type);
  expect_indices(call, it.target, 0, it.scores.size(1), it.ignored);
  Tensor labels = assign(call.empty(it.target.sizes(), at::kLong), where(it.counts, it.label, 0));
  auto picked = [&](const Tensor& table) {
    Tensor out = call.empty(labels.sizes(), wide);
    run(POLYDEV_OPERATOR_GATHER, polydev_gather{.axis = 1}, {table, labels}, {out});
    return read(out);
  };
  Value weight = where(it.counts, it.weight.defined() ? picked(it.weight) : Value(1).to(wide), 0);
  Value loss = where(it.counts, -picked(it.scores) * weight, 0);

  Tensor total = call.output(1, {}, type);
  if (it.reduction == at::Reduction::None && it.self.dim() > 1) {
    Tensor out = call.output(0, call.tensor("target").sizes(), type);
    assign(out.unsqueeze(1), loss);
    return {out, assign(total, 0)};
  }
  Tensor out = call.output(0, {}, type);
  at::DimVector shape(labels.sizes());
  shape[1] = 2;
  Tensor terms = assign(call.empty(shape, wide), where(position(1) == 0, loss, weight));
  at::DimVector kept(shape.size(), 1);
  Tensor sums = call.empty({kept[1] = 2}, wide);
  reduce(POLYDEV_REDUCTION_SUM, terms, sums.view(kept));
  Value sum = read(sums[0]), weights = read(sums[1]);
  assign({{out, it.reduction == at::Reduction::Mean ? sum / weights : sum}, {total, weights}});
  return {out, total};
}

Results likelihood_gradient(const Call& call) {
  Likelihood it(call);
  Tensor gradient = call.floats("grad_output"),
         out = call.output(0, it.self.sizes(), it.self.scalar_type());
  bool is_each = it.reduction == at::Reduction::None && it.self.dim() > 1;
  require(is_each ? gradient.sizes() == call.tensor("target").sizes() : gradient.numel() == 1);
  Value slope = -read(is_each ? gradient.unsqueeze(1) : gradient.view(IntArrayRef()));
  if (it.weight.defined()) slope = slope * read(it.weight);
  if (it.reduction == at::Reduction::Mean) slope = slope / read(call.floats("total_weight"));
  assign(out.view(it.scores.sizes()),
         where(it.counts & (position(1) == it.label.to(at::kInt)), slope, 0));
  return {out};
}

const Register kSoftmaxes[] = {
    {{"_softmax.out"}, softmax(false)},
    {{"_log_softmax.out"}, softmax(true)},
    {{"_softmax_backward_data.out"}, softmax_gradient(false)},
    {{"_log_softmax_backward_data.out"}, softmax_gradient(true)},
    {{"nll_loss_forward.output", "nll_loss2d_forward", "nll_loss2d_forward.output"},
     likelihood_loss},
    {{"nll_loss_backward.grad_input", "nll_loss2d_backward", "nll_loss2d_backward.grad_input"},
     likelihood_gradient},
};

}  // namespace
}  // namespace torch_polydev
