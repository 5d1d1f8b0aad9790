// Elementwise expressions. Assigning one is a single launch of polydev's map.
#pragma once

#include "view.h"

namespace ggml_polydev {

/// One element of an expression. Floats of every kind are computed in f32.
struct Value {
  struct Step;

  /// A number, which takes the type of whatever it meets.
  Value(double number);
  /// Each such conversion is another input of the map.
  Value(const View& view);
  explicit Value(Step step);

  polydev_element element() const;
  Value to(polydev_element element) const;

  std::shared_ptr<const Step> step;
};

struct Value::Step {
  polydev_instruction instruction;
  std::vector<Value> arguments = {};
  View input = {};
};

using In = const Value&;

/// A map's instructions and operands.
class Map {
 public:
  void store(const View& output, In value);

  std::vector<polydev_instruction> instructions;
  std::vector<View> inputs, outputs;

 private:
  uint32_t place_of(In value);

  std::vector<Value> placed_;
};

/// The element's position along an axis, as an i32.
Value position(int axis);

Value apply(polydev_opcode opcode, In x);
Value apply(polydev_opcode opcode, In a, In b);
Value where(In condition, In yes, In no);

inline Value operator+(In a, In b) { return apply(POLYDEV_OPCODE_ADD, a, b); }
inline Value operator-(In a, In b) { return apply(POLYDEV_OPCODE_SUB, a, b); }
inline Value operator*(In a, In b) { return apply(POLYDEV_OPCODE_MUL, a, b); }
inline Value operator/(In a, In b) { return apply(POLYDEV_OPCODE_DIV, a, b); }
/// It has the sign of `b`.
inline Value operator%(In a, In b) { return apply(POLYDEV_OPCODE_FLOOR_REM, a, b); }
inline Value operator<(In a, In b) { return apply(POLYDEV_OPCODE_LESS, a, b); }
inline Value operator>(In a, In b) { return b < a; }
inline Value equal(In a, In b) { return apply(POLYDEV_OPCODE_EQUAL, a, b); }
inline Value min(In a, In b) { return apply(POLYDEV_OPCODE_MIN, a, b); }
inline Value max(In a, In b) { return apply(POLYDEV_OPCODE_MAX, a, b); }
inline Value clamp(In x, In least, In most) { return max(min(x, most), least); }
inline Value exp(In x) { return apply(POLYDEV_OPCODE_EXP, x.to(POLYDEV_ELEMENT_F32)); }
inline Value sigmoid(In x) { return apply(POLYDEV_OPCODE_SIGMOID, x); }
inline Value real(In x) { return x.to(POLYDEV_ELEMENT_F32); }

}  // namespace ggml_polydev
