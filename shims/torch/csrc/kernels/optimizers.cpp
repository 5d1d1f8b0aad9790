// The fused optimizers, which take one launch a tensor, and gradient scaling.

#include "../route.h"
#include "value.h"

namespace torch_polydev {
namespace {

/// A step of one parameter: the new values of it and its state.
class Step {
 public:
  Step(const Call& call, size_t index) : call_(call), index_(index) {
    parameter = state("self");
    gradient = state("grads");
    if (Tensor scale = call.optional("grad_scale"); scale.defined()) {
      gradient = gradient / scalar(scale);
      set("grads", gradient);
    }
    if (call.flag("maximize")) gradient = -gradient;
    rate = call["lr"].isTensor() ? scalar(call["lr"].toTensor()) : number("lr");
  }

  Value number(std::string_view name) const { return Value(call_.real(name)).to(parameter.type()); }
  Value state(std::string_view list) const { return read(item(list)); }
  Value count() const { return scalar(item("state_steps")); }

  void set(std::string_view list, In value) { stores_.emplace_back(item(list), value); }

  /// Nothing changes if the gradients had an infinity.
  void store() {
    if (Tensor found = call_.optional("found_inf"); found.defined()) {
      Value skips = scalar(found) == 1;
      for (auto& [tensor, value] : stores_) value = where(skips, read(tensor), value);
    }
    assign(stores_);
  }

  Value parameter, gradient, rate;

 private:
  Tensor item(std::string_view list) const { return call_[list].toListRef()[index_].toTensor(); }
  Value scalar(const Tensor& tensor) const {
    return read(tensor.view(IntArrayRef())).to(parameter.type());
  }

  const Call& call_;
  size_t index_;
  c10::SmallVector<std::pair<Tensor, Value>, 5> stores_;
};

/// It checks every list first, so that no step is taken unless all are.
Kernel optimizer(void (*rule)(const Call&, Step&)) {
  return [=](const Call& call) -> Results {
    std::vector<Tensor> parameters = call["self"].toTensorVector();
    for (size_t index = 0; index < call.values.size(); index++) {
      if (!call.values[index].isTensorList()) continue;
      std::string_view name = call.schema.arguments()[index].name();
      std::vector<Tensor> list = call.values[index].toTensorVector();
      if ((name == "max_exp_avg_sqs" && !call.flag("amsgrad")) ||
          (name == "momentum_buffer_list" && call.real("momentum") == 0))
        continue;
      require(std::ranges::equal(list, parameters, [&](const Tensor& it, const Tensor& parameter) {
        return it.is_floating_point() &&
               (name == "state_steps" ? it.numel() == 1 : it.sizes() == parameter.sizes());
      }));
    }
    in_steps(parameters.size(), [&](size_t index) {
      Step step(call, index);
      rule(call, step);
      step.store();
    });
    return {};
  };
}

/// `1 - beta ^ count`. The host works it out if it knows the count.
Value bias_correction(double beta, In count) {
  if (count.known()) return Value(1 - std::pow(beta, *count.known())).to(count.type());
  return -expm1(count * std::log(beta));
}

Value decayed_gradient(const Call& call, const Step& step) {
  if (call.real("weight_decay") == 0) return step.gradient;
  return step.gradient + step.parameter * step.number("weight_decay");
}

template <bool kDecoupled>
void adam(const Call& call, Step& step) {
  double beta1 = call.real("beta1"), beta2 = call.real("beta2");
  Value gradient = kDecoupled ? step.gradient : decayed_gradient(call, step);
  Value mean = step.state("exp_avgs");
  mean = mean + (gradient - mean) * (1 - beta1);
  Value square = step.state("exp_avg_sqs") * beta2 + gradient * gradient * (1 - beta2);
  step.set("exp_avgs", mean);
  step.set("exp_avg_sqs", square);
  if (call.flag("amsgrad")) {
    square = max(square, step.state("max_exp_avg_sqs"));
    step.set("max_exp_avg_sqs", square);
  }
  Value count = step.count(), parameter = step.parameter;
  if (kDecoupled) parameter = parameter - parameter * (step.rate * step.number("weight_decay"));
  Value spread = sqrt(square / bias_correction(beta2, count)) + step.number("eps");
  step.set("self", parameter - step.rate * mean / (spread * bias_correction(beta1, count)));
}

void descent(const Call& call, Step& step) {
  Value direction = decayed_gradient(call, step);
  if (double momentum = call.real("momentum"); momentum != 0) {
    Value velocity = call.flag("is_first_step") ? direction
                                                : step.state("momentum_buffer_list") * momentum +
                                                      direction * (1 - call.real("dampening"));
    step.set("momentum_buffer_list", velocity);
    direction = call.flag("nesterov") ? direction + velocity * momentum : velocity;
  }
  step.set("self", step.parameter - step.rate * direction);
}

void adagrad(const Call& call, Step& step) {
  Value gradient = decayed_gradient(call, step),
        sum = step.state("state_sums") + gradient * gradient;
  Value rate = step.rate / (1 + (step.count() - 1) * step.number("lr_decay"));
  step.set("state_sums", sum);
  step.set("self", step.parameter - rate * gradient / (sqrt(sum) + step.number("eps")));
}

/// The optimizers count their steps with this, in a scalar for each parameter. Several share a
/// launch.
Results add_to_each(const Call& call) {
  constexpr size_t kTogether = 4;
  std::vector<Tensor> tensors = call["self"].toTensorVector();
  at::Scalar addend = call["scalar"].toScalar();
  in_steps((tensors.size() + kTogether - 1) / kTogether, [&](size_t group) {
    std::vector<std::pair<Tensor, Value>> stores;
    for (size_t index = group * kTogether; index < tensors.size() && stores.size() < kTogether;
         index++)
      stores.emplace_back(tensors[index], read(tensors[index]) + addend.toDouble());
    assign(stores);
  });
  return {};
}

/// A tensor's mean is finite only if each of its elements is.
Results unscale(const Call& call) {
  std::vector<Tensor> gradients = call["self"].toTensorVector();
  Tensor found = call.floats("found_inf"), scale = call.floats("inv_scale");
  require(found.numel() == 1 && scale.numel() == 1 &&
          std::ranges::all_of(gradients, &Tensor::is_floating_point));
  std::erase_if(gradients, [](const Tensor& it) { return it.numel() == 0; });
  Tensor means = call.empty({std::ssize(gradients)}, at::kFloat),
         total = call.empty({1}, at::kFloat);
  for (size_t index = 0; index < gradients.size(); index++)
    reduce(POLYDEV_REDUCTION_MEAN, gradients[index],
           means[index].view(at::DimVector(gradients[index].dim(), 1)));
  reduce(POLYDEV_REDUCTION_SUM, assign(means, read(means) * 0), total);
  assign(found, where(is_nan(read(total[0])), 1, read(found)));
  in_steps(gradients.size(), [&](size_t index) {
    assign(gradients[index], read(gradients[index]) * read(scale.view(IntArrayRef())));
  });
  return {};
}

Results update_scale(const Call& call) {
  Tensor self = call.floats("self"), tracker = call.tensor("growth_tracker"),
         found = call.floats("found_inf");
  require(self.numel() == 1 && tracker.numel() == 1 && found.numel() == 1);
  tracker = tracker.view(self.sizes());
  Value scale = read(self), failed = read(found.view(self.sizes())) != 0,
        successes = read(tracker) + 1;
  Value is_due = successes == call.integer("growth_interval"),
        grown = scale * call.real("scale_growth_factor");
  Value kept = where(is_due & (abs(grown) < INFINITY), grown, scale);
  assign({{self, where(failed, scale * call.real("scale_backoff_factor"), kept)},
          {tracker, where(failed | is_due, 0, successes)}});
  return {self};
}

const Register kOptimizers[] = {
    {{"_fused_adam_", "_fused_adam_.tensor_lr"}, optimizer(adam<false>)},
    {{"_fused_adamw_", "_fused_adamw_.tensor_lr"}, optimizer(adam<true>)},
    {{"_fused_sgd_", "_fused_sgd_.tensor_lr"}, optimizer(descent)},
    {{"_fused_adagrad_", "_fused_adagrad_.tensor_lr"}, optimizer(adagrad)},
    {{"_foreach_add_.Scalar"}, add_to_each, Register::Unclaimed()},
    {{"_amp_foreach_non_finite_check_and_unscale_"}, unscale},
    {{"_amp_update_scale_"}, update_scale},
};

/// Any list but one of counters takes PyTorch's way, which is an `add_` for each tensor.
void enter_add_to_each(at::TensorList tensors, const at::Scalar& addend) {
  static const c10::OperatorHandle op =
      c10::Dispatcher::singleton().findSchemaOrThrow("aten::_foreach_add_", "Scalar");
  std::set<const void*> distinct;
  bool are_counters = !addend.isComplex() && std::ranges::all_of(tensors, [&](const Tensor& it) {
    return it.dim() == 0 && it.scalar_type() == at::kFloat && it.device() == tensors[0].device() &&
           !it.is_inference() && distinct.insert(it.const_data_ptr()).second;
  });
  if (!are_counters) return at::native::foreach_tensor_add_scalar_kernel_slow_(tensors, addend);
  Stack stack{tensors, addend};
  route(op, &stack);
  for (const Tensor& tensor : tensors) tensor.unsafeGetTensorImpl()->bump_version();
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_foreach_add_.Scalar", enter_add_to_each);
}

}  // namespace torch_polydev
