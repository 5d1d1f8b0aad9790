// Matrix products.

#include <ATen/ExpandUtils.h>

#include "operators.h"

namespace torch_polydev {
namespace {

/// The type of the product of two tensors of one type.
at::ScalarType product_type(const Call& call, const Tensor& left, const Tensor& right) {
  at::ScalarType type = left.scalar_type();
  require(right.scalar_type() == type && type != at::kBool);
  if (call.schema.name() == "aten::_int_mm") {
    require(type == at::kChar);
    return at::kInt;
  }
  if (call["out_dtype"].isNone()) return type;
  at::ScalarType wanted = call["out_dtype"].toScalarType();
  require(wanted == type || (wanted == at::kFloat && c10::isReducedFloatingType(type)));
  return wanted;
}

bool allows_tf32() {
  return !at::NoTF32Guard::should_disable_fp32_reduced_precision() &&
         at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
             at::Float32Precision::TF32;
}

/// An op that adds has its addend first. A vector on the left is a row, and on the right a column.
Kernel product(int64_t left_rank, int64_t right_rank) {
  return [=](const Call& call) -> Results {
    bool adds = !call["beta"].isNone();
    Tensor left = call.values[adds].toTensor(), right = call.values[adds + 1].toTensor(), addend;
    require(left.dim() == left_rank && right.dim() == right_rank);
    require(left_rank < 3 || left.size(0) == right.size(0));
    at::ScalarType type = product_type(call, left, right);
    at::DimVector shape(left.sizes().slice(0, left_rank - 1));
    if (right_rank > 1) shape.push_back(right.size(-1));
    auto as_matrix = [&](const Tensor& it) {
      return right_rank > 1 ? it : with_an_axis(it).unsqueeze(1);
    };
    left = left_rank > 1 ? left : left.unsqueeze(0);
    right = as_matrix(right);
    require(left.size(-1) == right.size(-2));

    polydev_matmul matmul{.alpha = 1, .allow_tf32 = allows_tf32()};
    if (adds) {
      Tensor self = call.tensor("self");
      require(at::is_expandable_to(self.sizes(), shape));
      require(self.scalar_type() == type || self.scalar_type() == left.scalar_type());
      matmul.alpha = call.real("alpha");
      matmul.beta = call.real("beta");
      if (matmul.beta != 0) addend = as_matrix(self);
      // A NaN in the factors then has no effect.
      if (matmul.alpha == 0) left = left.narrow(-1, 0, 0), right = right.narrow(-2, 0, 0);
    }
    if (!call["use_gelu"].isNone())
      matmul.activation = call.flag("use_gelu") ? POLYDEV_ACTIVATION_GELU : POLYDEV_ACTIVATION_RELU;
    Tensor out = call.output(0, shape, type);
    run(POLYDEV_OPERATOR_MATMUL, matmul, {left, right, addend}, {as_matrix(out)});
    return {out};
  };
}

const Register kProducts[] = {
    {{"dot", "vdot"}, product(1, 1)},
    {{"addmv.out"}, product(2, 1)},
    {{"mm.out", "mm.dtype", "mm.dtype_out", "addmm.out", "addmm.dtype", "addmm.dtype_out",
      "_addmm_activation.out", "_int_mm", "_int_mm.out"},
     product(2, 2)},
    {{"bmm.out", "bmm.dtype", "bmm.dtype_out", "baddbmm.out", "baddbmm.dtype", "baddbmm.dtype_out"},
     product(3, 3)},
};

}  // namespace
}  // namespace torch_polydev
