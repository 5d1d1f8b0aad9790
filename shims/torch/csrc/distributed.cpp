// Collectives. The process group's CPU backend runs each on CPU tensors, and what it wrote goes to
// the host copies when it has finished.

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "host.h"
#include "values.h"

namespace torch_polydev {
namespace {

/// The tensors of one collective. They are copies, since it runs on after the op has returned,
/// while kernels may use the rest of a storage.
class Exchange {
 public:
  Tensor send(const Tensor& tensor, bool written) {
    if (!on_polydev(tensor)) return tensor;
    Tensor copy = host_view(tensor, Access::Read).clone(at::MemoryFormat::Contiguous);
    pairs_.push_back({tensor, copy, written});
    return copy;
  }

  Tensor original_of(const Tensor& copy) const {
    auto found =
        std::ranges::find_if(pairs_, [&](const Pair& pair) { return pair.copy.is_same(copy); });
    return found != pairs_.end() ? found->original : copy;
  }

  IValue originals_of(IValue value) const {
    change_tensors(value, [&](const Tensor& copy) { return original_of(copy); });
    return value;
  }

  void finish() {
    std::lock_guard lock(mutex_);
    if (finished_) return;
    for (const Pair& pair : pairs_) {
      if (pair.written) host_view(pair.original, Access::Overwrite).copy_(pair.copy);
    }
    finished_ = true;
  }

 private:
  struct Pair {
    Tensor original, copy;
    bool written;
  };

  std::vector<Pair> pairs_;
  std::mutex mutex_;
  bool finished_ = false;
};

class Work final : public c10d::Work {
 public:
  Work(c10::intrusive_ptr<c10d::Work> inner, std::shared_ptr<Exchange> exchange)
      : c10d::Work(-1, inner->retrieveOpType()),
        inner_(std::move(inner)),
        exchange_(std::move(exchange)) {}

  bool wait(std::chrono::milliseconds timeout) override {
    bool done = inner_->wait(timeout);
    if (done) exchange_->finish();
    return done;
  }

  bool isCompleted() override {
    bool done = inner_->isCompleted();
    if (done && !inner_->exception()) exchange_->finish();
    return done;
  }

  std::vector<Tensor> result() override {
    std::vector<Tensor> tensors = inner_->result();
    exchange_->finish();
    return exchange_->originals_of(tensors).toTensorVector();
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    auto future = inner_->getFuture();
    auto finish = [exchange = exchange_](c10::ivalue::Future& done) {
      IValue value = done.value();
      exchange->finish();
      return exchange->originals_of(std::move(value));
    };
    return future->then(finish, future->elementType());
  }

  bool isSuccess() const override { return inner_->isSuccess(); }
  std::exception_ptr exception() const override { return inner_->exception(); }
  int sourceRank() const override { return inner_->sourceRank(); }
  void abort() override { inner_->abort(); }

 private:
  c10::intrusive_ptr<c10d::Work> inner_;
  std::shared_ptr<Exchange> exchange_;
};

void collective(const c10::OperatorHandle& op, Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  auto exchange = std::make_shared<Exchange>();
  std::span<IValue> arguments = last(*stack, schema.arguments().size());
  for (size_t index = 0; index < arguments.size(); index++) {
    // These schemas do not mark what is written.
    bool written =
        schema.name() != "c10d::send" && !schema.arguments()[index].name().starts_with("input");
    change_tensors(arguments[index],
                   [&](const Tensor& tensor) { return exchange->send(tensor, written); });
  }
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  for (IValue& result : last(*stack, schema.returns().size())) {
    if (result.isCustomClass()) {
      result = c10::intrusive_ptr<c10d::Work>(
          c10::make_intrusive<Work>(result.toCustomClass<c10d::Work>(), exchange));
    } else {
      result = exchange->originals_of(std::move(result));
    }
  }
}

struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace

TORCH_LIBRARY_IMPL(c10d, PrivateUse1, library) {
  // PyTorch's own kernels look for a backend that takes our tensors, and it warns of replacing
  // them.
  Silence silence;
  c10::WarningUtils::WarningHandlerGuard guard(&silence);
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (name.getNamespace() == "c10d" &&
        dispatcher.findOp(name)->hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1)) {
      library.impl(c10::toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<&collective>());
    }
  }
}

}  // namespace torch_polydev
