// Gradients, the loss and the optimizers. A gradient's first source is that of the result.

#include "node.h"

namespace ggml_polydev {
namespace {

void sigmoid_back(Node& node) {
  Value y = sigmoid(node.in(1));
  node.assign(node.out, node.in(0) * y * (1 - y));
}

void silu_back(Node& node) {
  node.assign(node.out, node.in(0) * apply(POLYDEV_OPCODE_SILU_SLOPE, node.in(1)));
}

void rms_norm_back(Node& node) {
  View x = node.in(1), scale = node.temporary(x.resized(-1, 1));
  polydev_norm how{.axes = 1, .rms = true, .epsilon = node.real(0)};
  node.run(POLYDEV_OPERATOR_NORM, how, {x}, {node.temporary(x.shape), {}, scale});
  node.run(POLYDEV_OPERATOR_NORM_GRADIENT, how, {node.in(0), x, scale}, {node.out});
}

void softmax_back(Node& node) {
  node.run(POLYDEV_OPERATOR_SOFTMAX_GRADIENT, polydev_softmax{-1}, {node.in(0), node.in(1)},
           {node.out});
  node.assign(node.out, node.out * node.real(0));
}

double rows_in(const View& x) { return static_cast<double>(x.count()) / x.size(-1); }

void loss(Node& node) {
  View terms = node.temporary(node.in(0).shape);
  node.run(POLYDEV_OPERATOR_SOFTMAX, polydev_softmax{.axis = -1, .log = true}, {node.in(0)},
           {terms});
  node.reduce(POLYDEV_REDUCTION_SUM, node.assign(terms, terms * node.in(1) / -rows_in(terms)),
              node.out);
}

void loss_back(Node& node) {
  node.run(POLYDEV_OPERATOR_SOFTMAX, polydev_softmax{-1}, {node.in(1)}, {node.out});
  node.assign(node.out, (node.out - node.in(2)) * node.in(0) / rows_in(node.out));
}

/// An optimizer's settings are the elements of one source.
Value setting(const View& all, size_t index) {
  return all.reshape({all.count()}).narrow(0, index, 1);
}

void adamw(Node& node) {
  View all = node.in(4), first = node.in(2), second = node.in(3);
  Value gradient = node.in(1), rate = setting(all, 0), beta = setting(all, 1);
  node.assign(first, first * beta + gradient * (1 - beta));
  beta = setting(all, 2);
  node.assign(second, second * beta + gradient * gradient * (1 - beta));
  Value spread = apply(POLYDEV_OPCODE_SQRT, second * setting(all, 6)) + setting(all, 3);
  node.assign(node.out,
              node.out * (1 - rate * setting(all, 4)) - rate * first * setting(all, 5) / spread);
}

void sgd(Node& node) {
  Value rate = setting(node.in(2), 0);
  node.assign(node.out, node.out * (1 - rate * setting(node.in(2), 1)) - rate * node.in(1));
}

const Register kOps[] = {
    {{GGML_OP_SIGMOID_BACK}, sigmoid_back},   {{GGML_OP_SILU_BACK}, silu_back},
    {{GGML_OP_RMS_NORM_BACK}, rms_norm_back}, {{GGML_OP_SOFT_MAX_BACK}, softmax_back},
    {{GGML_OP_CROSS_ENTROPY_LOSS}, loss},     {{GGML_OP_CROSS_ENTROPY_LOSS_BACK}, loss_back},
    {{GGML_OP_OPT_STEP_ADAMW}, adamw},        {{GGML_OP_OPT_STEP_SGD}, sgd},
};

}  // namespace
}  // namespace ggml_polydev
