// The tensors within an op's arguments and results, however they are nested in lists.
#pragma once

namespace torch_polydev {

/// Calls `visit` with each defined tensor in `value`.
template <typename Visit>
void each_tensor(const IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (value.isList() && !value.isIntList()) {
    for (const IValue& item : value.toListRef()) each_tensor(item, visit);
  }
}

/// Replaces each defined tensor in `value` with what `change` gives. Lists belong to the caller of
/// the op, so they are copied.
template <typename Change>
void change_tensors(IValue& value, const Change& change) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = change(std::move(value).toTensor());
  } else if (value.isList() && !value.isIntList()) {
    c10::impl::GenericList changed(value.toList().elementType());
    for (IValue item : value.toListRef()) {
      change_tensors(item, change);
      changed.push_back(std::move(item));
    }
    value = std::move(changed);
  }
}

/// The last `count` values on `stack`: an op's arguments before the call, and its results after.
inline std::span<IValue> last(Stack& stack, size_t count) { return std::span(stack).last(count); }

}  // namespace torch_polydev
