// Matrix products and convolutions, which share the tiles of tiles.wgsl.

#include <ATen/ExpandUtils.h>
#include <ATen/Parallel.h>

#include "windows.h"

namespace torch_polydev {
namespace {

Shader matmul_shader("matmul", {"tiles", "matmul"});
Shader convolution_shader("convolution", {"tiles", "convolution"});

/// Invocations along a side of the result: 8 for each tile of 32.
int64_t invocations(int64_t size) { return at::divup(size, 32) * 8; }

/// The shader's loops make a little more than one turn for each step of the depth.
constexpr int64_t kDeepest = kMostTurns;

/// As in matmul.wgsl.
struct Matrix {
  Matrix(uint32_t offset, const Tensor& it) : offset(offset) {
    for (int64_t d = 0; it.defined() && d < it.dim(); d++)
      strides[3 - it.dim() + d] = u32(it.stride(d));
  }

  uint32_t offset, strides[3] = {};
};

void multiply(const Tensor& out, const Tensor& left, const Tensor& right, const Tensor& addend,
              float alpha, float beta) {
  Launch launch(out);
  struct {
    Matrix left, right, addend, out;
    uint32_t rows, columns, depth;
    float alpha, beta;
  } p{{launch.read(left), left},
      {launch.read(right), right},
      {launch.read(addend), addend},
      {launch.write(out), out},
      u32(out.size(-2)),
      u32(out.size(-1)),
      u32(left.size(-1)),
      alpha,
      beta};
  launch.run(matmul_shader, p, invocations(p.columns), invocations(p.rows),
             out.dim() == 3 ? out.size(0) : 1);
}

/// An op that adds has its addend first.
Kernel product(const char* left_name, const char* right_name, int64_t rank) {
  return [=](const Call& call) -> Results {
    Tensor left = call.input(left_name), right = call.input(right_name), addend;
    require(left.dim() == rank && right.dim() == rank && left.size(-1) == right.size(-2));
    require(rank == 2 || left.size(0) == right.size(0));
    at::DimVector shape(left.sizes());
    shape.back() = right.size(-1);
    float alpha = 1, beta = 0;
    if (!call["beta"].isNone()) {
      alpha = to_float(call["alpha"].toScalar());
      beta = to_float(call["beta"].toScalar());
      require(alpha != 0 && at::is_expandable_to(call.input("self").sizes(), shape));
      if (beta != 0) addend = call.input("self").expand(shape);
    }
    Tensor out = call.output("out", shape, at::kFloat, call["beta"].isNone() ? "" : "self");
    // A later part that declined would find the addend already changed.
    require(left.size(-1) <= kDeepest || !addend.defined() || !addend.is_alias_of(out));
    for (int64_t start = 0; start < left.size(-1); start += kDeepest) {
      multiply(out, left.slice(-1, start, start + kDeepest),
               right.slice(-2, start, start + kDeepest), start == 0 ? addend : out, alpha,
               start == 0 ? beta : 1);
    }
    return {out};
  };
}

/// The windows over an input whose pixels are `spread` apart, which give a transposed convolution.
Windows transposed_windows(const Tensor& input, Pair window, Pair spread, Pair padding,
                           Pair dilation, Pair extra) {
  Windows windows(input, {1, 1}, {1, 1}, {0, 0}, dilation);
  windows.window = window;
  for (int axis : {0, 1}) {
    require(spread[axis] > 0 && extra[axis] < std::max(spread[axis], dilation[axis]));
    int64_t reach = u32((int64_t{window[axis]} - 1) * dilation[axis]);
    int64_t span =
        u32((int64_t{windows.in_size[axis]} - 1) * spread[axis] + 1 + reach + extra[axis]);
    windows.out_size[axis] = u32(span - 2 * int64_t{padding[axis]} - 1) + 1;
    // This may be negative, and then wraps round as the shader's corners do.
    windows.padding[axis] = static_cast<uint32_t>(reach - padding[axis]);
  }
  return windows;
}

Results convolution(const Call& call) {
  Tensor input = call.input("input"), weight = call.input("weight"),
         bias = call.optional_input("bias");
  int64_t groups = call["groups"].toInt(), rank = input.dim();
  bool transposed = call["transposed"].toBool();
  require((rank == 3 || rank == 4) && weight.dim() == rank && groups > 0 &&
          weight.size(0) % groups == 0);
  if (rank == 3) {
    input = input.unsqueeze(2);
    weight = weight.unsqueeze(2);
  }
  bool channels_last =
      rank == 4 && (input.suggest_memory_format() == at::MemoryFormat::ChannelsLast ||
                    weight.suggest_memory_format() == at::MemoryFormat::ChannelsLast);
  if (transposed) weight = weight.unflatten(0, {groups, -1}).transpose(1, 2).flatten(0, 1);
  int64_t depth = weight.numel() / weight.size(0);
  require(input.size(1) == weight.size(1) * groups && depth <= kDeepest);
  require(!bias.defined() || bias.sizes() == IntArrayRef{weight.size(0)});

  auto pair = [&](std::string_view name, int64_t neutral) {
    at::DimVector given = call[name].toDimVector();
    require(rank == 4 || given.size() == 1);
    return rank == 3 ? pair_of({neutral, given[0]}) : pair_of(given);
  };
  Pair window = pair_of(weight.sizes().slice(2));
  Pair stride = pair("stride", 1), padding = pair("padding", 0), dilation = pair("dilation", 1);
  Windows windows = transposed ? transposed_windows(input, window, stride, padding, dilation,
                                                    pair("output_padding", 0))
                               : Windows(input, window, stride, padding, dilation);
  Tensor out = at::empty(
      {input.size(0), weight.size(0), windows.out_size[0], windows.out_size[1]}, input.options(),
      channels_last ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous);
  windows.set_output(out);
  weight = weight.contiguous();
  if (bias.defined()) bias = bias.contiguous();

  Launch launch(input);
  struct {
    Windows windows;
    Pair spread;
    uint32_t rows, columns, depth, has_bias, flipped, in_offset, weight_offset, bias_offset;
  } p{windows,
      transposed ? stride : Pair{1, 1},
      u32(weight.size(0) / groups),
      u32(out.numel() / out.size(1)),
      u32(depth),
      bias.defined(),
      transposed};
  p.in_offset = launch.read(input);
  p.weight_offset = launch.read(weight);
  p.bias_offset = launch.read(bias);
  launch.write(out);
  launch.run(convolution_shader, p, invocations(p.columns), invocations(p.rows), groups);
  return {rank == 3 ? out.squeeze(2) : out};
}

Register plain({"mm.out"}, product("self", "mat2", 2));
Register batched({"bmm.out"}, product("self", "mat2", 3));
Register adding({"addmm.out"}, product("mat1", "mat2", 2));
Register batched_adding({"baddbmm.out"}, product("batch1", "batch2", 3));
Register convolutions({"convolution"}, convolution);

}  // namespace
}  // namespace torch_polydev
