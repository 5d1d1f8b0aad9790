// Ops that read or write at indices along one dimension.

#include "places.h"

namespace torch_polydev {
namespace {

/// `self`, which has an axis here even if it has none, and the axis that `dim` names.
std::pair<Tensor, int64_t> self_and_axis(const Call& call) {
  Tensor self = call.tensor("self");
  return {with_an_axis(self), dimension(call.integer("dim"), self.dim())};
}

/// The corner of `tensor` that has the shape of `indices`, except along the axis `whole`.
Tensor corner(const Tensor& tensor, const Tensor& indices, int64_t whole = -1) {
  require(tensor.dim() == indices.dim());
  at::DimVector shape(indices.sizes());
  if (whole >= 0) shape[whole] = tensor.size(whole);
  require(std::ranges::equal(shape, tensor.sizes(), std::less_equal()));
  return tensor.as_strided(shape, tensor.strides());
}

/// The argument `value`, as a tensor of one element.
Tensor one_value(const Call& call, at::ScalarType type) {
  if (!call["value"].isTensor())
    return at::full({}, call["value"].toScalar(), at::device(call.device).dtype(type));
  require(call.tensor("value").dim() == 0);
  return call.tensor("value").to(type);
}

Results gather_elements(const Call& call) {
  auto [self, axis] = self_and_axis(call);
  Tensor out = call.output(0, call.tensor("index").sizes(), self.scalar_type());
  if (out.numel() == 0) return {out};
  Tensor indices = with_an_axis(indices_of(call, "index", self.size(axis)));
  gather(with_an_axis(out), axis, corner(self, indices, axis), indices);
  return {out};
}

polydev_update update_of(const Call& call) {
  if (call.schema.name() == "aten::scatter_add") return POLYDEV_UPDATE_ADD;
  if (call["reduce"].isNone()) return POLYDEV_UPDATE_REPLACE;
  // A rule builds a mean, and a reduction that leaves out `self`, from these.
  require(call["include_self"] != IValue(false));
  std::string_view name = call["reduce"].toStringView();
  bool is_old = call["include_self"].isNone();
  if (name == (is_old ? "add" : "sum")) return POLYDEV_UPDATE_ADD;
  if (name == (is_old ? "multiply" : "prod")) return POLYDEV_UPDATE_MULTIPLY;
  require(!is_old && (name == "amax" || name == "amin"));
  return name == "amax" ? POLYDEV_UPDATE_MAXIMUM : POLYDEV_UPDATE_MINIMUM;
}

Results scatter_elements(const Call& call) {
  auto [self, axis] = self_and_axis(call);
  polydev_update update = update_of(call);
  if (call.tensor("index").numel() == 0) return {call.output_from(call.tensor("self"))};
  Tensor indices = with_an_axis(indices_of(call, "index", self.size(axis)));
  Tensor values = call["src"].isNone() ? one_value(call, self.scalar_type())
                                       : corner(with_an_axis(call.tensor("src")), indices);
  Tensor out = call.output_from(call.tensor("self"));
  scatter(corner(with_an_axis(out), indices, axis), axis, indices, values, update);
  return {out};
}

/// The vector `index`, laid along `axis` of `self`.
Tensor slices_of(const Call& call, const Tensor& self, int64_t axis,
                 Negatives negatives = Negatives::Refused) {
  Tensor indices = indices_of(call, "index", self.size(axis), negatives);
  require(indices.dim() <= 1);
  return padded(with_an_axis(indices), axis, self.dim() - axis - 1);
}

Results select_slices(const Call& call) {
  auto [self, axis] = self_and_axis(call);
  Tensor indices = slices_of(call, self, axis);
  at::DimVector shape(call.tensor("self").sizes());
  require(!shape.empty() || indices.numel() == 1);
  if (!shape.empty()) shape[axis] = indices.numel();
  Tensor out = call.output(0, shape, self.scalar_type());
  gather(with_an_axis(out), axis, self, indices);
  return {out};
}

Kernel write_slices(polydev_update update) {
  return [=](const Call& call) -> Results {
    auto [self, axis] = self_and_axis(call);
    Tensor indices = slices_of(call, self, axis), values = with_an_axis(call.tensor("source"));
    at::DimVector shape(self.sizes());
    shape[axis] = indices.numel();
    require(values.sizes() == IntArrayRef(shape));
    if (!call["alpha"].isNone() && !call["alpha"].toScalar().equal(1))
      values = assign(at::empty_like(values),
                      read(values) * constant(call["alpha"].toScalar(), values.scalar_type()));
    Tensor out = call.output_from(call.tensor("self"));
    scatter(with_an_axis(out), axis, indices, values, update);
    return {out};
  };
}

Results fill_slices(const Call& call) {
  auto [self, axis] = self_and_axis(call);
  Tensor out = call.output_from(call.tensor("self"));
  scatter(self, axis, slices_of(call, self, axis, Negatives::Wrap),
          one_value(call, self.scalar_type()), POLYDEV_UPDATE_REPLACE, Negatives::Wrap);
  return {out};
}

Results flip(const Call& call) {
  Tensor self = call.tensor("self"), flipped = self;
  std::set<int64_t> axes;
  for (int64_t dim : call["dims"].toDimVector())
    require(axes.insert(dimension(dim, self.dim())).second);
  if (axes.empty() || self.dim() == 0) return {self.clone()};
  for (int64_t axis : axes) {
    Tensor indices =
        assign(call.empty({self.size(axis)}, at::kInt), self.size(axis) - 1 - position(0));
    flipped =
        gather(at::empty_like(self), axis, flipped, padded(indices, axis, self.dim() - axis - 1));
  }
  return {flipped};
}

Results embedding(const Call& call) {
  Tensor table = call.tensor("weight");
  require(table.dim() == 2);
  Tensor indices = indices_of(call, "indices", table.size(0));
  at::DimVector shape(indices.sizes());
  shape.push_back(table.size(1));
  Tensor out = call.empty(shape, table.scalar_type());
  int64_t axis = std::max<int64_t>(indices.dim() - 1, 0);
  gather(indices.dim() == 0 ? out.unsqueeze(0) : out, axis, padded(table, axis, 0),
         padded(with_an_axis(indices), 0, 1));
  return {out};
}

Results embedding_gradient(const Call& call) {
  int64_t rows = call.integer("num_weights"), padding = call.integer("padding_idx");
  Tensor gradient = call.floats("grad_output"), indices = indices_of(call, "indices", rows);
  require(gradient.dim() > 0 && gradient.numel() == indices.numel() * gradient.size(-1));
  indices = indices.reshape({indices.numel(), 1});
  Tensor out = at::zeros({rows, gradient.size(-1)}, gradient.options());
  scatter(out, 0, indices, gradient.reshape({indices.numel(), gradient.size(-1)}),
          POLYDEV_UPDATE_ADD);
  if (call.flag("scale_grad_by_freq")) {
    Tensor uses = at::zeros({rows, 1}, gradient.options().dtype(at::kInt));
    scatter(uses, 0, indices, at::ones({}, uses.options()), POLYDEV_UPDATE_ADD);
    assign(out, read(out) / max(read(uses), 1));
  }
  if (0 <= padding && padding < rows) assign(out[padding], 0);
  return {out};
}

const Register kIndexed[] = {
    {{"gather.out"}, gather_elements},
    {{"scatter.src_out", "scatter.value_out", "scatter.reduce_out", "scatter.value_reduce_out",
      "scatter_add.out", "scatter_reduce.two_out"},
     scatter_elements},
    {{"index_select", "index_select.out"}, select_slices},
    {{"index_add.out"}, write_slices(POLYDEV_UPDATE_ADD)},
    {{"index_copy.out"}, write_slices(POLYDEV_UPDATE_REPLACE)},
    {{"index_fill_.int_Scalar", "index_fill_.int_Tensor"}, fill_slices},
    {{"flip"}, flip},
    {{"embedding"}, embedding},
    {{"embedding_dense_backward"}, embedding_gradient},
};

}  // namespace
}  // namespace torch_polydev
