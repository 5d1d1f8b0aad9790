// Convolutions, and the matrices of windows from which ggml makes others.

#include "padding.h"

namespace ggml_polydev {
namespace {

/// From parameters that list `listed` strides, paddings and then dilations, the innermost first.
polydev_convolution attributes_of(const Node& node, int axes, int listed, size_t groups = 1) {
  polydev_convolution how{.groups = groups};
  for (int axis = 0; axis < axes; axis++) {
    int index = axes - 1 - axis;
    how.stride[axis] = node.size(index);
    how.padding[axis] = node.size(listed + index);
    how.dilation[axis] = node.size(2 * listed + index);
  }
  return how;
}

/// ggml may give one result along an axis that is shorter than the window, as if more zeros
/// followed.
void convolve(Node& node, polydev_convolution how, const View& x, const View& weights,
              const View& y) {
  for (int axis = 0; axis + 2 < std::ssize(x.shape); axis++) {
    size_t span = (weights.size(2 + axis) - 1) * how.dilation[axis] + 1;
    how.end_padding[axis] = span - std::min(span, x.size(2 + axis) + 2 * how.padding[axis]);
  }
  node.run(POLYDEV_OPERATOR_CONVOLUTION, how, {x, weights}, {y});
}

void convolve_2d(Node& node) {
  size_t groups = node.tensor.op == GGML_OP_CONV_2D_DW ? node.out.size(1) : 1;
  convolve(node, attributes_of(node, 2, 2, groups), node.in(1), node.in(0), node.out);
}

/// The channels share the first axis with the batch.
void convolve_3d(Node& node) {
  size_t channels = node.size(9);
  convolve(node, attributes_of(node, 3, 3), node.in(1).split(0, channels),
           node.in(0).split(0, channels), node.out.split(0, node.size(11)));
}

void transposed_1d(Node& node) {
  node.run(POLYDEV_OPERATOR_TRANSPOSED_CONVOLUTION, attributes_of(node, 1, 1),
           {node.in(1).squeeze(0), node.in(0).squeeze(0)}, {node.out.squeeze(0)});
}

void transposed_2d(Node& node) {
  polydev_convolution how{.stride = {node.size(0), node.size(0)}, .dilation = {1, 1}, .groups = 1};
  node.run(POLYDEV_OPERATOR_TRANSPOSED_CONVOLUTION, how, {node.in(1), node.in(0)}, {node.out});
}

/// That of a state-space model has one filter for each channel.
void convolve_states(Node& node) {
  polydev_convolution how{.stride = {1}, .dilation = {1}, .groups = node.out.size(-1)};
  node.run(POLYDEV_OPERATOR_CONVOLUTION, how,
           {node.in(0).squeeze(0), node.in(1).squeeze(0).transpose(0, 1)},
           {node.out.squeeze(0).transpose()});
}

/// Copies each window of `x`, which is [N, C, ...], into a row of the result.
void unfold(Node& node, View x, int listed) {
  int axes = static_cast<int>(x.shape.size()) - 2;
  polydev_convolution how = attributes_of(node, axes, listed);
  Sizes before = {0, 0}, padded = x.shape;
  for (int axis = 0; axis < axes; axis++)
    padded[2 + axis] += 2 * before.emplace_back(how.padding[axis]);
  if (padded != x.shape) x = pad_with_zeros(node, x, before, node.temporary(padded, x.type));

  View windows = x;
  for (int axis = 0; axis < axes; axis++) {
    size_t taps = node.in(0).size(axis - axes), span = (taps - 1) * how.dilation[axis] + 1;
    require(how.stride[axis] > 0 && span <= padded[2 + axis]);
    windows = windows.unsqueeze(1 + axis);
    windows.shape[1 + axis] = (padded[2 + axis] - span) / how.stride[axis] + 1;
    windows.strides[1 + axis] = x.strides[2 + axis] * how.stride[axis];
    windows.shape[3 + 2 * axis] = taps;
    windows.strides[3 + 2 * axis] *= how.dilation[axis];
  }
  node.assign(node.out.reshape(windows.shape), windows);
}

/// Adds windows back up: the source is [steps, channels * taps], and the result [channels, time].
void fold_1d(Node& node) {
  View windows = node.in(0).squeeze(0).squeeze(0);
  size_t channels = node.size(1), steps = windows.size(0), taps = windows.size(1) / channels;
  View by_channel =
      node.assign(node.temporary({channels, steps, taps}), windows.split(1, taps).transpose(0, 1));
  View times = node.assign(node.temporary({steps, taps}, GGML_TYPE_I32),
                           position(0) * node.integer(0) + position(1) - node.integer(2));
  node.run(POLYDEV_OPERATOR_SCATTER,
           polydev_scatter{.axis = -1, .update = POLYDEV_UPDATE_ADD, .ordered = true},
           {node.assign(node.out, 0), times.reshape({steps * taps}),
            by_channel.reshape({channels, steps * taps})},
           {node.out});
}

const Register kOps[] = {
    {{GGML_OP_CONV_2D, GGML_OP_CONV_2D_DW}, convolve_2d},
    {{GGML_OP_CONV_3D}, convolve_3d},
    {{GGML_OP_CONV_TRANSPOSE_1D}, transposed_1d},
    {{GGML_OP_CONV_TRANSPOSE_2D}, transposed_2d},
    {{GGML_OP_SSM_CONV}, convolve_states},
    {{GGML_OP_IM2COL},
     [](Node& it) { unfold(it, it.integer(6) ? it.in(1) : it.in(1).squeeze(0), 2); }},
    {{GGML_OP_IM2COL_3D}, [](Node& it) { unfold(it, it.in(1).split(0, it.size(9)), 3); }},
    {{GGML_OP_COL2IM_1D}, fold_1d},
};

}  // namespace
}  // namespace ggml_polydev
