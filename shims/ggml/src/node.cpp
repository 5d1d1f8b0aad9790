#include "node.h"

#include <array>

namespace ggml_polydev {
namespace {

std::function<void(Node&)>& function_for(ggml_op op) {
  static auto& functions = *new std::array<std::function<void(Node&)>, GGML_OP_COUNT>;
  return functions.at(op);
}

void compute(const Device& device, const ggml_tensor& tensor, Node::Purpose purpose) {
  if (ggml_op_is_empty(tensor.op) || ggml_is_empty(&tensor)) return;
  require(tensor.op < GGML_OP_COUNT && function_for(tensor.op) != nullptr);
  Node node(device, tensor, purpose);
  function_for(tensor.op)(node);
}

polydev_operand operand_of(const View& view) {
  return {.struct_size = sizeof(polydev_operand),
          .memory = view.place.memory,
          .offset = view.count() > 0 ? view.place.offset : 0,
          .element = element_of(view.type),
          .rank = view.shape.size(),
          .shape = view.shape.data(),
          .strides = view.strides.data()};
}

}  // namespace

size_t Node::size(int index) const {
  require(integer(index) >= 0);
  return integer(index);
}

View Node::temporary(const Sizes& shape, ggml_type type) {
  View view({}, type, shape);
  size_t bytes = ggml_row_size(type, static_cast<int64_t>(view.count()));
  if (purpose_ == Purpose::Run)
    view.place.memory = temporaries_.emplace_back(device_.context.memory(bytes)).get();
  return view;
}

void Node::assign(const std::vector<std::pair<View, Value>>& stores) {
  Map map;
  for (const auto& [to, value] : stores) map.store(to, value);
  call(POLYDEV_OPERATOR_MAP, std::as_bytes(std::span(map.instructions)), map.inputs, map.outputs);
}

void Node::call(polydev_operator kind, std::span<const std::byte> attributes,
                const std::vector<View>& inputs, const std::vector<View>& outputs) {
  std::vector<polydev_operand> operands;
  std::vector<const polydev_operand*> given;
  operands.reserve(inputs.size() + outputs.size());
  for (const auto* side : {&inputs, &outputs}) {
    for (const View& view : *side)
      given.push_back(view ? &operands.emplace_back(operand_of(view)) : nullptr);
  }
  polydev_call what{sizeof(what),
                    kind,
                    attributes.data(),
                    attributes.size(),
                    given.data(),
                    inputs.size(),
                    given.data() + inputs.size(),
                    outputs.size()};
  if (purpose_ == Purpose::Run)
    return polydev::check(polydev_operators_run(device_.operators, &what));

  uint32_t runner = POLYDEV_RUNNER_HOST;
  require(polydev_operators_get_runner(device_.operators, &what, &runner, nullptr) == POLYDEV_OK);
  require(runner != POLYDEV_RUNNER_HOST || purpose_ == Purpose::AskLeniently);
}

Register::Register(std::initializer_list<ggml_op> ops, const std::function<void(Node&)>& compute) {
  for (ggml_op op : ops) function_for(op) = compute;
}

bool supports(const Device& device, const ggml_tensor& node) try {
  // ggml aborts if it cannot run a node where its result already is, as with a cache.
  ggml_backend_buffer_t home = node.view_src ? node.view_src->buffer : nullptr;
  bool is_bound_here = home && home->buft == &device.memory_type;
  compute(device, node, is_bound_here ? Node::Purpose::AskLeniently : Node::Purpose::Ask);
  return true;
} catch (const Declined&) {
  return false;
}

bool runs_kernels(const Device& device) {
  ggml_tensor fill{.type = GGML_TYPE_F32, .ne = {1, 1, 1, 1}, .op = GGML_OP_FILL};
  return supports(device, fill);
}

void run(const Device& device, const ggml_cgraph& graph) {
  for (const ggml_tensor* node : std::span(graph.nodes, graph.n_nodes)) {
    try {
      if (node->flags & GGML_TENSOR_FLAG_COMPUTE) compute(device, *node, Node::Purpose::Run);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(std::string(ggml_op_desc(node)) + " `" + node->name +
                               "`: " + error.what());
    }
  }
}

}  // namespace ggml_polydev
