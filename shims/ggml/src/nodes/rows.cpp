// Rows that are chosen by their indices. A negative index reads zeros.

#include "blocks.h"

namespace ggml_polydev {
namespace {

/// The second source, with an index for each row.
View row_indices(const Node& node) { return node.in(1).squeeze(0).unsqueeze(-1); }

void get_rows(Node& node) {
  node.run(POLYDEV_OPERATOR_GATHER, polydev_gather{-2}, {indexable(node.in(0)), row_indices(node)},
           {node.out});
}

void get_rows_back(Node& node) {
  View indices = row_indices(node), rows = node.in(0).narrow(-2, 0, indices.size(-2));
  node.run(POLYDEV_OPERATOR_SCATTER,
           polydev_scatter{.axis = -2, .update = POLYDEV_UPDATE_ADD, .ordered = true},
           {node.assign(node.out, 0), indices, rows}, {node.out});
}

void set_rows(Node& node) {
  View indices = row_indices(node);
  auto tiled = [&](const View& it) {
    return it.split(1, indices.size(1)).split(0, indices.size(0));
  };
  View rows = tiled(movable_to(node, node.in(0), node.out.type)), out = tiled(movable(node.out));
  node.run(POLYDEV_OPERATOR_SCATTER, polydev_scatter{-2}, {out, tiled(indices), rows}, {out});
}

/// Adds the bias of each row's expert.
void add_by_id(Node& node) {
  View biases = node.temporary(node.out.shape);
  node.run(POLYDEV_OPERATOR_GATHER, polydev_gather{-2},
           {node.in(1), node.in(2).squeeze(0).unsqueeze(-1)}, {biases});
  node.assign(node.out, node.in(0) + biases);
}

const Register kOps[] = {
    {{GGML_OP_GET_ROWS}, get_rows},
    {{GGML_OP_GET_ROWS_BACK}, get_rows_back},
    {{GGML_OP_SET_ROWS}, set_rows},
    {{GGML_OP_ADD_ID}, add_by_id},
};

}  // namespace
}  // namespace ggml_polydev
