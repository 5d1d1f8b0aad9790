// Matrix products. The first source holds the weights.

#include "node.h"

namespace ggml_polydev {
namespace {

/// Neighbouring matrices of `x` share one of `weights`, which are [..., K, N].
void multiply(Node& node, const View& x, const View& weights) {
  require(weights.size(0) > 0 && weights.size(1) > 0);
  auto grouped = [&](const View& it) {
    return it.split(1, it.size(1) / weights.size(1)).split(0, it.size(0) / weights.size(0));
  };
  node.run(POLYDEV_OPERATOR_MATMUL, polydev_matmul{.alpha = 1}, {grouped(x), grouped(weights)},
           {grouped(node.out)});
}

/// A token has a row for each of its experts, or fewer, which are then used in turn.
void multiply_by_experts(Node& node) {
  View experts = indexable(node.in(0)).squeeze(0).transpose(), x = node.in(1);
  auto in_turns = [&](const View& it) { return it.split(-2, x.size(-2)); };
  node.run(POLYDEV_OPERATOR_MATMUL, polydev_matmul{.alpha = 1},
           {in_turns(x), experts, {}, in_turns(node.in(2).squeeze(0).unsqueeze(-1))},
           {in_turns(node.out)});
}

const Register kOps[] = {
    {{GGML_OP_MUL_MAT}, [](Node& it) { multiply(it, it.in(1), it.in(0).transpose()); }},
    {{GGML_OP_OUT_PROD}, [](Node& it) { multiply(it, it.in(1).transpose(), it.in(0)); }},
    {{GGML_OP_MUL_MAT_ID}, multiply_by_experts},
};

}  // namespace
}  // namespace ggml_polydev
