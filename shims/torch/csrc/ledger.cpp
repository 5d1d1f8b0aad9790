#include "ledger.h"

#include "runtime.h"

namespace torch_polydev {
namespace {

struct Ledger {
  std::mutex mutex;
  std::vector<std::string> force_fallback, autocompare;
  std::unordered_map<c10::OperatorName, std::pair<std::optional<Plan>, Tally>> ops;
};

std::string short_name(const std::string& name) {
  return name.starts_with("aten::") ? name.substr(6) : name;
}

/// `softmax` names `aten::_softmax.out`, and so does each longer form of that.
bool matches(const std::vector<std::string>& patterns, const c10::OperatorName& op) {
  std::string name = short_name(op.name), overload = "." + op.overload_name;
  size_t first = name.find_first_not_of('_');
  std::string forms[] = {name.substr(first, name.find_last_not_of('_') + 1 - first), name,
                         name + overload, op.name, op.name + overload};
  bool found = false;
  for (const std::string& pattern : patterns) {
    for (const std::string& form : forms) {
      if (!found) check(polydev_pattern_matches(pattern.c_str(), form.c_str(), &found));
    }
  }
  return found;
}

}  // namespace

Plan plan_for(const c10::OperatorName& op) {
  // All devices are opened with one config.
  const Device& configured = device_at(0);
  auto& ledger = forever<Ledger>();
  std::lock_guard lock(ledger.mutex);
  auto& [plan, tally] = ledger.ops[op];
  if (!plan) {
    plan = Plan{&ways_of(op),
                matches(configured.force_fallback, op) || matches(ledger.force_fallback, op),
                matches(configured.autocompare, op) || matches(ledger.autocompare, op), &tally};
  }
  return *plan;
}

void count(const Plan& plan, const Tally& more) {
  std::lock_guard lock(forever<Ledger>().mutex);
  Tally& tally = *plan.tally;
  tally.on_device += more.on_device;
  tally.on_host += more.on_host;
  tally.on_host_with_floats += more.on_host_with_floats;
  tally.declined += more.declined;
  tally.compared += more.compared;
  tally.largest_difference = std::max(tally.largest_difference, more.largest_difference);
}

void set_patterns(std::vector<std::string> force_fallback, std::vector<std::string> autocompare) {
  auto& ledger = forever<Ledger>();
  std::lock_guard lock(ledger.mutex);
  ledger.force_fallback = std::move(force_fallback);
  ledger.autocompare = std::move(autocompare);
  for (auto& [name, op] : ledger.ops) op.first.reset();
}

std::vector<std::pair<std::string, Tally>> tallies() {
  auto& ledger = forever<Ledger>();
  std::lock_guard lock(ledger.mutex);
  std::vector<std::pair<std::string, Tally>> all;
  all.reserve(ledger.ops.size());
  for (auto& [name, op] : ledger.ops) all.emplace_back(short_name(name.name), op.second);
  return all;
}

void reset_tallies() {
  auto& ledger = forever<Ledger>();
  std::lock_guard lock(ledger.mutex);
  for (auto& [name, op] : ledger.ops) op.second = {};
}

}  // namespace torch_polydev
