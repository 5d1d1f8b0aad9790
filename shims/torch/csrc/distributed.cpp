// Collectives. The process group's CPU backend runs each on CPU tensors, and what it wrote goes to
// the host copies when it is waited for, or else when those are next used.

#include <c10/util/ScopeExit.h>

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "host.h"
#include "values.h"

namespace torch_polydev {
namespace {

/// Whether this thread is copying a collective's results, which is a use of their regions too.
thread_local bool delivering = false;

/// The tensors of one collective. They are copies, since it runs on after the op has returned,
/// while kernels may use the rest of a storage.
class Exchange {
 public:
  explicit Exchange(bool receives) : receives(receives) {}

  /// A receive does not say when it has finished, so only a change in its bytes tells.
  const bool receives;

  Tensor send(const Tensor& tensor, bool written) {
    if (!on_polydev(tensor)) return tensor;
    Tensor copy = host_view(tensor, Access::Read).clone(at::MemoryFormat::Contiguous);
    bool lands = written && tensor.numel() != 0;
    pairs_.push_back({tensor, copy, lands ? region_of(tensor, Access::Read) : Region{},
                      receives ? copy.clone() : Tensor()});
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

  bool writes(const Region& region) const {
    return std::ranges::any_of(pairs_, [&](const Pair& pair) {
      const Region& own = pair.written;
      return own.backing == region.backing && own.offset < region.offset + region.bytes &&
             region.offset < own.offset + own.bytes;
    });
  }

  /// Copies what has arrived so far. After the `last` time, this does nothing.
  void deliver(bool last) {
    std::lock_guard lock(mutex_);
    if (finished_) return;
    delivering = true;
    auto done = c10::make_scope_exit([] { delivering = false; });
    for (const Pair& pair : pairs_) {
      if (!pair.written.backing) continue;
      if (!receives) {
        host_view(pair.original, Access::Overwrite).copy_(pair.copy);
      } else if (std::memcmp(pair.seen.data_ptr(), pair.copy.data_ptr(), pair.copy.nbytes()) != 0) {
        host_view(pair.original, Access::Overwrite).copy_(pair.seen.copy_(pair.copy));
      }
    }
    finished_ = last;
  }

  void finish() { deliver(true); }
  bool is_finished() const { return finished_; }

 private:
  struct Pair {
    Tensor original, copy;
    /// It has no backing if the collective only reads the tensor.
    Region written;
    /// For a receive, what the copy held when it was last delivered.
    Tensor seen;
  };

  std::vector<Pair> pairs_;
  std::mutex mutex_;
  std::atomic<bool> finished_ = false;
};

/// The collectives that nobody has waited for. On the CPU their results appear all the same.
class Unwaited {
 public:
  /// A receive is cancelled with its last reference, so it is watched only while the caller holds
  /// it.
  void add(const c10::intrusive_ptr<c10d::Work>& work, std::shared_ptr<Exchange> exchange) {
    for (const Entry& entry : entries()) entry.update(/*is_needed=*/false);
    std::lock_guard lock(mutex_);
    entries_.push_back({exchange, exchange->receives ? nullptr : work, Weak(work)});
    before_use = [](const Region& region) { forever<Unwaited>().deliver_to(region); };
  }

  /// Lets go of the tensors of those that have finished.
  void prune() { entries(); }

 private:
  using Weak = c10::weak_intrusive_ptr<c10d::Work>;

  struct Entry {
    std::shared_ptr<Exchange> exchange;
    c10::intrusive_ptr<c10d::Work> collective;
    Weak receive;

    bool has_failed() const {
      return collective && collective->isCompleted() && collective->exception();
    }

    void update(bool is_needed) const {
      bool over = collective ? collective->isCompleted() && !has_failed() : receive.expired();
      if (over || (is_needed && !collective)) exchange->deliver(over);
    }
  };

  void deliver_to(const Region& region) {
    if (delivering) return;
    for (const Entry& entry : entries()) {
      if (entry.exchange->writes(region)) entry.update(/*is_needed=*/true);
    }
  }

  /// Those that are still open. The rest are forgotten.
  std::vector<Entry> entries() {
    std::vector<Entry> all;  // It outlives the lock, since freeing a tensor may need Python's.
    std::lock_guard lock(mutex_);
    all.swap(entries_);
    std::ranges::copy_if(all, std::back_inserter(entries_), [](const Entry& entry) {
      return !entry.exchange->is_finished() && !entry.has_failed();
    });
    if (entries_.empty()) before_use = nullptr;
    return entries_;
  }

  std::mutex mutex_;
  std::vector<Entry> entries_;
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
    forever<Unwaited>().prune();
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
  auto exchange = std::make_shared<Exchange>(schema.name().starts_with("c10d::recv"));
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
      auto work = result.toCustomClass<c10d::Work>();
      if (schema.name() != "c10d::send") forever<Unwaited>().add(work, exchange);
      result = c10::intrusive_ptr<c10d::Work>(c10::make_intrusive<Work>(std::move(work), exchange));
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
