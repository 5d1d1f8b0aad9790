// Convolutions and their gradients.

#include <ATen/TracerMode.h>

#include "../route.h"
#include "operators.h"

namespace torch_polydev {
namespace {

/// What the forward and the backward op have in common.
struct Convolution {
  explicit Convolution(const Call& call)
      : input(call.floats("input")),
        weight(call.floats("weight")),
        transposed(call["transposed"].toBool()) {
    int64_t rank = input.dim(), groups = call["groups"].toInt();
    require(3 <= rank && rank <= 5 && weight.dim() == rank && 0 < groups && groups <= INT32_MAX);
    require(input.scalar_type() == weight.scalar_type() && weight.numel() > 0);
    attributes.groups = groups;
    shape = {input.size(0), transposed ? weight.size(1) * groups : weight.size(0)};
    for (int64_t axis = 0; axis < rank - 2; axis++) {
      auto along = [&](std::string_view name, int64_t least) {
        return call.per_axis(name, rank - 2, least)[axis];
      };
      int64_t stride = attributes.stride[axis] = along("stride", 1);
      int64_t dilation = attributes.dilation[axis] = along("dilation", 1);
      int64_t padding = attributes.padding[axis] = along("padding", 0);
      int64_t size = input.size(2 + axis), span = (weight.size(2 + axis) - 1) * dilation + 1;
      int64_t extra = transposed ? along("output_padding", 0) : 0;
      require(extra < std::max(stride, dilation) && (transposed || size + 2 * padding >= span));
      shape.push_back(transposed ? (size - 1) * stride + span + extra - 2 * padding
                                 : (size + 2 * padding - span) / stride + 1);
      require(shape.back() > 0);
    }
  }

  /// Channels come last if they do in either operand, as on the CPU.
  Tensor empty(IntArrayRef sizes) const {
    at::MemoryFormat format = input.suggest_memory_format();
    if (format == at::MemoryFormat::Contiguous) format = weight.suggest_memory_format();
    return at::empty(sizes, input.options(), format);
  }

  static polydev_operator kind(bool transposed) {
    return transposed ? POLYDEV_OPERATOR_TRANSPOSED_CONVOLUTION : POLYDEV_OPERATOR_CONVOLUTION;
  }

  Tensor input, weight;
  bool transposed;
  polydev_convolution attributes = {};
  /// Of the forward op's result.
  at::DimVector shape;
};

Results forward(const Call& call) {
  Convolution it(call);
  Tensor bias = call.optional("bias"), out = it.empty(it.shape);
  require(!bias.defined() ||
          (bias.scalar_type() == out.scalar_type() && bias.sizes() == IntArrayRef(it.shape[1])));
  run(it.kind(it.transposed), it.attributes, {it.input, it.weight, bias}, {out});
  return {out};
}

/// Each kind of convolution is the other's gradient, and the two swap their roles in that of the
/// weights.
Results backward(const Call& call) {
  Convolution it(call);
  Tensor gradient = call.floats("grad_output");
  require(gradient.sizes() == IntArrayRef(it.shape));
  c10::List<bool> wanted = call["output_mask"].toBoolList();
  Tensor results[3];
  if (wanted[0]) {
    results[0] = it.empty(it.input.sizes());
    run(it.kind(!it.transposed), it.attributes, {gradient, it.weight}, {results[0]});
  }
  if (wanted[1]) {
    results[1] = it.empty(it.weight.sizes());
    Tensor fine = it.transposed ? gradient : it.input, coarse = it.transposed ? it.input : gradient;
    run(POLYDEV_OPERATOR_CONVOLUTION_WEIGHT_GRADIENT, it.attributes, {fine, coarse}, {results[1]});
  }
  if (wanted[2]) {
    at::DimVector kept(gradient.dim(), 1);
    results[2] = at::empty({kept[1] = gradient.size(1)}, gradient.options());
    reduce(POLYDEV_REDUCTION_SUM, gradient, results[2].view(kept));
  }
  return {results[0], results[1], results[2]};
}

Register convolutions({"convolution"}, forward, Register::Unclaimed());
Register gradients({"convolution_backward"}, backward);

void call_op(const char* name, Stack* stack) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(stack);
}

/// A trace records only `_convolution`, which has four more arguments, for cuDNN.
void enter_convolution(const c10::OperatorHandle& op, Stack* stack) {
  if (!at::tracer::impl::is_dispatch_enabled()) return route(op, stack);
  stack->insert(stack->end(), {false, false, true, true});
  call_op("aten::_convolution", stack);
}

void enter_traced_convolution(const c10::OperatorHandle&, Stack* stack) {
  torch::jit::drop(*stack, 4);
  at::tracer::impl::NoTracerDispatchMode untraced;
  call_op("aten::convolution", stack);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("convolution", torch::CppFunction::makeFromBoxedFunction<&enter_convolution>());
  library.impl("_convolution",
               torch::CppFunction::makeFromBoxedFunction<&enter_traced_convolution>());
}

}  // namespace torch_polydev
