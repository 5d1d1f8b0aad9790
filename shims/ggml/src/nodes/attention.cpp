// Attention: fused, and the softmax of the unfused kind.
//
// A sink is one more score for each head, which takes its share of the weight and has no value.

#include <bit>
#include <numbers>

#include "node.h"

namespace ggml_polydev {
namespace {

/// ALiBi's factor of the mask for each head, or nothing if the node has none. The heads beyond a
/// power of two get factors that lie between the earlier ones.
View slopes_for(Node& node, size_t heads) {
  double most_bias = node.real(1), even = std::bit_floor(heads);
  if (most_bias <= 0) return {};
  Value head = real(position(1));
  Value steps = where(head < even, head + 1, head - even + 0.5);
  return node.assign(node.temporary({1, heads, 1, 1}),
                     exp(steps * (-most_bias / even * std::numbers::ln2)));
}

void scale_and_mask(Node& node, const View& scores) {
  if (!node.in(1)) {
    node.assign(scores, node.in(0) * node.real(0));
    return;
  }
  View mask = node.in(1).narrow(-2, 0, scores.size(-2)), slopes = slopes_for(node, scores.size(1));
  Value bias = mask.in_tiles_of(mask);
  if (slopes) bias = bias * slopes.in_tiles_of(mask);
  node.assign(scores.in_tiles_of(mask), node.in(0).in_tiles_of(mask) * node.real(0) + bias);
}

void softmax(Node& node) {
  View sinks = node.in(2);
  size_t keys = node.out.size(-1);
  View all = sinks ? node.temporary(node.out.resized(-1, keys + 1)) : node.out;
  scale_and_mask(node, all.narrow(-1, 0, keys));
  if (sinks) node.assign(all.narrow(-1, keys, 1), sinks.transpose(1, 3));
  node.run(POLYDEV_OPERATOR_SOFTMAX, polydev_softmax{-1}, {all}, {all});
  if (sinks) node.assign(node.out, all.narrow(-1, 0, keys));
}

/// The mask, in a shape that can be broadcast to the scores.
View mask_for(Node& node, const View& q) {
  if (!node.in(3)) return {};
  View mask = node.in(3).narrow(-2, 0, q.size(-2));
  auto fits = [&](int axis) { return mask.size(axis) == 1 || mask.size(axis) == q.size(axis); };
  if (fits(0) && fits(1)) return mask;
  View whole = node.temporary(q.resized(-1, mask.size(-1)), mask.type);
  node.assign(whole.in_tiles_of(mask), mask.in_tiles_of(mask));
  return whole;
}

void attention(Node& node) {
  // Lists of rows would have to be gathered for every token. llama.cpp uses a mask in their place.
  require(!node.in(5));
  View q = node.in(0), sinks = node.in(4), y = node.out.transpose(1, 2);
  View slopes = slopes_for(node, q.size(1)),
       log_sum = sinks ? node.temporary(q.resized(-1, 1)) : View();
  polydev_attention how{
      .scale = node.real(0), .soft_cap = node.real(2), .slopes_scale_mask = bool(slopes)};
  node.run(POLYDEV_OPERATOR_ATTENTION, how, {q, node.in(1), node.in(2), mask_for(node, q), slopes},
           {y, log_sum});
  if (sinks) node.assign(y, y * sigmoid(log_sum - sinks.transpose(1, 3)));
}

const Register kOps[] = {
    {{GGML_OP_SOFT_MAX}, softmax},
    {{GGML_OP_FLASH_ATTN_EXT}, attention},
};

}  // namespace
}  // namespace ggml_polydev
