#include "view.h"

#include <numeric>

namespace ggml_polydev {
namespace {

size_t bytes_in(ggml_type type, size_t count) {
  require(count % ggml_blck_size(type) == 0);
  return ggml_row_size(type, static_cast<int64_t>(count));
}

size_t count_in(ggml_type type, size_t bytes) {
  require(bytes % ggml_type_size(type) == 0);
  return bytes / ggml_type_size(type) * ggml_blck_size(type);
}

}  // namespace

View::View(const ggml_tensor& tensor)
    : place(place_of(tensor)),
      type(tensor.type),
      shape(std::rbegin(tensor.ne), std::rend(tensor.ne)) {
  for (int axis = GGML_MAX_DIMS; axis-- > 0;)
    strides.push_back(tensor.ne[axis] > 1 ? count_in(type, tensor.nb[axis]) : 0);
  if (!ggml_is_quantized(type)) return;
  require(tensor.nb[0] == ggml_type_size(type));
  strides.back() = 1;
}

View::View(Place place, ggml_type type, const Sizes& dense_shape)
    : place(place), type(type), shape(dense_shape), strides(shape.size()) {
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), size_t{1}, std::multiplies());
}

size_t View::count() const {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

bool View::is_dense() const {
  View dense(place, type, shape);
  for (size_t axis = 0; axis < shape.size(); axis++) {
    if (shape[axis] > 1 && strides[axis] != dense.strides[axis]) return false;
  }
  return true;
}

Sizes View::resized(int axis, size_t size) const {
  Sizes sizes = shape;
  sizes[index(axis)] = size;
  return sizes;
}

View View::narrow(int axis, size_t start, size_t count) const {
  require(start <= size(axis) && count <= size(axis) - start);
  View view = *this;
  view.shape[index(axis)] = count;
  if (count > 0) view.place.offset += bytes_in(type, start * strides[index(axis)]);
  return view;
}

View View::transpose(int one, int other) const {
  View view = *this;
  for (Sizes* sizes : {&view.shape, &view.strides})
    std::swap((*sizes)[index(one)], (*sizes)[index(other)]);
  return view;
}

View View::squeeze(int axis) const {
  require(size(axis) == 1);
  View view = *this;
  for (Sizes* sizes : {&view.shape, &view.strides}) sizes->erase(sizes->begin() + index(axis));
  return view;
}

View View::unsqueeze(int axis) const {
  View view = *this;
  for (Sizes* sizes : {&view.shape, &view.strides})
    sizes->insert(sizes->begin() + index(axis) + (axis < 0), 1);
  return view;
}

View View::split(int axis, size_t inner) const {
  size_t at = index(axis);
  View view = unsqueeze(static_cast<int>(at));
  if (shape[at] == 1) return view;
  require(inner > 0 && shape[at] % inner == 0);
  view.shape[at] = shape[at] / inner;
  view.shape[at + 1] = inner;
  view.strides[at] = strides[at] * inner;
  return view;
}

View View::in_tiles_of(const View& tile) const {
  View view = *this;
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;)
    view = view.split(axis, tile.size(axis));
  return view;
}

View View::reshape(const Sizes& new_shape) const {
  View view(place, type, new_shape);
  require(is_dense() && view.count() == count());
  return view;
}

View View::as(ggml_type new_type) const {
  require(shape.back() == 1 || strides.back() == 1);
  auto converted = [&](size_t count) { return count_in(new_type, bytes_in(type, count)); };
  View view = *this;
  view.type = new_type;
  view.shape.back() = converted(shape.back());
  view.strides.back() = 1;
  for (size_t axis = 0; axis + 1 < shape.size(); axis++)
    view.strides[axis] = shape[axis] > 1 ? converted(strides[axis]) : 0;
  return view;
}

polydev_element element_of(ggml_type type) {
  static constexpr std::pair<ggml_type, polydev_element> kElements[] = {
      {GGML_TYPE_F32, POLYDEV_ELEMENT_F32},   {GGML_TYPE_F16, POLYDEV_ELEMENT_F16},
      {GGML_TYPE_BF16, POLYDEV_ELEMENT_BF16}, {GGML_TYPE_I8, POLYDEV_ELEMENT_I8},
      {GGML_TYPE_I16, POLYDEV_ELEMENT_I16},   {GGML_TYPE_I32, POLYDEV_ELEMENT_I32},
      {GGML_TYPE_I64, POLYDEV_ELEMENT_I64},   {GGML_TYPE_Q4_0, POLYDEV_ELEMENT_Q4_0},
      {GGML_TYPE_Q4_1, POLYDEV_ELEMENT_Q4_1}, {GGML_TYPE_Q5_0, POLYDEV_ELEMENT_Q5_0},
      {GGML_TYPE_Q5_1, POLYDEV_ELEMENT_Q5_1}, {GGML_TYPE_Q8_0, POLYDEV_ELEMENT_Q8_0},
      {GGML_TYPE_Q4_K, POLYDEV_ELEMENT_Q4_K}, {GGML_TYPE_Q5_K, POLYDEV_ELEMENT_Q5_K},
      {GGML_TYPE_Q6_K, POLYDEV_ELEMENT_Q6_K}};
  for (auto [theirs, ours] : kElements) {
    if (theirs == type) return ours;
  }
  throw Declined();
}

}  // namespace ggml_polydev
