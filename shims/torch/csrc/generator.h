// Random numbers. A polydev generator is a CPU generator of its own, so a seed gives the CPU's
// values. Where the device draws the numbers, that generator gives each op a key for polydev's.
#pragma once

namespace torch_polydev {

at::Generator new_generator(DeviceIndex index);

const at::Generator& default_generator(DeviceIndex index);

/// Seeds every device's default generator, and opens no device.
void seed_all(uint64_t seed);

/// The CPU generator behind an op's argument. None is the device's default one, and a CPU generator
/// stands for itself.
at::Generator host_generator(const IValue& generator, DeviceIndex index);

/// Draws a key from that generator.
uint64_t draw_key(const IValue& generator, DeviceIndex index);

inline std::atomic<bool> uses_device_generator = false;

}  // namespace torch_polydev
