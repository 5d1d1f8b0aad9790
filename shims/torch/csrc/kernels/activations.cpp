// Activation functions and their gradients.

#include "elementwise.h"

namespace torch_polydev {
namespace {

using enum Takes;

Value shrunk_gradient(In gradient, In x, In lambda) { return where(abs(x) <= lambda, 0, gradient); }

const Elementwise kActivations[] = {
    {{"relu", "relu_"}, Numbers, POLYDEV_OPCODE_RELU},
    {{"threshold.out"},
     Numbers,
     [](In x, In limit, In value) { return where(x <= limit, value, x); }},
    {{"hardtanh", "hardtanh_", "hardtanh.out"}, Numbers, clamp},
    {{"leaky_relu.out", "_prelu_kernel"},
     Floats,
     [](In x, In slope) { return where(x > 0, x, x * slope); }},
    {{"elu.out"},
     Floats,
     [](In x, In alpha, In scale, In input_scale) {
       return where(x > 0, x, alpha * expm1(x * input_scale)) * scale;
     }},
    {{"sigmoid.out"}, AsFloats, POLYDEV_OPCODE_SIGMOID},
    {{"logit", "logit_", "logit.out"},
     AsFloats,
     [](In x, In eps) {
       bool clamps = eps.given() && *eps.known() >= 0;
       Value p = clamps ? where(x < eps, eps, min(x, 1 - eps)) : x;
       return log(p / (1 - p));
     }},
    {{"silu.out"}, Floats, POLYDEV_OPCODE_SILU},
    {{"mish.out"}, Floats, [](In x) { return x * tanh(softplus(x)); }},
    {{"softplus.out"},
     Floats,
     [](In x, In beta, In limit) { return where(x * beta > limit, x, softplus(x * beta) / beta); }},
    {{"hardsigmoid.out"}, Floats, [](In x) { return clamp(x + 3, 0, 6) / 6; }},
    {{"hardswish", "hardswish_", "hardswish.out"},
     Floats,
     [](In x) { return x * clamp(x + 3, 0, 6) / 6; }},
    {{"hardshrink.out"}, Floats, [](In x, In lambda) { return where(abs(x) <= lambda, 0, x); }},
    {{"softshrink.out"}, Floats, [](In x, In lambda) { return x - clamp(x, -lambda, lambda); }},
};

const Elementwise kGradients[] = {
    {{"threshold_backward.grad_input"},
     Numbers,
     [](In gradient, In x, In limit) { return where(x <= limit, 0, gradient); }},
    {{"hardtanh_backward", "hardtanh_backward.grad_input"},
     Floats,
     [](In gradient, In x, In least, In most) {
       return where((x <= least) | (x >= most), 0, gradient);
     }},
    {{"leaky_relu_backward.grad_input"},
     Floats,
     [](In gradient, In x, In slope) { return where(x > 0, gradient, gradient * slope); }},
    {{"elu_backward.grad_input"},
     Floats,
     [](In gradient, In alpha, In scale, In input_scale, In is_result, In x) {
       Value below =
           is_result.known() == 1 ? x + alpha * scale : alpha * scale * exp(x * input_scale);
       return gradient * where(x <= 0, below * input_scale, scale);
     }},
    {{"sigmoid_backward.grad_input"},
     Floats,
     [](In gradient, In y) { return gradient * (1 - y) * y; }},
    {{"tanh_backward.grad_input"},
     Floats,
     [](In gradient, In y) { return gradient * (1 - y * y); }},
    {{"logit_backward.grad_input"},
     Floats,
     [](In gradient, In x, In eps) {
       bool clamps = eps.given() && *eps.known() >= 0;
       Value margin = clamps ? eps : 0;
       return where((x < margin) | (x > 1 - margin), clamps ? 0 : NAN, gradient / (x * (1 - x)));
     }},
    {{"silu_backward", "silu_backward.grad_input"},
     Floats,
     [](In gradient, In x) { return gradient * apply(POLYDEV_OPCODE_SILU_SLOPE, x); }},
    {{"mish_backward"},
     Floats,
     [](In gradient, In x) {
       Value gate = tanh(softplus(x));
       return gradient * (gate + x * sigmoid(x) * (1 - gate * gate));
     }},
    {{"softplus_backward.grad_input"},
     Floats,
     [](In gradient, In x, In beta, In limit) {
       return where(x * beta > limit, gradient, gradient * sigmoid(x * beta));
     }},
    {{"hardsigmoid_backward.grad_input"},
     Floats,
     [](In gradient, In x) { return where(abs(x) < 3, gradient / 6, 0); }},
    {{"hardswish_backward"},
     Floats,
     [](In gradient, In x) {
       return where(x <= -3, 0, where(x < 3, gradient * (x / 3 + 0.5), gradient));
     }},
    {{"hardshrink_backward.grad_input", "softshrink_backward.grad_input"}, Floats, shrunk_gradient},
    {{"native_dropout_backward"},
     Floats,
     [](In gradient, In kept, In scale) { return gradient * kept * scale; }},
};

bool by_tanh(const Call& call) {
  std::string_view approximation = call["approximate"].toStringView();
  require(approximation == "none" || approximation == "tanh");
  return approximation == "tanh";
}

template <polydev_opcode kSlope>
Value sloped(In gradient, In x) {
  return gradient * apply(kSlope, x);
}

Register gelu({"gelu.out"}, [](const Call& call) {
  return elementwise(call, Floats, by_tanh(call) ? POLYDEV_OPCODE_GELU_TANH : POLYDEV_OPCODE_GELU);
});

Register gelu_gradient({"gelu_backward.grad_input"}, [](const Call& call) {
  return elementwise(
      call, Floats,
      by_tanh(call) ? sloped<POLYDEV_OPCODE_GELU_TANH_SLOPE> : sloped<POLYDEV_OPCODE_GELU_SLOPE>);
});

/// The CPU's gradient reads `buffer`, so it is kept in case that falls back.
Register log_sigmoid({"log_sigmoid_forward", "log_sigmoid_forward.output"},
                     [](const Call& call) -> Results {
                       Tensor self = call.floats("self"), out = at::empty_like(self);
                       Tensor buffer = call.empty(self.sizes(), self.scalar_type());
                       Value x = read(self);
                       assign({{out, -softplus(-x)}, {buffer, exp(-abs(x))}});
                       return {out, buffer};
                     });

Elementwise log_sigmoid_gradient({"log_sigmoid_backward", "log_sigmoid_backward.grad_input"},
                                 Floats, [](In gradient, In x) { return gradient * sigmoid(-x); });

}  // namespace
}  // namespace torch_polydev
