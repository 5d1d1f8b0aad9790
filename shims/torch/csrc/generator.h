// Random numbers. A polydev generator is a CPU generator of its own, so a seed gives the CPU's
// values.
#pragma once

namespace torch_polydev {

at::Generator new_generator(DeviceIndex index);

const at::Generator& default_generator(DeviceIndex index);

/// Seeds every device's default generator, and opens no device.
void seed_all(uint64_t seed);

/// The CPU generator behind `generator`. A CPU generator stands for itself.
at::Generator host_generator(const at::Generator& generator);

}  // namespace torch_polydev
