#include "kernel.h"

#include <ATen/EmptyTensor.h>

#include "../route.h"
#include "../values.h"

namespace torch_polydev {
namespace {

/// It is filled while the package is imported, and only read from then on.
struct Registry : std::map<std::string, Ways> {};

struct Claims {
  torch::Library library{torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__,
                         __LINE__};
};

void require_room(const Tensor& out, IntArrayRef shape, at::ScalarType type) {
  require(out.scalar_type() == type && (out.sizes() == shape || out.numel() == 0));
  require(at::has_internal_overlap(out) != at::MemOverlap::Yes);
}

}  // namespace

int64_t dimension(int64_t dim, int64_t rank) {
  rank = std::max<int64_t>(rank, 1);
  require(-rank <= dim && dim < rank);
  return dim < 0 ? dim + rank : dim;
}

bool overlap(const Tensor& one, const Tensor& other) {
  if (!one.is_alias_of(other) || one.numel() == 0 || other.numel() == 0) return false;
  auto start = [](const Tensor& it) { return it.storage_offset() * it.itemsize(); };
  auto end = [](const Tensor& it) {
    return at::detail::computeStorageNbytes(it.sizes(), it.strides(), it.itemsize(),
                                            it.storage_offset());
  };
  return start(one) < end(other) && start(other) < end(one);
}

const IValue& Call::operator[](std::string_view name) const {
  static const IValue none;
  for (size_t index = 0; index < values.size(); index++) {
    if (schema.arguments()[index].name() == name) return values[index];
  }
  return none;
}

Tensor Call::tensor(std::string_view name) const {
  Tensor given = optional(name);
  require(given.defined());
  return given;
}

Tensor Call::floats(std::string_view name) const {
  Tensor given = tensor(name);
  require(given.is_floating_point());
  return given;
}

Tensor Call::optional(std::string_view name) const {
  const IValue& value = (*this)[name];
  if (!value.isTensor() || !value.toTensor().defined()) return {};
  return value.toTensor().device() == device ? value.toTensor() : value.toTensor().to(device);
}

double Call::real(std::string_view name) const {
  at::Scalar value = (*this)[name].toScalar();
  require(!value.isComplex());
  return value.toDouble();
}

at::DimVector Call::per_axis(std::string_view name, int64_t axes, int64_t least) const {
  at::DimVector given = (*this)[name].toDimVector();
  if (given.size() == 1) given.resize(axes, int64_t{given[0]});
  require(std::ssize(given) == axes);
  for (int64_t value : given) require(least <= value && value <= INT32_MAX);
  return given;
}

Tensor Call::target(size_t index) const {
  if (index >= schema.returns().size() || schema.returns()[index].alias_info() == nullptr)
    return {};
  bool has_outs = schema.arguments().back().is_out();
  return values[has_outs ? values.size() - schema.returns().size() + index : 0].toTensor();
}

bool Call::reads(const Tensor& out) const {
  bool found = false;
  for (size_t index = 0; index < values.size() && !schema.arguments()[index].is_out(); index++) {
    each_tensor(values[index], [&](const Tensor& tensor) {
      if (!overlap(tensor, out)) return;
      require(tensor.is_same(out));
      found = true;
    });
  }
  return found;
}

Tensor Call::output(size_t index, IntArrayRef shape, at::ScalarType type,
                    at::MemoryFormat format) const {
  Tensor out = target(index);
  if (out.defined()) require_room(out, shape, type);
  for (size_t earlier = 0; out.defined() && earlier < index; earlier++)
    require(!overlap(target(earlier), out));
  if (!out.defined() || reads(out)) return empty(shape, type, format);
  return out.sizes() == shape ? out : out.resize_(shape, format);
}

Tensor Call::output_from(const Tensor& self) const {
  if (!target(0).is_same(self)) {
    return output(0, self.sizes(), self.scalar_type(), self.suggest_memory_format()).copy_(self);
  }
  require_room(self, self.sizes(), self.scalar_type());
  for (size_t index = 1; index < values.size() && !schema.arguments()[index].is_out(); index++)
    each_tensor(values[index], [&](const Tensor& other) { require(!overlap(other, self)); });
  return self;
}

Tensor Call::empty(IntArrayRef shape, at::ScalarType type, at::MemoryFormat format) const {
  return at::empty(shape, at::device(device).dtype(type), format);
}

void Call::deliver(Results& results) const {
  c10::SmallVector<std::pair<Tensor, IValue*>, 3> copies;
  for (size_t index = 0; index < results.size(); index++) {
    Tensor out = target(index);
    if (!out.defined() || out.is_same(results[index].toTensor())) continue;
    require_room(out, results[index].toTensor().sizes(), results[index].toTensor().scalar_type());
    reads(out);
    copies.emplace_back(out, &results[index]);
  }
  for (auto& [out, result] : copies) {
    if (out.sizes() != result->toTensor().sizes()) out.resize_(result->toTensor().sizes());
    *result = out.copy_(result->toTensor());
  }
}

std::optional<Results> try_kernel(const Kernel& kernel, const Call& call) {
  // The ops that a kernel calls are its own affair.
  at::AutoDispatchBelowADInplaceOrView below_autograd;
  c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  c10::OptionalDeviceGuard on_device(call.device);
  try {
    Results results = kernel(call);
    call.deliver(results);
    return results;
  } catch (const Declined&) {
    return std::nullopt;
  }
}

Register::Register(Names ops, const Kernel& kernel, Unclaimed) {
  for (const char* op : ops) forever<Registry>()[std::string("aten::") + op].kernel = kernel;
}

Register::Register(Names ops, const Kernel& kernel) : Register(ops, kernel, Unclaimed()) {
  for (const char* op : ops)
    forever<Claims>().library.impl(op, torch::CppFunction::makeFromBoxedFunction<&route>());
}

void add_rule(const std::string& op, const Kernel& rule) {
  forever<Registry>()["aten::" + op].rule = rule;
}

const Ways& ways_of(const c10::OperatorName& op) {
  auto& registry = forever<Registry>();
  auto found = registry.find(c10::toString(op));
  return found == registry.end() ? forever<Ways>() : found->second;
}

std::vector<std::string> kernel_names() {
  std::vector<std::string> names;
  for (const auto& [name, ways] : forever<Registry>()) names.push_back(name);
  return names;
}

}  // namespace torch_polydev
