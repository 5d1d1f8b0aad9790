// Arithmetic, comparisons, logic and the functions of C's library.

#include <numbers>

#include "elementwise.h"

namespace torch_polydev {
namespace {

using enum Takes;
using std::numbers::ln2, std::numbers::pi;

Value is_infinite(In x) { return abs(x) == INFINITY; }

/// Integers are whole already.
template <polydev_opcode kOpcode>
Value rounded(In x) {
  return x.is_float() ? apply(kOpcode, x) : x;
}

/// It is exact at the powers of its base.
Value logarithm(In x, double base) {
  Value estimate = log(x) / std::log(base), whole = round(estimate);
  return where(pow(base, whole) == x, whole, estimate);
}

Value power(In base, In exponent) {
  double known = exponent.known().value_or(NAN);
  if (known == 1) return base;
  if (known == 2) return base * base;
  if (known == 3) return base * base * base;
  require(base.is_float() || !(known < 0));
  if (known == 0.5) return sqrt(base);
  if (known == -0.5) return rsqrt(base);
  return known == -1 ? 1 / base : pow(base, exponent);
}

/// The logarithm of the sum of two powers, whose base has the natural logarithm `unit`.
Value log_of_sum(In a, In b, double unit) {
  return where((a == b) & is_infinite(a), a, max(a, b) + log1p(exp(-abs(a - b) * unit)) / unit);
}

Value times_logarithm(In x, In y, In logarithm) {
  return where(is_nan(y), y, where(x == 0, 0, x * logarithm));
}

Value within(In x, In least, In most) {
  require(least.given() || most.given());
  return clamp(x, least, most);
}

Value truth(In x) { return x.to(at::kBool); }

const Elementwise kSums[] = {
    {{"add.out"}, Anything, [](In a, In b, In alpha) { return a + b * alpha; }},
    {{"sub.out"}, Numbers, [](In a, In b, In alpha) { return a - b * alpha; }},
    {{"rsub.Tensor"}, Numbers, [](In a, In b, In alpha) { return b - a * alpha; }},
    {{"mul.out"}, Anything, POLYDEV_OPCODE_MUL},
    {{"div.out"}, AsFloats, POLYDEV_OPCODE_DIV},
    {{"floor_divide", "floor_divide.out", "floor_divide_.Tensor"},
     Divisions,
     POLYDEV_OPCODE_FLOOR_DIV},
    {{"remainder.Tensor_out", "remainder.Scalar_Tensor"}, Remainders, POLYDEV_OPCODE_FLOOR_REM},
    {{"fmod.Tensor_out"}, Remainders, POLYDEV_OPCODE_REM},
    {{"pow.Tensor_Tensor_out", "pow.Scalar_out"}, Numbers, POLYDEV_OPCODE_POW},
    {{"pow.Tensor_Scalar_out"}, Numbers, power},
    {{"addcmul.out"}, Numbers, [](In x, In a, In b, In value) { return x + value * a * b; }},
    {{"addcdiv.out"}, Floats, [](In x, In a, In b, In value) { return x + value * a / b; }},
    {{"lerp.Scalar_out", "lerp.Tensor_out"},
     Floats,
     [](In a, In b, In weight) {
       return where(abs(weight) < 0.5, a + weight * (b - a), b - (b - a) * (1 - weight));
     }},
    {{"neg.out"}, Numbers, POLYDEV_OPCODE_NEG},
    {{"abs.out"}, Numbers, POLYDEV_OPCODE_ABS},
    {{"sign.out", "sgn.out"}, Anything, POLYDEV_OPCODE_SIGN},
    {{"conj_physical.out"}, Anything, [](In x) { return x; }},
    {{"reciprocal.out"}, AsFloats, [](In x) { return 1 / x; }},
    {{"copysign.out"}, AsFloats, POLYDEV_OPCODE_COPYSIGN},
    {{"ldexp.Tensor", "ldexp.out", "ldexp_"},
     AsFloats,
     [](In x, In exponent) {
       Value half = trunc(exponent / 2);
       return x * pow(2, half) * pow(2, exponent - half);
     }},
};

const Elementwise kRounding[] = {
    {{"floor.out"}, Numbers, rounded<POLYDEV_OPCODE_FLOOR>},
    {{"ceil.out"}, Numbers, rounded<POLYDEV_OPCODE_CEIL>},
    {{"trunc.out"}, Numbers, rounded<POLYDEV_OPCODE_TRUNC>},
    {{"round.out"}, Numbers, rounded<POLYDEV_OPCODE_ROUND>},
    {{"frac.out"}, Floats, [](In x) { return x - trunc(x); }},
    {{"round.decimals_out"},
     Floats,
     [](In x, In decimals) {
       double scale = std::pow(10, std::abs(*decimals.known()));
       return *decimals.known() < 0 ? round(x / scale) * scale : round(x * scale) / scale;
     }},
};

const Elementwise kChoices[] = {
    {{"where.self", "where.self_out"},
     Anything,
     [](In test, In a, In b) { return where(test, a, b); }},
    {{"masked_fill_.Scalar", "masked_fill_.Tensor"},
     Anything,
     [](In x, In mask, In value) { return where(mask, value, x); }},
    {{"maximum.out", "clamp_min.out", "clamp_min.Tensor_out"}, Anything, POLYDEV_OPCODE_MAX},
    {{"minimum.out", "clamp_max.out", "clamp_max.Tensor_out"}, Anything, POLYDEV_OPCODE_MIN},
    {{"clamp.out", "clamp.Tensor_out"}, Numbers, within},
    {{"fmax.out"}, Anything, [](In a, In b) { return where((a > b) | is_nan(b), a, b); }},
    {{"fmin.out"}, Anything, [](In a, In b) { return where((a < b) | is_nan(b), a, b); }},
    {{"heaviside.out"}, Anything, [](In x, In at_zero) { return where(x == 0, at_zero, x > 0); }},
};

const Elementwise kTests[] = {
    {{"eq.Tensor_out", "eq.Scalar_out"}, Tests, POLYDEV_OPCODE_EQUAL},
    {{"ne.Tensor_out", "ne.Scalar_out"}, Tests, POLYDEV_OPCODE_NOT_EQUAL},
    {{"lt.Tensor_out", "lt.Scalar_out"}, Tests, POLYDEV_OPCODE_LESS},
    {{"le.Tensor_out", "le.Scalar_out"}, Tests, POLYDEV_OPCODE_LESS_EQUAL},
    {{"gt.Tensor_out", "gt.Scalar_out"}, Tests, [](In a, In b) { return a > b; }},
    {{"ge.Tensor_out", "ge.Scalar_out"}, Tests, [](In a, In b) { return a >= b; }},
    {{"isnan"}, Tests, is_nan},
    {{"isposinf.out"}, Tests, [](In x) { return x.is_float() ? x == INFINITY : is_nan(x); }},
    {{"isneginf.out"}, Tests, [](In x) { return x.is_float() ? x == -INFINITY : is_nan(x); }},
    {{"signbit.out"},
     Tests,
     [](In x) { return (x.is_float() ? apply(POLYDEV_OPCODE_COPYSIGN, 1, x) : x) < 0; }},
    {{"logical_not.out"}, Tests, [](In x) { return ~truth(x); }},
    {{"logical_and.out"}, Tests, [](In a, In b) { return truth(a) & truth(b); }},
    {{"logical_or.out"}, Tests, [](In a, In b) { return truth(a) | truth(b); }},
    {{"logical_xor.out"}, Tests, [](In a, In b) { return truth(a) != truth(b); }},
};

const Elementwise kBits[] = {
    {{"bitwise_not.out"}, Bits, POLYDEV_OPCODE_NOT},
    {{"bitwise_and.Tensor_out"}, Bits, POLYDEV_OPCODE_AND},
    {{"bitwise_or.Tensor_out"}, Bits, POLYDEV_OPCODE_OR},
    {{"bitwise_xor.Tensor_out"}, Bits, POLYDEV_OPCODE_XOR},
    {{"bitwise_left_shift.Tensor_out", "__lshift__.Tensor", "__lshift__.Scalar",
      "__ilshift__.Tensor", "__ilshift__.Scalar"},
     Bits,
     POLYDEV_OPCODE_SHL},
    {{"bitwise_right_shift.Tensor_out", "__rshift__.Tensor", "__rshift__.Scalar",
      "__irshift__.Tensor", "__irshift__.Scalar"},
     Bits,
     POLYDEV_OPCODE_SHR},
};

const Elementwise kFunctions[] = {
    {{"sqrt.out"}, AsFloats, POLYDEV_OPCODE_SQRT},
    {{"rsqrt.out"}, AsFloats, POLYDEV_OPCODE_RSQRT},
    {{"exp.out"}, AsFloats, POLYDEV_OPCODE_EXP},
    {{"expm1.out"}, AsFloats, POLYDEV_OPCODE_EXPM1},
    {{"exp2.out"}, AsFloats, [](In x) { return pow(2, x); }},
    {{"log.out"}, AsFloats, POLYDEV_OPCODE_LOG},
    {{"log1p.out"}, AsFloats, POLYDEV_OPCODE_LOG1P},
    {{"log2.out"}, AsFloats, [](In x) { return logarithm(x, 2); }},
    {{"log10.out"}, AsFloats, [](In x) { return logarithm(x, 10); }},
    {{"sin.out"}, AsFloats, POLYDEV_OPCODE_SIN},
    {{"cos.out"}, AsFloats, POLYDEV_OPCODE_COS},
    {{"tan.out"}, AsFloats, POLYDEV_OPCODE_TAN},
    {{"asin.out"}, AsFloats, POLYDEV_OPCODE_ASIN},
    {{"acos.out"}, AsFloats, POLYDEV_OPCODE_ACOS},
    {{"atan.out"}, AsFloats, POLYDEV_OPCODE_ATAN},
    {{"atan2.out"}, AsFloats, POLYDEV_OPCODE_ATAN2},
    {{"sinh.out"}, AsFloats, POLYDEV_OPCODE_SINH},
    {{"cosh.out"}, AsFloats, POLYDEV_OPCODE_COSH},
    {{"tanh.out"}, AsFloats, POLYDEV_OPCODE_TANH},
    {{"asinh.out"}, AsFloats, POLYDEV_OPCODE_ASINH},
    {{"acosh.out"}, AsFloats, POLYDEV_OPCODE_ACOSH},
    {{"atanh.out"}, AsFloats, POLYDEV_OPCODE_ATANH},
    {{"erf.out"}, AsFloats, POLYDEV_OPCODE_ERF},
    {{"erfc.out"}, AsFloats, POLYDEV_OPCODE_ERFC},
    {{"angle", "angle.out"},
     AsFloats,
     [](In x) { return where(x < 0, pi, where(is_nan(x), x, 0)); }},
    {{"sinc.out"},
     AsFloats,
     [](In x) { return where(x == 0, 1, apply(POLYDEV_OPCODE_SIN, x * pi) / (x * pi)); }},
    {{"hypot.out"},
     Floats,
     [](In a, In b) {
       Value longer = max(abs(a), abs(b)), ratio = min(abs(a), abs(b)) / longer;
       Value length = where(longer == 0, 0, longer * sqrt(1 + ratio * ratio));
       return where(is_infinite(a) | is_infinite(b), INFINITY, length);
     }},
    {{"logaddexp.out"}, Floats, [](In a, In b) { return log_of_sum(a, b, 1); }},
    {{"logaddexp2.out"}, Floats, [](In a, In b) { return log_of_sum(a, b, ln2); }},
    {{"xlogy.OutTensor"}, AsFloats, [](In x, In y) { return times_logarithm(x, y, log(y)); }},
    {{"special_xlog1py.out"}, AsFloats, [](In x, In y) { return times_logarithm(x, y, log1p(y)); }},
    {{"special_entr.out"},
     AsFloats,
     [](In x) { return where(x < 0, -INFINITY, where(x == 0, 0, -x * log(x))); }},
};

Register division({"div.out_mode"}, [](const Call& call) {
  if (call["rounding_mode"].isNone()) return elementwise(call, AsFloats, POLYDEV_OPCODE_DIV);
  std::string_view mode = call["rounding_mode"].toStringView();
  if (mode == "floor") return elementwise(call, Divisions, POLYDEV_OPCODE_FLOOR_DIV);
  require(mode == "trunc");
  return elementwise(call, Divisions,
                     [](In a, In b) { return rounded<POLYDEV_OPCODE_TRUNC>(a / b); });
});

Register finite({"nan_to_num.out"}, [](const Call& call) -> Results {
  Tensor self = call.tensor("self");
  Value x = read(self);
  if (x.is_float()) {
    double most = AT_DISPATCH_FLOATING_TYPES_AND2(
        at::kHalf, at::kBFloat16, self.scalar_type(), "nan_to_num",
        [] { return double{std::numeric_limits<scalar_t>::max()}; });
    auto given = [&](const char* name, double usual) {
      return call[name].toOptional<double>().value_or(usual);
    };
    Value bounded = where(x > 0, given("posinf", most), given("neginf", -most));
    x = where(is_nan(x), given("nan", 0), where(is_infinite(x), bounded, x));
  }
  return {assign(call.output(0, self.sizes(), self.scalar_type()), x)};
});

}  // namespace
}  // namespace torch_polydev
