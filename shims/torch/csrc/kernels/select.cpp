// Ops that only move elements: embedding, index_select and cat.

#include "../host.h"
#include "formulas.h"

namespace torch_polydev {
namespace {

Shader shader("select", {"select"});

/// A shader cannot raise, so the indices are checked on the host, where they mostly come from.
Tensor checked_indices(const Tensor& indices, int64_t available) {
  require(on_polydev(indices) && indices.numel() > 0);
  require(indices.scalar_type() == at::kLong || indices.scalar_type() == at::kInt);
  auto [least, most] = at::aminmax(host_view(indices, Access::Read));
  require(least.item<int64_t>() >= 0 && most.item<int64_t>() < available);
  return indices.contiguous();
}

/// The result has `shape` in place of the table's dimension `dim`.
Tensor pick(Tensor table, int64_t dim, Tensor indices, IntArrayRef shape) {
  indices = checked_indices(indices, table.size(dim));
  table = table.contiguous();
  at::DimVector whole(table.sizes());
  whole.insert(whole.erase(whole.begin() + dim), shape.begin(), shape.end());
  Tensor out = at::empty(whole, table.options());
  Launch launch(table);
  std::array p{u32(out.numel()),
               u32(c10::multiply_integers(table.sizes().slice(dim + 1))),
               u32(indices.numel()),
               u32(table.size(dim)),
               u32(indices.element_size() / 4),
               launch.read(table),
               launch.read(indices)};
  launch.write(out);
  launch.run(shader, p, out.numel());
  return out;
}

Results embedding(const Call& call) {
  Tensor table = call.input("weight"), indices = call["indices"].toTensor();
  require(table.dim() == 2);
  return {pick(table, 0, indices, indices.sizes())};
}

Results index_select(const Call& call) {
  Tensor table = call.input("self"), indices = call["index"].toTensor();
  require(table.dim() > 0 && indices.dim() <= 1);
  return {pick(table, dimension(call["dim"].toInt(), table.dim()), indices, {indices.numel()})};
}

Results cat(const Call& call) {
  std::vector<Tensor> parts = call["tensors"].toTensorVector();
  // An empty vector may stand beside tensors of any shape.
  std::erase_if(parts, [](const Tensor& it) {
    return it.sizes() == IntArrayRef{0} && it.scalar_type() == at::kFloat;
  });
  require(!parts.empty() && parts[0].dim() > 0);
  int64_t dim = dimension(call["dim"].toInt(), parts[0].dim()), length = 0;
  at::DimVector shape(parts[0].sizes());
  for (const Tensor& part : parts) {
    require(on_polydev(part) && part.scalar_type() == at::kFloat && part.dim() == parts[0].dim());
    length += shape[dim] = part.size(dim);
    require(part.sizes() == IntArrayRef(shape));
  }
  shape[dim] = length;
  Tensor out = call.output("out", shape);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    map("copy", out.narrow(dim, start, part.size(dim)), {part});
    start += part.size(dim);
  }
  return {out};
}

Register embeddings({"embedding"}, embedding);
Register selections({"index_select"}, index_select);
Register concatenations({"cat.out"}, cat);

}  // namespace
}  // namespace torch_polydev
