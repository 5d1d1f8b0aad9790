// `scaled_dot_product_attention`, forwards and backwards.

#include <ATen/ExpandUtils.h>
#include <ATen/SDPBackend.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/native/transformers/attention.h>

#include "../generator.h"
#include "../route.h"
#include "../values.h"
#include "value.h"

namespace torch_polydev {
namespace {

constexpr const char* kForward = "_scaled_dot_product_fused_attention_overrideable";
constexpr const char* kBackward = "_scaled_dot_product_fused_attention_overrideable_backward";

/// What the two passes have in common. The first draws the dropout's key, and saves it as its seed.
struct Attention {
  explicit Attention(const Call& call)
      : query(call["query"].toTensor()),
        key(call["key"].toTensor()),
        value(call["value"].toTensor()),
        mask(call.optional("attn_bias")) {
    require(query.dim() >= 3 && key.dim() == query.dim() && value.dim() == query.dim());
    attributes = {
        .scale = call["scale"].toOptional<double>().value_or(1 / std::sqrt(query.size(-1))),
        .causal = call.flag("is_causal"),
        .dropout = call.real("dropout_p")};
    if (attributes.dropout == 0) return;
    attributes.seed = call["philox_seed"].isNone() ? draw_key({}, call.device.index())
                                                   : call["philox_seed"].toTensor().item<int64_t>();
  }

  Results results(const Tensor& out, const Tensor& log_sum) const {
    Tensor seed = at::scalar_tensor(static_cast<int64_t>(attributes.seed), at::kLong);
    return {out,
            log_sum,
            Tensor(),
            Tensor(),
            query.size(-2),
            key.size(-2),
            seed,
            at::zeros_like(seed),
            Tensor()};
  }

  Tensor query, key, value, mask;
  polydev_attention attributes;
};

/// With its axes in the order that the query has them, as on the CPU.
Tensor empty_like_query(const Tensor& query, int64_t width) {
  at::DimVector shape(query.sizes());
  shape.back() = width;
  return at::empty_strided(shape, at::infer_dense_strides(shape, query.strides()), query.options());
}

Results forward(const Call& call) {
  Attention it(call);
  Tensor out = empty_like_query(it.query, it.value.size(-1));
  Tensor log_sum =
      call.empty(out.sizes().slice(0, out.dim() - 1), computing_type(out.scalar_type()));
  run(POLYDEV_OPERATOR_ATTENTION, it.attributes, {it.query, it.key, it.value, it.mask},
      {out, log_sum.unsqueeze(-1)});
  return it.results(out, log_sum);
}

Results backward(const Call& call) {
  Attention it(call);
  c10::List<bool> wanted = call["grad_input_mask"].toBoolList();
  require(!wanted[3]);
  std::array gradients{it.query, it.key, it.value};
  for (size_t index = 0; index < 3; index++)
    gradients[index] = wanted[index] ? at::empty_like(gradients[index]) : Tensor();
  run(POLYDEV_OPERATOR_ATTENTION_GRADIENT, it.attributes,
      {it.query, it.key, it.value, it.mask, Tensor(), call.tensor("out"),
       call.tensor("logsumexp").unsqueeze(-1), call.tensor("grad_out")},
      gradients);
  return {gradients[0], gradients[1], gradients[2], Tensor()};
}

/// Attention from plain ops, with its whole matrix of weights. It serves where the operator is not
/// to run, and for a gradient that is itself differentiated.
struct InParts : Attention {
  explicit InParts(const Call& call) : Attention(call), type(computing_type(query.scalar_type())) {
    queries = query.to(type);
    keys = for_each_head(key);
    values = for_each_head(value);
    scores = at::matmul(queries, keys.mT()) * attributes.scale;
    if (mask.defined()) scores = scores + mask;
    if (attributes.causal)
      scores = scores.masked_fill(
          at::ones(scores.sizes().slice(scores.dim() - 2), scores.options().dtype(at::kBool))
              .triu(1),
          -INFINITY);
    weights = at::_safe_softmax(scores, -1);
    if (attributes.dropout == 0) return;
    factors = at::ones(scores.sizes(), at::device(kPolydev).dtype(at::kFloat));
    Tensor dropped = at::empty_like(factors);
    // The mask is the operator's own, wherever that has to run.
    PastDeclining even_on_the_host;
    run(POLYDEV_OPERATOR_DROPOUT, polydev_dropout{attributes.dropout, attributes.seed}, {factors},
        {dropped});
    factors = dropped.to(scores.device());
  }

  Tensor for_each_head(const Tensor& shared) const {
    return shared.to(type).repeat_interleave(query.size(-3) / shared.size(-3), -3);
  }
  Tensor for_each_group(const Tensor& gradient) const {
    return gradient.unflatten(-3, {key.size(-3), -1}).sum(-3).to(key.scalar_type());
  }
  Tensor after_dropout(const Tensor& matrix) const {
    return factors.defined() ? matrix * factors : matrix;
  }

  at::ScalarType type;
  Tensor queries, keys, values, scores, weights, factors;
};

Results forward_in_parts(const Call& call) {
  InParts it(call);
  Tensor out = at::matmul(it.after_dropout(it.weights), it.values);
  return it.results(out.to(it.query.scalar_type()), it.scores.logsumexp(-1));
}

Results backward_in_parts(const Call& call) {
  InParts it(call);
  Tensor gradient = call["grad_out"].toTensor().to(it.type);
  Tensor of_weights = it.after_dropout(at::matmul(gradient, it.values.mT()));
  Tensor of_scores = it.weights * (of_weights - (of_weights * it.weights).sum(-1, true));
  Tensor of_product = of_scores * it.attributes.scale;
  bool of_mask = it.mask.defined() && call["grad_input_mask"].toBoolList()[3];
  return {at::matmul(of_product, it.keys).to(it.query.scalar_type()),
          it.for_each_group(at::matmul(of_product.mT(), it.queries)),
          it.for_each_group(at::matmul(it.after_dropout(it.weights).mT(), gradient)),
          of_mask ? of_scores.sum_to_size(it.mask.sizes()).to(it.mask.scalar_type()) : Tensor()};
}

Register forwards({kForward}, forward), backwards({kBackward}, backward);

void differentiable_backward(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                             Stack* stack) {
  if (!at::GradMode::is_enabled())
    return op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
  std::span<const IValue> arguments = last(*stack, op.schema().arguments().size());
  Results results =
      backward_in_parts(Call(op.schema(), arguments, arguments[0].toTensor().device()));
  torch::jit::drop(*stack, arguments.size());
  stack->insert(stack->end(), results.begin(), results.end());
}

bool suits_operator(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                    bool grouped) {
  int64_t rank = query.dim();
  for (const Tensor& tensor : {query, key, value, mask}) {
    // The operator has no rule for a batch of vmap, a traced tensor or a forward derivative.
    if (tensor.defined() &&
        (at::isTensorSubclassLike(tensor) || tensor._fw_grad(0).defined() || tensor.numel() == 0))
      return false;
  }
  if (rank < 3 || rank > POLYDEV_MAX_RANK || key.dim() != rank || value.dim() != rank) return false;
  at::DimVector scores(query.sizes());
  scores.back() = key.size(-2);
  return query.is_floating_point() && query.size(-1) == key.size(-1) &&
         query.sizes().slice(0, rank - 3) == key.sizes().slice(0, rank - 3) &&
         key.sizes().slice(0, rank - 1) == value.sizes().slice(0, rank - 1) &&
         (grouped ? query.size(-3) % key.size(-3) == 0 : query.size(-3) == key.size(-3)) &&
         (!mask.defined() || (at::is_expandable_to(mask.sizes(), scores) &&
                              !(mask.requires_grad() && at::GradMode::is_enabled())));
}

/// Where the operator would not run, the CPU's fused kernel is the fastest way. What the operator
/// lacks goes the unfused way, which is made of ops that run on the device.
int64_t choose_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                         const std::optional<Tensor>& mask, double dropout, bool causal,
                         std::optional<double> scale, bool grouped) {
  if (!runs_on_device(std::string("aten::") + kForward, query.device()))
    return at::native::_fused_sdp_choice_cpp(query, key, value, mask, dropout, causal, scale,
                                             grouped);
  const at::Context& user = at::globalContext();
  bool allowed = user.userEnabledOverrideableSDP() || !user.userEnabledMathSDP();
  bool has_mask = mask && mask->defined();
  bool fuses = allowed && (dropout == 0 || uses_device_generator) && !(causal && has_mask) &&
               suits_operator(query, key, value, mask.value_or(Tensor()), grouped);
  return static_cast<int64_t>(fuses ? at::SDPBackend::overrideable : at::SDPBackend::math);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  add_rule(kForward, forward_in_parts);
  add_rule(kBackward, backward_in_parts);
  library.impl(kBackward, torch::CppFunction::makeFromBoxedFunction<&differentiable_backward>());
}

}  // namespace torch_polydev

namespace at::native {
REGISTER_PRIVATEUSE1_DISPATCH(_fused_sdp_choice_stub, &torch_polydev::choose_attention)
}  // namespace at::native
