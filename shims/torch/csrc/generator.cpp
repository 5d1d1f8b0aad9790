#include "generator.h"

#include <ATen/CPUGeneratorImpl.h>

#include "runtime.h"

namespace torch_polydev {
namespace {

struct Generator final : c10::GeneratorImpl {
  Generator(DeviceIndex index, at::Generator host)
      : GeneratorImpl(c10::Device(kPolydev, index),
                      c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        host(std::move(host)) {}

  void set_current_seed(uint64_t seed) override { host.set_current_seed(seed); }
  void set_offset(uint64_t offset) override { host.set_offset(offset); }
  uint64_t get_offset() const override { return host.get_offset(); }
  uint64_t current_seed() const override { return host.current_seed(); }
  uint64_t seed() override { return host.seed(); }
  void set_state(const c10::TensorImpl& state) override {
    host.unsafeGetGeneratorImpl()->set_state(state);
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    return host.unsafeGetGeneratorImpl()->get_state();
  }
  Generator* clone_impl() const override { return new Generator(device_.index(), host.clone()); }

  at::Generator host;
};

struct Defaults {
  std::mutex mutex;
  std::map<DeviceIndex, at::Generator> generators;
  uint64_t seed = c10::detail::getNonDeterministicRandom();
  /// Until the user gives a seed, each device has its own.
  bool seeded = false;
};

}  // namespace

at::Generator new_generator(DeviceIndex index) {
  return at::make_generator<Generator>(index < 0 ? current_device() : index,
                                       at::detail::createCPUGenerator());
}

const at::Generator& default_generator(DeviceIndex index) {
  index = device_at(index).index;
  auto& defaults = forever<Defaults>();
  std::lock_guard lock(defaults.mutex);
  auto [entry, added] = defaults.generators.try_emplace(index);
  if (added) {
    entry->second = new_generator(index);
    entry->second.set_current_seed(defaults.seed + (defaults.seeded ? 0 : index));
  }
  return entry->second;
}

void seed_all(uint64_t seed) {
  auto& defaults = forever<Defaults>();
  std::lock_guard lock(defaults.mutex);
  defaults.seed = seed;
  defaults.seeded = true;
  for (auto& [index, generator] : defaults.generators) generator.set_current_seed(seed);
}

at::Generator host_generator(const IValue& argument, DeviceIndex index) {
  bool given = argument.isGenerator() && argument.toGenerator().defined();
  at::Generator generator = given ? argument.toGenerator() : default_generator(index);
  if (generator.device().type() != kPolydev) return generator;
  return static_cast<Generator*>(generator.unsafeGetGeneratorImpl())->host;
}

uint64_t draw_key(const IValue& argument, DeviceIndex index) {
  at::Generator generator = host_generator(argument, index);
  std::lock_guard lock(generator.mutex());
  return at::check_generator<at::CPUGeneratorImpl>(generator)->random64();
}

}  // namespace torch_polydev
