// Pooling and resizing.

#include "node.h"

namespace ggml_polydev {
namespace {

polydev_pooling pooling_of(const Node& node) {
  return node.integer(0) == GGML_OP_POOL_MAX ? POLYDEV_POOLING_MAXIMUM : POLYDEV_POOLING_MEAN;
}

void pool_1d(Node& node) {
  polydev_pool how{.pooling = pooling_of(node),
                   .window = {1, node.size(1)},
                   .stride = {1, node.size(2)},
                   .dilation = {1, 1},
                   .padding = {0, node.size(3)}};
  node.run(POLYDEV_OPERATOR_POOL, how, {node.in(0)}, {node.out});
}

polydev_pool attributes_2d(const Node& node) {
  return {.pooling = pooling_of(node),
          .counts_padding = true,
          .window = {node.size(2), node.size(1)},
          .stride = {node.size(4), node.size(3)},
          .dilation = {1, 1},
          .padding = {node.size(6), node.size(5)}};
}

void pool_2d(Node& node) {
  node.run(POLYDEV_OPERATOR_POOL, attributes_2d(node), {node.in(0)}, {node.out});
}

void pool_2d_back(Node& node) {
  polydev_pool how = attributes_2d(node);
  View gradient = node.in(0), places;
  if (how.pooling == POLYDEV_POOLING_MAXIMUM) {
    places = node.temporary(gradient.shape, GGML_TYPE_I32);
    node.run(POLYDEV_OPERATOR_POOL, how, {node.in(1)}, {node.temporary(gradient.shape), places});
  }
  node.run(POLYDEV_OPERATOR_POOL_GRADIENT, how, {gradient, places}, {node.out});
}

void resize(Node& node) {
  int mode = node.integer(0) & ~GGML_SCALE_FLAG_ALIGN_CORNERS;
  bool aligns = mode != node.integer(0), is_linear = mode == GGML_SCALE_MODE_BILINEAR;
  require(is_linear || (mode == GGML_SCALE_MODE_NEAREST && !aligns));
  View x = node.in(0), y = node.out;
  // The outer two axes take the nearest element in either mode.
  if (x.size(0) != y.size(0) || x.size(1) != y.size(1)) {
    View outer = node.temporary({y.size(0), y.size(1), x.size(2), x.size(3)});
    auto turned = [](const View& it) { return it.transpose(0, 2).transpose(1, 3); };
    node.run(POLYDEV_OPERATOR_RESAMPLE, polydev_resample{}, {turned(x)}, {turned(outer)});
    x = outer;
  }
  polydev_resample how{is_linear ? POLYDEV_INTERPOLATION_LINEAR : POLYDEV_INTERPOLATION_NEAREST,
                       aligns};
  node.run(POLYDEV_OPERATOR_RESAMPLE, how, {x}, {y});
}

const Register kOps[] = {
    {{GGML_OP_POOL_1D}, pool_1d},
    {{GGML_OP_POOL_2D}, pool_2d},
    {{GGML_OP_POOL_2D_BACK}, pool_2d_back},
    {{GGML_OP_UPSCALE}, resize},
};

}  // namespace
}  // namespace ggml_polydev
