// Elementwise expressions. However large one is, storing it is one launch of polydev's map.
#pragma once

#include "operators.h"

namespace torch_polydev {

/// The type in which elements of `type` are computed: float32 for the narrow floats.
at::ScalarType computing_type(at::ScalarType type);

/// One element of an expression. Its numbers are run-time values, so a new one compiles nothing.
class Value {
 public:
  struct Node;

  /// An argument that was left out.
  Value();
  /// A number, which takes the type of whatever it meets.
  Value(double number);
  explicit Value(std::shared_ptr<const Node> node);
  Value(const Value&);
  Value& operator=(const Value&);
  ~Value();

  bool given() const { return node != nullptr; }
  at::ScalarType type() const;
  bool is_float() const { return c10::isFloatingType(type()); }
  /// Its number, if that is the same for all elements.
  std::optional<double> known() const;

  /// As if it were stored as `type`, and read again.
  Value to(at::ScalarType type) const;

  std::shared_ptr<const Node> node;
};

using In = const Value&;

/// The elements of `tensor`, which may be a scalar on the CPU.
Value read(const Tensor& tensor);

/// It declines a number that is not whole where `type` is.
Value constant(const at::Scalar& number, at::ScalarType type);

/// `number` as the CPU would store it in a tensor of `type`. It raises the CPU's error on overflow,
/// which the CPU does not check for a narrow float that `is_alone` in its tensor.
Value filler(const at::Scalar& number, at::ScalarType type, bool is_alone = false);

/// The element's position along an axis, which may count from the end.
Value position(int64_t axis, at::ScalarType type = at::kInt);

/// Stores values in tensors of one shape. A tensor may be exactly one that is read. An undefined
/// one is left out.
void assign(c10::ArrayRef<std::pair<Tensor, Value>> stores);

inline const Tensor& assign(const Tensor& out, In value) {
  assign({{out, value}});
  return out;
}

Value apply(polydev_opcode opcode, In x);
Value apply(polydev_opcode opcode, In a, In b);
Value where(In condition, In yes, In no);

inline Value operator-(In x) { return apply(POLYDEV_OPCODE_NEG, x); }
inline Value operator~(In x) { return apply(POLYDEV_OPCODE_NOT, x); }
inline Value operator+(In a, In b) { return apply(POLYDEV_OPCODE_ADD, a, b); }
inline Value operator-(In a, In b) { return apply(POLYDEV_OPCODE_SUB, a, b); }
inline Value operator*(In a, In b) { return apply(POLYDEV_OPCODE_MUL, a, b); }
inline Value operator/(In a, In b) { return apply(POLYDEV_OPCODE_DIV, a, b); }
inline Value operator&(In a, In b) { return apply(POLYDEV_OPCODE_AND, a, b); }
inline Value operator|(In a, In b) { return apply(POLYDEV_OPCODE_OR, a, b); }
inline Value operator==(In a, In b) { return apply(POLYDEV_OPCODE_EQUAL, a, b); }
inline Value operator!=(In a, In b) { return apply(POLYDEV_OPCODE_NOT_EQUAL, a, b); }
inline Value operator<(In a, In b) { return apply(POLYDEV_OPCODE_LESS, a, b); }
inline Value operator<=(In a, In b) { return apply(POLYDEV_OPCODE_LESS_EQUAL, a, b); }
inline Value operator>(In a, In b) { return b < a; }
inline Value operator>=(In a, In b) { return b <= a; }

inline Value min(In a, In b) { return apply(POLYDEV_OPCODE_MIN, a, b); }
inline Value max(In a, In b) { return apply(POLYDEV_OPCODE_MAX, a, b); }
inline Value pow(In a, In b) { return apply(POLYDEV_OPCODE_POW, a, b); }
inline Value abs(In x) { return apply(POLYDEV_OPCODE_ABS, x); }
inline Value sign(In x) { return apply(POLYDEV_OPCODE_SIGN, x); }
inline Value round(In x) { return apply(POLYDEV_OPCODE_ROUND, x); }
inline Value trunc(In x) { return apply(POLYDEV_OPCODE_TRUNC, x); }
inline Value sqrt(In x) { return apply(POLYDEV_OPCODE_SQRT, x); }
inline Value rsqrt(In x) { return apply(POLYDEV_OPCODE_RSQRT, x); }
inline Value exp(In x) { return apply(POLYDEV_OPCODE_EXP, x); }
inline Value expm1(In x) { return apply(POLYDEV_OPCODE_EXPM1, x); }
inline Value log(In x) { return apply(POLYDEV_OPCODE_LOG, x); }
inline Value log1p(In x) { return apply(POLYDEV_OPCODE_LOG1P, x); }
inline Value tanh(In x) { return apply(POLYDEV_OPCODE_TANH, x); }
inline Value sigmoid(In x) { return apply(POLYDEV_OPCODE_SIGMOID, x); }
inline Value softplus(In x) { return apply(POLYDEV_OPCODE_SOFTPLUS, x); }
inline Value is_nan(In x) { return x != x; }  // NOLINT(misc-redundant-expression)

/// A bound that was left out is none.
Value clamp(In x, In least, In most);

}  // namespace torch_polydev
