// Pooling and resampling over the last one to three dimensions, and their gradients.

#include "value.h"

namespace torch_polydev {
namespace {

/// `tensor` as `[N, C, ...]`.
Tensor batched(const Tensor& tensor, int64_t axes) {
  if (!tensor.defined()) return tensor;
  require(tensor.dim() == axes + 1 || tensor.dim() == axes + 2);
  require(c10::multiply_integers(tensor.sizes().slice(tensor.dim() - axes - 1)) > 0);
  return tensor.dim() == axes + 2 ? tensor : tensor.unsqueeze(0);
}

/// What a pool and its gradient have in common.
struct Pool {
  Pool(const Call& call, polydev_pooling pooling, int64_t axes)
      : call(call), self(call.floats("self")), axes(axes), shape(self.sizes()) {
    batched(self, axes);
    attributes = {.pooling = pooling,
                  .adaptive = call["kernel_size"].isNone(),
                  .ceil = call.flag("ceil_mode"),
                  .counts_padding = call.flag("count_include_pad") || overrides_divisor()};
    std::span sizes = std::span(shape).last(axes);
    if (attributes.adaptive) {
      if (!call["output_size"].isNone())
        std::ranges::copy(call.per_axis("output_size", axes, 0), sizes.begin());
      return;
    }
    at::DimVector window = call.per_axis("kernel_size", axes, 1),
                  padding = call.per_axis("padding", axes, 0);
    at::DimVector stride =
        call["stride"].toDimVector().empty() ? window : call.per_axis("stride", axes, 1);
    at::DimVector dilation =
        call["dilation"].isNone() ? at::DimVector(axes, 1) : call.per_axis("dilation", axes, 1);
    for (int64_t axis = 0; axis < axes; axis++) {
      attributes.window[axis] = window[axis];
      attributes.stride[axis] = stride[axis];
      attributes.padding[axis] = padding[axis];
      attributes.dilation[axis] = dilation[axis];
      int64_t room = sizes[axis] + 2 * padding[axis] - (window[axis] - 1) * dilation[axis] - 1 +
                     (attributes.ceil ? stride[axis] - 1 : 0);
      require(room >= 0 && 2 * padding[axis] <= window[axis]);
      // The last window starts within the input or the padding before it.
      sizes[axis] =
          std::min(room / stride[axis], (sizes[axis] + padding[axis] - 1) / stride[axis]) + 1;
    }
  }

  bool overrides_divisor() const { return !call["divisor_override"].isNone(); }

  /// What turns each window's mean into its sum over the divisor that was given.
  Value rescaling() const {
    require(call.integer("divisor_override") != 0);
    Value elements = 1;
    for (int64_t axis = 0; axis < axes; axis++) {
      double padded = self.size(axis - axes) + 2 * attributes.padding[axis];
      elements = elements * min(padded - position(axis - axes) * attributes.stride[axis],
                                attributes.window[axis]);
    }
    return elements.to(computing_type(self.scalar_type())) / call.integer("divisor_override");
  }

  Tensor output(size_t index, IntArrayRef sizes, at::ScalarType type) const {
    bool has_batch = self.dim() == axes + 2;
    return call.output(index, sizes, type,
                       has_batch ? self.suggest_memory_format() : at::MemoryFormat::Contiguous);
  }

  const Call& call;
  Tensor self;
  int64_t axes;
  polydev_pool attributes;
  /// Of the pooled tensor.
  at::DimVector shape;
};

Kernel pool(polydev_pooling pooling, int64_t axes) {
  return [=](const Call& call) {
    Pool it(call, pooling, axes);
    Tensor out = it.output(0, it.shape, it.self.scalar_type()), places;
    if (call.schema.returns().size() == 2) places = it.output(1, it.shape, at::kLong);
    run(POLYDEV_OPERATOR_POOL, it.attributes, {batched(it.self, axes)},
        {batched(out, axes), batched(places, axes)});
    if (it.overrides_divisor()) assign(out, read(out) * it.rescaling());
    return places.defined() ? Results{out, places} : Results{out};
  };
}

Kernel pool_gradient(polydev_pooling pooling, int64_t axes) {
  return [=](const Call& call) -> Results {
    Pool it(call, pooling, axes);
    Tensor gradient = call.floats("grad_output"),
           out = it.output(0, it.self.sizes(), it.self.scalar_type());
    require(gradient.dim() == it.self.dim());
    if (it.overrides_divisor())
      gradient = assign(at::empty_like(gradient), read(gradient) * it.rescaling());
    run(POLYDEV_OPERATOR_POOL_GRADIENT, it.attributes,
        {batched(gradient, axes), batched(call.optional("indices"), axes)}, {batched(out, axes)});
    return {out};
  };
}

/// The scales are the last arguments before the output.
Kernel resample(polydev_interpolation interpolation) {
  return [=](const Call& call) -> Results {
    bool is_gradient = !call["input_size"].isNone();
    Tensor input = call.floats(is_gradient ? "grad_output" : "self");
    at::DimVector sizes = call["output_size"].toDimVector(), shape(input.sizes());
    size_t axes = sizes.size();
    require(shape.size() == axes + 2 && input.size(1) > 0 && std::ranges::min(sizes) > 0);
    std::ranges::copy(sizes, shape.begin() + 2);
    if (is_gradient) {
      require(input.sizes() == IntArrayRef(shape));
      shape = call["input_size"].toDimVector();
    }
    polydev_resample attributes{interpolation, call.flag("align_corners")};
    std::span<const IValue> scales = call.values.last(axes + 1);
    for (size_t axis = 0; axis < axes; axis++) {
      // Linear interpolation copies an axis that keeps its size, whatever the scale.
      if (interpolation != POLYDEV_INTERPOLATION_LINEAR || shape[2 + axis] != input.size(2 + axis))
        attributes.scale[axis] = std::max(scales[axis].toOptional<double>().value_or(0), 0.0);
    }
    Tensor out = call.output(0, shape, input.scalar_type(), input.suggest_memory_format());
    run(is_gradient ? POLYDEV_OPERATOR_RESAMPLE_GRADIENT : POLYDEV_OPERATOR_RESAMPLE, attributes,
        {input}, {out});
    return {out};
  };
}

constexpr polydev_pooling kMaximum = POLYDEV_POOLING_MAXIMUM, kMean = POLYDEV_POOLING_MEAN;

const Register kPools[] = {
    {{"max_pool2d_with_indices.out", "adaptive_max_pool2d.out"}, pool(kMaximum, 2)},
    {{"max_pool3d_with_indices", "max_pool3d_with_indices.out", "adaptive_max_pool3d.out"},
     pool(kMaximum, 3)},
    {{"avg_pool2d.out", "_adaptive_avg_pool2d", "adaptive_avg_pool2d.out"}, pool(kMean, 2)},
    {{"avg_pool3d.out", "_adaptive_avg_pool3d", "adaptive_avg_pool3d.out"}, pool(kMean, 3)},
    {{"max_pool2d_with_indices_backward.grad_input", "adaptive_max_pool2d_backward.grad_input"},
     pool_gradient(kMaximum, 2)},
    {{"max_pool3d_with_indices_backward", "max_pool3d_with_indices_backward.grad_input",
      "adaptive_max_pool3d_backward.grad_input"},
     pool_gradient(kMaximum, 3)},
    {{"avg_pool2d_backward.grad_input", "_adaptive_avg_pool2d_backward"}, pool_gradient(kMean, 2)},
    {{"avg_pool3d_backward.grad_input", "_adaptive_avg_pool3d_backward",
      "adaptive_avg_pool3d_backward.grad_input"},
     pool_gradient(kMean, 3)},
    {{"upsample_nearest1d.out", "upsample_nearest1d_backward.grad_input", "upsample_nearest2d.out",
      "upsample_nearest2d_backward.grad_input", "upsample_nearest3d.out",
      "upsample_nearest3d_backward.grad_input"},
     resample(POLYDEV_INTERPOLATION_NEAREST)},
    {{"_upsample_nearest_exact1d.out", "_upsample_nearest_exact1d_backward.grad_input",
      "_upsample_nearest_exact2d.out", "_upsample_nearest_exact2d_backward.grad_input",
      "_upsample_nearest_exact3d.out", "_upsample_nearest_exact3d_backward.grad_input"},
     resample(POLYDEV_INTERPOLATION_NEAREST_CENTRE)},
    {{"upsample_linear1d.out", "upsample_linear1d_backward.grad_input", "upsample_bilinear2d.out",
      "upsample_bilinear2d_backward.grad_input", "upsample_trilinear3d.out",
      "upsample_trilinear3d_backward.grad_input"},
     resample(POLYDEV_INTERPOLATION_LINEAR)},
};

}  // namespace
}  // namespace torch_polydev
