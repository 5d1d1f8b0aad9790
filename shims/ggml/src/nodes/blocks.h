// Writing ggml's block formats, which the operators only read. A quantised cache needs it.
#pragma once

#include "node.h"

namespace ggml_polydev {

/// The bits of a block format, which can be copied. Any other view is given as it is.
inline View movable(const View& view) {
  return ggml_is_quantized(view.type)
             ? view.as(ggml_type_size(view.type) % 2 ? GGML_TYPE_I8 : GGML_TYPE_I16)
             : view;
}

/// `x`, ready to be assigned to the `movable` view of a tensor of `type`.
View movable_to(Node& node, const View& x, ggml_type type);

}  // namespace ggml_polydev
