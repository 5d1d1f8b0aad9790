// Rotary position embedding. Its source is [batch, tokens, heads, depth].

#include <cmath>

#include "node.h"

namespace ggml_polydev {
namespace {

enum Parameter {
  kDimensions = 1,
  kMode,
  kTrainedLength = 4,
  kBase,
  kFrequencyScale,
  kExtrapolation,
  kMagnitude,
  kFastTurns,
  kSlowTurns,
  kSections,
  kOffset = 15,
};

polydev_rotary attributes_of(const Node& node) {
  float ramp[2] = {};
  double scale = node.real(kFrequencyScale), extrapolation = node.real(kExtrapolation);
  if (extrapolation != 0) {
    ggml_rope_yarn_corr_dims(node.integer(kDimensions), node.integer(kTrainedLength),
                             node.real(kBase), node.real(kFastTurns), node.real(kSlowTurns),
                             ggml_rope_get_truncate(&node.tensor), ramp);
  }
  return {.base = node.real(kBase),
          .dimensions = node.size(kDimensions),
          .neox = node.integer(kMode) != GGML_ROPE_TYPE_NORMAL,
          .inverse = node.tensor.op == GGML_OP_ROPE_BACK,
          .frequency_scale = scale,
          .magnitude = node.real(kMagnitude) * (extrapolation != 0 ? 1 - 0.1 * std::log(scale) : 1),
          .extrapolation = extrapolation,
          .ramp_start = ramp[0],
          .ramp_end = ramp[1]};
}

/// A token of an image or a film has four positions, and each section of the pairs follows one.
/// This gives the position for the pair at `position(-1)`, and how often its frequency has fallen.
std::pair<Value, Value> sectioned(const Node& node) {
  View all = node.in(1).reshape({4, node.out.size(1), 1, 1});
  auto size = [&](int section) { return node.integer(kSections + section); };
  int start = size(0) + size(1) + size(2);
  Value place = position(-1) % (start + size(3)), chosen = all.narrow(0, 3, 1),
        within = place - start;
  for (int section = 2; section >= 0; start -= size(section--)) {
    Value is_in =
        node.integer(kMode) == GGML_ROPE_TYPE_IMROPE
            ? apply(POLYDEV_OPCODE_AND, equal(place % 3, section), place < 3 * size(section))
            : place < start;
    chosen = where(is_in, all.narrow(0, section, 1), chosen);
    within = where(is_in, place - (start - size(section)), within);
  }
  return {chosen, node.integer(kMode) == GGML_ROPE_TYPE_VISION ? within : position(-1)};
}

/// Each pair is turned as a row of its own, whose position is its whole angle.
void turn_in_sections(Node& node, const polydev_rotary& how, const View& x, const View& y) {
  size_t pairs = how.dimensions / (node.integer(kMode) == GGML_ROPE_TYPE_VISION ? 1 : 2);
  auto [place, falls] = sectioned(node);
  Value ramp =
      (real(position(-1)) - how.ramp_start) / std::max(how.ramp_end - how.ramp_start, 0.001);
  Value undone = (1 - clamp(ramp, 0, 1)) * how.extrapolation;
  Value angle = place * exp(real(falls) * (-2 * std::log(how.base) / how.dimensions)) *
                (how.frequency_scale * (1 - undone) + undone);
  if (node.in(2)) angle = angle / node.in(2).narrow(-1, 0, pairs);
  View angles = node.assign(node.temporary({1, x.size(1), 1, pairs}), angle);

  auto paired = [&](const View& it) {
    return it.narrow(-1, 0, 2 * pairs).split(-1, pairs).transpose();
  };
  auto rest = [&](const View& it) { return it.narrow(-1, 2 * pairs, it.size(-1) - 2 * pairs); };
  polydev_rotary plain{.base = 1,
                       .dimensions = 2,
                       .inverse = how.inverse,
                       .frequency_scale = 1,
                       .magnitude = how.magnitude};
  node.run(POLYDEV_OPERATOR_ROTARY, plain, {paired(x), angles.unsqueeze(-1)}, {paired(y)});
  node.assign(rest(y), rest(x));
}

void rotary(Node& node) {
  // llama.cpp asks about a node that turns nothing, to learn where to put the frequency factors.
  size_t skipped = node.size(kDimensions) == 0 ? node.out.size(-1) : node.size(kOffset);
  size_t turned = node.out.size(-1) - skipped;
  if (skipped > 0) node.assign(node.out.narrow(-1, 0, skipped), node.in(0).narrow(-1, 0, skipped));
  if (turned == 0) return;
  View x = node.in(0).narrow(-1, skipped, turned), y = node.out.narrow(-1, skipped, turned);
  polydev_rotary how = attributes_of(node);
  if (node.integer(kMode) & GGML_ROPE_TYPE_MROPE) return turn_in_sections(node, how, x, y);

  size_t pairs = how.dimensions / 2;
  View factors = node.in(2) ? node.in(2).narrow(-1, 0, pairs).reshape({pairs}) : View();
  node.run(POLYDEV_OPERATOR_ROTARY, how, {x, node.in(1).transpose(1, 3), factors}, {y});
}

const Register kOps({GGML_OP_ROPE, GGML_OP_ROPE_BACK}, rotary);

}  // namespace
}  // namespace ggml_polydev
