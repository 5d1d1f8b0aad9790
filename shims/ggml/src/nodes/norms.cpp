// Norms.

#include "node.h"

namespace ggml_polydev {
namespace {

void norm(Node& node) {
  polydev_norm how{.axes = 1, .rms = node.tensor.op == GGML_OP_RMS_NORM, .epsilon = node.real(0)};
  node.run(POLYDEV_OPERATOR_NORM, how, {node.in(0)}, {node.out});
}

/// Where the groups do not divide the channels, the last has fewer.
void group_norm(Node& node) {
  require(node.size(0) > 0);
  size_t channels = node.out.size(1), group = (channels + node.size(0) - 1) / node.size(0);
  auto normalise = [&](size_t first, size_t count, size_t each) {
    auto part = [&](const View& it) { return it.narrow(1, first, count).split(1, each); };
    node.run(POLYDEV_OPERATOR_NORM, polydev_norm{.axes = 0b111, .epsilon = node.real(1)},
             {part(node.in(0))}, {part(node.out)});
  };
  size_t rest = channels % group;
  normalise(0, channels - rest, group);
  if (rest > 0) normalise(channels - rest, rest, rest);
}

void l2_norm(Node& node) {
  View x = node.in(0);
  View length = node.reduce(POLYDEV_REDUCTION_LENGTH, x, node.temporary(x.resized(-1, 1)));
  node.assign(node.out, x / max(length, node.real(0)));
}

const Register kOps[] = {
    {{GGML_OP_NORM, GGML_OP_RMS_NORM}, norm},
    {{GGML_OP_GROUP_NORM}, group_norm},
    {{GGML_OP_L2_NORM}, l2_norm},
};

}  // namespace
}  // namespace ggml_polydev
