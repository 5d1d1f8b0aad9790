#include "blocks.h"

namespace ggml_polydev {
namespace {

constexpr size_t kBlock = 32;

/// A block has its scale, perhaps its least value, perhaps its fifth bits, and then the rest.
struct Format {
  explicit Format(ggml_type type)
      : has_least(type == GGML_TYPE_Q4_1 || type == GGML_TYPE_Q5_1),
        bits(type == GGML_TYPE_Q8_0                             ? 8
             : type == GGML_TYPE_Q5_0 || type == GGML_TYPE_Q5_1 ? 5
                                                                : 4) {
    require(has_least || bits > 4 || type == GGML_TYPE_Q4_0);
  }

  bool has_least;
  int bits;
};

/// Stores the first fields of `blocks`, and gives the whole number that stands for each of `x`.
View measure(Node& node, const Format& format, const View& x, const View& blocks) {
  auto extreme = [&](polydev_reduction which) {
    View value = node.temporary(x.resized(-1, 1)),
         place = node.temporary(value.shape, GGML_TYPE_I32);
    node.run(POLYDEV_OPERATOR_REDUCE, polydev_reduce{which}, {x}, {value, place});
    return std::pair<Value, Value>(value, place);
  };
  auto [most, most_at] = extreme(POLYDEV_REDUCTION_MAXIMUM);
  auto [least, least_at] = extreme(POLYDEV_REDUCTION_MINIMUM);
  double top = (1 << format.bits) - 1, middle = 1 << (format.bits - 1);
  // The first of those that are farthest from zero.
  Value balance = most + least;
  Value farthest = where(where(equal(balance, 0), most_at < least_at, balance > 0), most, least);
  View fields = blocks.as(GGML_TYPE_F16), numbers = node.temporary(x.shape, GGML_TYPE_I32);
  if (format.bits == 8) {
    Value size = apply(POLYDEV_OPCODE_ABS, farthest);
    node.assign(fields.narrow(-1, 0, 1), size / 127);
    return node.assign(numbers, apply(POLYDEV_OPCODE_ROUND, x * where(size > 0, 127 / size, 0)));
  }

  Value scale = format.has_least ? (most - least) / top : farthest / -middle;
  Value inverse = where(equal(scale, 0), 0, 1 / scale);
  node.assign(fields.narrow(-1, 0, 1), scale);
  if (!format.has_least) return node.assign(numbers, min(x * inverse + (middle + 0.5), top));
  node.assign(fields.narrow(-1, 1, 1), least);
  return node.assign(numbers, min((x - least) * inverse + 0.5, top));
}

View quantised(Node& node, const View& rows, ggml_type type) {
  Format format(type);
  View result = node.temporary(rows.shape, type),
       blocks = result.split(-1, kBlock).as(GGML_TYPE_I8);
  View numbers = measure(node, format, rows.split(-1, kBlock), blocks);
  size_t bytes = blocks.size(-1), half = kBlock / 2;
  if (format.bits == 8) {
    node.assign(blocks.narrow(-1, bytes - kBlock, kBlock), numbers);
    return result;
  }
  node.assign(blocks.narrow(-1, bytes - half, half),
              numbers.narrow(-1, 0, half) % 16 + numbers.narrow(-1, half, half) % 16 * 16);
  if (format.bits == 5) {
    View octets = numbers.split(-1, 8);
    node.assign(octets, apply(POLYDEV_OPCODE_SHL, octets / 16, position(-1)));
    node.reduce(POLYDEV_REDUCTION_SUM, octets,
                blocks.narrow(-1, bytes - half - 4, 4).unsqueeze(-1));
  }
  return result;
}

}  // namespace

View movable_to(Node& node, const View& x, ggml_type type) {
  if (!ggml_is_quantized(type)) return x;
  return movable(x.type == type ? x : quantised(node, x, type));
}

}  // namespace ggml_polydev
