// Max, average and adaptive average pooling in two dimensions.

#include "windows.h"

namespace torch_polydev {
namespace {

Shader shader("pooling", {"pooling"});

/// As in pooling.wgsl.
enum class Pooling : uint32_t { Largest, AverageWithPadding, Average, AdaptiveAverage };

Tensor images(const Call& call) {
  Tensor input = call.input("self");
  require(input.dim() == 3 || input.dim() == 4);
  return input;
}

at::DimVector pooled_shape(const Tensor& input, const Windows& windows) {
  at::DimVector shape(input.sizes().slice(0, input.dim() - 2));
  shape.append({windows.out_size[0], windows.out_size[1]});
  return shape;
}

void pool(Pooling variant, Windows windows, const Tensor& input, const Tensor& out,
          const Tensor& indices = {}, float divisor = 0) {
  require((int64_t{windows.window[0]} + 1) * (windows.window[1] + 1) <= kMostTurns);
  windows.set_output(out);
  Launch launch(input);
  struct {
    Windows windows;
    uint32_t count, channels;
    Pooling variant;
    float divisor;
    uint32_t in_offset, out_offset, index_offset;
  } p{windows, u32(out.numel()),   u32(out.size(-3)), variant,
      divisor, launch.read(input), launch.write(out), launch.write(indices)};
  launch.run(shader, p, p.count);
}

Windows sliding(const Call& call, const Tensor& input) {
  Pair window = pair_of(call["kernel_size"].toDimVector()),
       padding = pair_of(call["padding"].toDimVector());
  at::DimVector stride = call["stride"].toDimVector();
  require(padding[0] <= window[0] / 2 && padding[1] <= window[1] / 2);
  Pair dilation = call["dilation"].isNone() ? Pair{1, 1} : pair_of(call["dilation"].toDimVector());
  return {input,   window,   stride.empty() ? window : pair_of(stride),
          padding, dilation, call["ceil_mode"].toBool()};
}

Results max_pool(const Call& call) {
  Tensor input = images(call);
  Windows windows = sliding(call, input);
  at::DimVector shape = pooled_shape(input, windows);
  Tensor out = call.output("out", shape), indices = call.output("indices", shape, at::kLong);
  require(out.strides() == indices.strides());
  pool(Pooling::Largest, windows, input, out, indices);
  return {out, indices};
}

Results average_pool(const Call& call) {
  std::optional<int64_t> divisor = call["divisor_override"].toOptional<int64_t>();
  require(divisor != 0);
  Tensor input = images(call);
  Windows windows = sliding(call, input);
  Tensor out = call.output("out", pooled_shape(input, windows));
  pool(call["count_include_pad"].toBool() ? Pooling::AverageWithPadding : Pooling::Average, windows,
       input, out, {}, static_cast<float>(divisor.value_or(0)));
  return {out};
}

Results adaptive_average_pool(const Call& call) {
  Tensor input = images(call);
  at::DimVector size = call["output_size"].toDimVector();
  require(size.size() == 2);
  Windows windows(input, {1, 1}, {1, 1}, {0, 0}, {1, 1});
  windows.out_size = pair_of(size);
  for (int axis : {0, 1}) {
    // The shader multiplies the two sizes. The window is only a bound on its loops.
    require(size[axis] > 0 && (windows.in_size[axis] + int64_t{1}) * size[axis] <= INT32_MAX);
    windows.window[axis] = windows.in_size[axis] / windows.out_size[axis] + 2;
  }
  Tensor out =
      at::empty(pooled_shape(input, windows), input.options(), input.suggest_memory_format());
  pool(Pooling::AdaptiveAverage, windows, input, out);
  return {out};
}

Register maxima({"max_pool2d_with_indices.out"}, max_pool);
Register averages({"avg_pool2d.out"}, average_pool);
Register adaptive_averages({"_adaptive_avg_pool2d"}, adaptive_average_pool);

}  // namespace
}  // namespace torch_polydev
