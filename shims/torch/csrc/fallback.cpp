#include "fallback.h"

#include "cpu.h"
#include "host.h"
#include "values.h"

namespace torch_polydev {
namespace {

constexpr std::string_view kOverwriteSelf[] = {
    "aten::bernoulli_", "aten::copy_",   "aten::exponential_", "aten::fill_",
    "aten::normal_",    "aten::random_", "aten::uniform_",     "aten::zero_",
};

/// These ops update batch norm's running statistics, and their schemas do not say so.
bool updates_statistics(const c10::FunctionSchema& schema, std::span<const IValue> arguments) {
  if (schema.name() == "aten::native_batch_norm")
    return arguments[*schema.argumentIndexWithName("training")].toBool();
  return schema.name() == "aten::batch_norm_update_stats" ||
         schema.name().starts_with("aten::batch_norm_gather_stats");
}

/// A polydev tensor, and the CPU tensor that stands in for it.
struct Loan {
  Tensor original;
  Access access;
  Tensor stand_in = {};
  /// Where the stand-in's first element is in the host copy. Null if it has memory of its own.
  const void* home = nullptr;
};

class Loans {
 public:
  void add(const Tensor& tensor, Access access) {
    for (Loan& loan : loans_) {
      if (!loan.original.is_alias_of(tensor)) continue;
      // The op may read through one argument what it writes through the other.
      if (loan.access == Access::Overwrite) loan.access = Access::ReadWrite;
      if (access == Access::Overwrite) access = Access::ReadWrite;
    }
    Loan* known = find(&Loan::original, tensor);
    if (known == nullptr) {
      loans_.push_back({tensor, access});
    } else if (access != Access::Read) {
      known->access = access;
    }
  }

  /// An output that is written whole gets a blank stand-in: nothing is downloaded for it, and an op
  /// that fails leaves it as it was.
  void lend() {
    HostViews views;
    for (Loan& loan : loans_) {
      const Tensor& tensor = loan.original;
      bool blank = loan.access == Access::Overwrite && tensor.is_non_overlapping_and_dense() &&
                   !device_at(tensor.get_device()).unified;
      if (blank || tensor.numel() == 0) {
        loan.stand_in = blank_on_cpu(tensor);
      } else {
        loan.stand_in =
            views.of(tensor, loan.access == Access::Read ? Access::Read : Access::ReadWrite);
        loan.home = loan.stand_in.const_data_ptr();
      }
    }
  }

  void settle() {
    for (Loan& loan : loans_) {
      if (loan.access == Access::Read) continue;
      const Tensor& result = loan.stand_in;
      if (loan.home == nullptr) {
        deliver(loan.original, std::move(loan.stand_in));
      } else if (result.const_data_ptr() != loan.home || result.sizes() != loan.original.sizes() ||
                 result.strides() != loan.original.strides()) {
        // The op resized it. It may still lie in the host copy, which delivering can replace.
        deliver(loan.original, result.clone());
      }
    }
  }

  Loan* find(Tensor Loan::* side, const Tensor& tensor) {
    auto found = std::find_if(loans_.begin(), loans_.end(),
                              [&](Loan& it) { return (it.*side).is_same(tensor); });
    return found == loans_.end() ? nullptr : &*found;
  }

 private:
  c10::SmallVector<Loan, 6> loans_;
};

}  // namespace

Access access_to(const c10::FunctionSchema& schema, size_t index,
                 std::span<const IValue> arguments) {
  const c10::Argument& argument = schema.arguments()[index];
  if (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) {
    bool whole = argument.is_out() || std::ranges::count(kOverwriteSelf, schema.name()) != 0;
    // Only ATen promises that an `out` argument is never read.
    return whole && schema.name().starts_with("aten::") ? Access::Overwrite : Access::ReadWrite;
  }
  bool statistic = argument.name().starts_with("running_") && updates_statistics(schema, arguments);
  return statistic ? Access::ReadWrite : Access::Read;
}

void run_on_host(const c10::OperatorHandle& op, Stack& stack, c10::Device device) {
  const c10::FunctionSchema& schema = op.schema();
  for (const c10::Argument& result : schema.returns()) {
    TORCH_CHECK_NOT_IMPLEMENTED(result.alias_info() == nullptr || result.alias_info()->isWrite(),
                                "polydev does not have the view op ", schema.name());
  }
  Loans loans;
  std::span<IValue> arguments = last(stack, schema.arguments().size());
  for (size_t index = 0; index < arguments.size(); index++) {
    each_tensor(arguments[index], [&](const Tensor& tensor) {
      if (on_polydev(tensor)) loans.add(tensor, access_to(schema, index, arguments));
    });
  }
  loans.lend();
  for (size_t index = 0; index < arguments.size(); index++) {
    change_tensors(arguments[index], [&](const Tensor& tensor) {
      return on_polydev(tensor) ? loans.find(&Loan::original, tensor)->stand_in : tensor;
    });
  }

  run_on_cpu(op, stack, device);

  for (IValue& result : last(stack, schema.returns().size())) {
    change_tensors(result, [&](Tensor tensor) {
      Loan* loan = loans.find(&Loan::stand_in, tensor);
      return loan != nullptr ? loan->original : adopt(std::move(tensor), device);
    });
  }
  loans.settle();
}

}  // namespace torch_polydev
