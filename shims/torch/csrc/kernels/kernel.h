// What a device kernel is: a function from an op's arguments to its results, which may decline.
//
// A kernel declines whatever it does not handle, and that includes wrong arguments: the CPU's
// kernel then raises the usual error. It must decline before it changes an argument that the op
// also reads.
#pragma once

namespace torch_polydev {

struct Declined {};

inline void require(bool condition) {
  if (!condition) throw Declined();
}

/// The place of `dim`, which may count from the end. A tensor with no dimensions counts as having
/// one.
int64_t dimension(int64_t dim, int64_t rank);

/// `tensor`, with one dimension if it has none.
inline Tensor with_an_axis(const Tensor& tensor) {
  return tensor.dim() == 0 ? tensor.unsqueeze(0) : tensor;
}

/// Whether the bytes from the first element to the last of one tensor meet those of the other.
bool overlap(const Tensor& one, const Tensor& other);

/// An undefined tensor is a result that nobody asked for.
using Results = c10::SmallVector<IValue, 3>;

/// An op's arguments, by name.
class Call {
 public:
  Call(const c10::FunctionSchema& schema, std::span<const IValue> values, c10::Device device)
      : schema(schema), values(values), device(device) {}

  /// None, if this overload has no such argument.
  const IValue& operator[](std::string_view name) const;

  /// A tensor on the device, even if it was given as a scalar on the CPU.
  Tensor tensor(std::string_view name) const;

  /// The same, which must hold floats.
  Tensor floats(std::string_view name) const;

  /// The same as `tensor`, or an undefined tensor where none was given.
  Tensor optional(std::string_view name) const;

  bool flag(std::string_view name) const { return (*this)[name].toOptional<bool>() == true; }
  int64_t integer(std::string_view name) const { return (*this)[name].toInt(); }
  double real(std::string_view name) const;

  /// A list with a value for each of `axes`, which may be given once for all.
  at::DimVector per_axis(std::string_view name, int64_t axes, int64_t least) const;

  /// The argument that gets the result at `index`: an `out`, or `self` for an op in place. It is
  /// undefined if that result is new.
  Tensor target(size_t index) const;

  /// Where to compute the result at `index`. It shares no memory with an argument that is read.
  Tensor output(size_t index, IntArrayRef shape, at::ScalarType type,
                at::MemoryFormat format = at::MemoryFormat::Contiguous) const;

  /// Where to compute an op's one result by changing some elements of `self`, which it holds.
  Tensor output_from(const Tensor& self) const;

  Tensor empty(IntArrayRef shape, at::ScalarType type,
               at::MemoryFormat format = at::MemoryFormat::Contiguous) const;

  /// Copies each result that is not in its target there.
  void deliver(Results& results) const;

  const c10::FunctionSchema& schema;
  const std::span<const IValue> values;
  const c10::Device device;

 private:
  /// Whether an argument that is read is exactly `out`. It declines any other overlap.
  bool reads(const Tensor& out) const;
};

using Kernel = std::function<Results(const Call&)>;

/// The results, each in its target, or nothing if the kernel declines.
std::optional<Results> try_kernel(const Kernel& kernel, const Call& call);

using Names = std::initializer_list<const char*>;

/// Adds a kernel for ops such as `mm.out` when the library is loaded. Those ops then arrive whole,
/// even if PyTorch could take them apart.
struct Register {
  /// For an op that has an entry point of its own, which routes it.
  struct Unclaimed {};

  Register(Names ops, const Kernel& kernel);
  Register(Names ops, const Kernel& kernel, Unclaimed);
};

/// Adds a rule: a kernel that is made of other ops, and so works on the CPU's tensors too.
void add_rule(const std::string& op, const Kernel& rule);

/// The ways to run one overload on the device, in the order in which they are tried.
struct Ways {
  Kernel kernel, rule;
};

const Ways& ways_of(const c10::OperatorName& op);

/// The name of every op that has a kernel or a rule, with its overload.
std::vector<std::string> kernel_names();

}  // namespace torch_polydev
