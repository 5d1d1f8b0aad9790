// A node of a graph, on its way to the operators.
//
// Each op has one function in nodes/, which makes the calls that compute it. To answer
// `supports_op`, that same function runs with no memory, and each call is only asked about. So the
// answer is true.
#pragma once

#include <span>

#include "value.h"

namespace ggml_polydev {

class Node {
 public:
  enum class Purpose {
    Run,
    /// Declines a call that the device would not run.
    Ask,
    /// Lets polydev's own fallback to the host count too.
    AskLeniently,
  };

  Node(const Device& device, const ggml_tensor& tensor, Purpose purpose)
      : tensor(tensor), out(tensor), device_(device), purpose_(purpose) {}

  /// A source, or an empty view if the node has none there.
  View in(int index) const { return tensor.src[index] ? View(*tensor.src[index]) : View(); }
  int32_t integer(int index) const { return ggml_get_op_params_i32(&tensor, index); }
  double real(int index) const { return ggml_get_op_params_f32(&tensor, index); }
  /// A parameter that must not be negative.
  size_t size(int index) const;

  /// Dense memory from the pool, until the node has been queued.
  View temporary(const Sizes& shape, ggml_type type = GGML_TYPE_F32);

  template <class Attributes>
  void run(polydev_operator kind, const Attributes& attributes, const std::vector<View>& inputs,
           const std::vector<View>& outputs) {
    call(kind, std::as_bytes(std::span(&attributes, 1)), inputs, outputs);
  }

  void assign(const std::vector<std::pair<View, Value>>& stores);

  /// Gives `to`.
  View assign(const View& to, In value) {
    assign({{to, value}});
    return to;
  }

  /// Combines `x` along the axes on which `to` has size 1, and gives `to`.
  View reduce(polydev_reduction how, const View& x, const View& to) {
    run(POLYDEV_OPERATOR_REDUCE, polydev_reduce{how}, {x}, {to});
    return to;
  }

  const ggml_tensor& tensor;
  /// ggml may give an elementwise op, a rotary, an RMS norm or a softmax the memory of a source.
  const View out;

 private:
  void call(polydev_operator kind, std::span<const std::byte> attributes,
            const std::vector<View>& inputs, const std::vector<View>& outputs);

  const Device& device_;
  Purpose purpose_;
  std::vector<polydev::Memory> temporaries_;
};

/// Makes a function the one for some ops, when the library is loaded.
struct Register {
  Register(std::initializer_list<ggml_op> ops, const std::function<void(Node&)>& compute);
};

bool supports(const Device& device, const ggml_tensor& node);

/// Whether it takes more than its vendor's own operators.
bool runs_kernels(const Device& device);

/// Queues its nodes.
void run(const Device& device, const ggml_cgraph& graph);

}  // namespace ggml_polydev
