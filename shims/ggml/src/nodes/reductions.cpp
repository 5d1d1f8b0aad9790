// Sums, extremes and orders.

#include "node.h"

namespace ggml_polydev {
namespace {

void argmax(Node& node) {
  node.run(POLYDEV_OPERATOR_REDUCE, polydev_reduce{POLYDEV_REDUCTION_MAXIMUM}, {node.in(0)},
           {{}, node.out.transpose()});
}

void count_equal(Node& node) {
  View matches = node.temporary(node.in(0).shape, GGML_TYPE_I32);
  node.reduce(POLYDEV_REDUCTION_SUM, node.assign(matches, equal(node.in(0), node.in(1))), node.out);
}

void repeat_back(Node& node) {
  node.reduce(POLYDEV_REDUCTION_SUM, node.in(0).in_tiles_of(node.out),
              node.out.in_tiles_of(node.out));
}

void running_sum(Node& node) {
  node.run(POLYDEV_OPERATOR_SCAN, polydev_scan{POLYDEV_REDUCTION_SUM, -1}, {node.in(0)},
           {node.out});
}

void order(Node& node) {
  bool descending = node.tensor.op == GGML_OP_TOP_K || node.integer(0) == GGML_SORT_ORDER_DESC;
  node.run(POLYDEV_OPERATOR_SORT, polydev_sort{-1, descending}, {node.in(0)}, {{}, node.out});
}

const Register kOps[] = {
    {{GGML_OP_SUM, GGML_OP_SUM_ROWS},
     [](Node& it) { it.reduce(POLYDEV_REDUCTION_SUM, it.in(0), it.out); }},
    {{GGML_OP_MEAN}, [](Node& it) { it.reduce(POLYDEV_REDUCTION_MEAN, it.in(0), it.out); }},
    {{GGML_OP_ARGMAX}, argmax},
    {{GGML_OP_COUNT_EQUAL}, count_equal},
    {{GGML_OP_REPEAT_BACK}, repeat_back},
    {{GGML_OP_CUMSUM}, running_sum},
    {{GGML_OP_ARGSORT, GGML_OP_TOP_K}, order},
};

}  // namespace
}  // namespace ggml_polydev
