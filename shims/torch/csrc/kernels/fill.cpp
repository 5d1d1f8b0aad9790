// Ops that copy elements, or make them from their positions.

#include <ATen/native/RangeUtils.h>

#include "value.h"

namespace torch_polydev {
namespace {

const Tensor& copy_elements(const Tensor& to, const Tensor& from) {
  if (to.scalar_type() == from.scalar_type() && !from.is_neg() && !to.is_neg()) {
    assign(as_bits(to), read(as_bits(from)));
    return to;
  }
  return assign(to, read(from));
}

/// PyTorch's `copy_` reaches copy.cpp, which sends here what is more than a copy of bytes.
Register copies(
    {"copy_"},
    [](const Call& call) -> Results {
      return {copy_elements(call.tensor("self"), call.tensor("src"))};
    },
    Register::Unclaimed());

Register fills({"zero_", "fill_.Scalar", "fill_.Tensor"}, [](const Call& call) -> Results {
  Tensor self = call.tensor("self"), distinct = self;
  for (int64_t axis = 0; axis < self.dim(); axis++) {
    if (self.stride(axis) == 0 && self.size(axis) > 1) distinct = distinct.narrow(axis, 0, 1);
  }
  element_of(self.scalar_type());
  const IValue& value = call["value"];
  if (value.isTensor()) {
    require(value.toTensor().dim() == 0);
    assign(distinct,
           read(overlap(value.toTensor(), self) ? value.toTensor().clone() : value.toTensor()));
  } else {
    assign(distinct, value.isNone()
                         ? Value(0)
                         : filler(value.toScalar(), self.scalar_type(), self.numel() == 1));
  }
  return {self};
});

Register concatenation({"cat.out"}, [](const Call& call) -> Results {
  std::vector<Tensor> pieces = call["tensors"].toTensorVector();
  Tensor out = call.target(0);
  for (const Tensor& piece : pieces)
    require(c10::canCast(piece.scalar_type(), out.scalar_type()) && !overlap(piece, out));
  // An empty vector joins anything.
  std::erase_if(pieces, [](const Tensor& piece) { return piece.dim() == 1 && piece.size(0) == 0; });
  if (pieces.empty()) {
    require(out.dim() == 1 && out.size(0) == 0);
    return {out};
  }
  require(pieces[0].dim() > 0);
  int64_t axis = dimension(call.integer("dim"), pieces[0].dim()), length = 0;
  at::DimVector shape(pieces[0].sizes());
  for (const Tensor& piece : pieces) {
    require(piece.dim() == std::ssize(shape));
    length += shape[axis] = piece.size(axis);
    require(piece.sizes() == IntArrayRef(shape));
  }
  shape[axis] = length;
  out = call.output(0, shape, out.scalar_type());
  int64_t start = 0;
  for (const Tensor& piece : pieces) {
    copy_elements(out.narrow(axis, start, piece.size(axis)), piece);
    start += piece.size(axis);
  }
  return {out};
});

Kernel triangle(bool upper) {
  return [=](const Call& call) -> Results {
    Tensor self = call.tensor("self");
    require(self.dim() >= 2);
    Tensor out =
        call.target(0).is_same(self) ? self : call.output(0, self.sizes(), self.scalar_type());
    Value above = position(-1) - position(-2);
    Value diagonal = std::clamp(call.integer("diagonal"), -self.size(-2), self.size(-1));
    assign(as_bits(out),
           where(upper ? above >= diagonal : above <= diagonal, read(as_bits(self)), 0));
    return {out};
  };
}

Register lower({"tril.out"}, triangle(false));
Register upper({"triu.out"}, triangle(true));

/// The `out` of a factory, whose type is the result's.
Tensor made(const Call& call, IntArrayRef shape) {
  require(std::ranges::all_of(shape, [](int64_t size) { return 0 <= size && size <= INT32_MAX; }));
  return call.output(0, shape, call.target(0).scalar_type());
}

Register identity({"eye.out", "eye.m_out"}, [](const Call& call) -> Results {
  int64_t rows = call.integer("n"), columns = call["m"].isNone() ? rows : call.integer("m");
  return {assign(made(call, {rows, columns}), position(0) == position(1))};
});

/// `start + step * count` as if in float64, which a device may lack. Each of the two numbers is
/// split, and the products of the step's upper part are exact.
Value stepped(double start, double step, In count) {
  if (count.type() == at::kDouble) return start + step * count;
  auto upper_bits = [](double number, int bits) {
    int exponent = 0;
    double fraction = std::frexp(number, &exponent);
    return std::ldexp(std::round(std::ldexp(fraction, bits)), exponent - bits);
  };
  double origin = upper_bits(start, 24), stride = upper_bits(step, 12);
  Value coarse = trunc(count / 4096) * 4096;
  return origin + stride * coarse + stride * (count - coarse) +
         ((start - origin) + (step - stride) * count);
}

Register ranges({"arange.start_out"}, [](const Call& call) -> Results {
  at::Scalar start = call["start"].toScalar(), end = call["end"].toScalar(),
             step = call["step"].toScalar();
  at::ScalarType type = call.target(0).scalar_type();
  require(type != at::kBool && !c10::isComplexType(type));
  Tensor out =
      made(call, {type == at::kLong ? at::native::compute_arange_size<int64_t>(start, end, step)
                                    : at::native::compute_arange_size<double>(start, end, step)});
  if (!out.is_floating_point())
    return {assign(
        out, constant(start, at::kLong) + constant(step, at::kLong) * position(0, at::kLong))};
  return {assign(out,
                 stepped(start.toDouble(), step.toDouble(), position(0).to(computing_type(type))))};
});

/// Each half is counted from its own end, so both ends are exact.
Register spaces({"linspace.out", "logspace.out"}, [](const Call& call) -> Results {
  int64_t steps = call.integer("steps");
  Tensor out = made(call, {steps});
  require(out.is_floating_point());
  double start = call.real("start"), end = call.real("end");
  double step = steps > 1 ? (end - start) / static_cast<double>(steps - 1) : 0;
  require(std::isfinite(static_cast<float>(step)));
  at::ScalarType type = computing_type(out.scalar_type());
  Value index = position(0);
  Value even = where(index < std::max<int64_t>(steps / 2, 1), stepped(start, step, index.to(type)),
                     stepped(end, -step, (steps - 1 - index).to(type)));
  return {assign(out, call["base"].isNone() ? even : pow(call.real("base"), even))};
});

}  // namespace
}  // namespace torch_polydev
