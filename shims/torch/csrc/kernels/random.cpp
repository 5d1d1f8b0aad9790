// Random numbers from polydev's generator. They run only while that is switched on.

#include "../generator.h"
#include "../route.h"
#include "value.h"

namespace torch_polydev {
namespace {

uint64_t key_for(const Call& call) { return draw_key(call["generator"], call.device.index()); }

const Tensor& draw(const Call& call, const Tensor& out, polydev_random how) {
  require(at::has_internal_overlap(out) != at::MemOverlap::Yes);
  how.seed = key_for(call);
  run(POLYDEV_OPERATOR_RANDOM, how, {}, {out});
  return out;
}

/// From 0 up to 1, for each element of `self`.
Value fractions(const Call& call, const Tensor& self) {
  Tensor out =
      call.empty(self.sizes(), self.scalar_type() == at::kDouble ? at::kDouble : at::kFloat);
  return read(draw(call, out, {POLYDEV_DISTRIBUTION_UNIFORM, {0, 1}}));
}

Results uniform(const Call& call) {
  return {draw(call, call.floats("self"),
               {POLYDEV_DISTRIBUTION_UNIFORM, {call.real("from"), call.real("to")}})};
}

Results normal(const Call& call) {
  return {draw(call, call.floats("self"),
               {POLYDEV_DISTRIBUTION_NORMAL, {call.real("mean"), call.real("std")}})};
}

/// With no upper bound, it gives every whole number that the type holds exactly.
Results whole(const Call& call) {
  Tensor self = call.tensor("self");
  element_of(self.scalar_type());
  require(!c10::isBarebonesUnsignedType(self.scalar_type()));
  int64_t most = AT_DISPATCH_ALL_TYPES_AND3(
      at::kHalf, at::kBFloat16, at::kBool, self.scalar_type(), "random_", [] {
        using Limits = std::numeric_limits<scalar_t>;
        return static_cast<int64_t>((uint64_t{1} << Limits::digits) - Limits::is_integer);
      });
  int64_t least = call["from"].toOptional<int64_t>().value_or(0);
  if (!call["to"].isNone()) {
    require(least < call.integer("to"));
    most = call.integer("to") - 1;
  }
  return {draw(call, self, {.distribution = POLYDEV_DISTRIBUTION_WHOLE, .bounds = {least, most}})};
}

Results bernoulli(const Call& call) {
  Tensor self = call.tensor("self");
  bool is_one = !call["p"].isTensor();
  require(!is_one || (0 <= call.real("p") && call.real("p") <= 1));
  return {assign(
      self, fractions(call, self) < (is_one ? Value(call.real("p")) : read(call.floats("p"))))};
}

/// It never gives zero, by which sampling divides.
Results exponential(const Call& call) {
  Tensor self = call.floats("self");
  require(call.real("lambd") > 0);
  return {assign(self, -log1p(-max(fractions(call, self), 0x1p-24)) / call.real("lambd"))};
}

Results dropout(const Call& call) {
  Tensor input = call.floats("input"), out = at::empty_like(input),
         kept = at::empty_like(input, at::kBool);
  run(POLYDEV_OPERATOR_DROPOUT, polydev_dropout{call.real("p"), key_for(call)}, {input},
      {out, kept});
  return {out, kept};
}

const Register kDistributions[] = {
    {{"uniform_"}, uniform},
    {{"normal_"}, normal},
    {{"random_", "random_.from", "random_.to"}, whole},
    {{"bernoulli_.float", "bernoulli_.Tensor"}, bernoulli},
    {{"exponential_"}, exponential},
    {{"native_dropout"}, dropout, Register::Unclaimed()},
};

/// This op takes no generator, so the fallback would use the CPU's own. Without the kernel, it
/// draws its mask through ops on the device's tensors.
std::tuple<Tensor, Tensor> enter_dropout(const Tensor& input, double p, std::optional<bool> train) {
  static const c10::OperatorHandle op =
      c10::Dispatcher::singleton().findSchemaOrThrow("aten::native_dropout", "");
  bool suits = input.is_floating_point() && input.scalar_type() != at::kDouble && train != false;
  if (!uses_device_generator || !suits || !runs_on_device("aten::native_dropout", input.device()))
    return at::native::native_dropout_cpu(input, p, train);
  Stack stack{input, p, train};
  route(op, &stack);
  return {stack[0].toTensor(), stack[1].toTensor()};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) { library.impl("native_dropout", enter_dropout); }

}  // namespace torch_polydev
