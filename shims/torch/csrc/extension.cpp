// What torch_polydev.h offers to other torch extensions.

#include "storage.h"

namespace torch_polydev {
namespace {

Device& device_of(c10::Device device) {
  TORCH_CHECK(device.type() == kPolydev, "Expected a polydev device, but got ", device);
  return device_at(device.index());
}

}  // namespace

TensorMemory memory_of(const Tensor& tensor, bool writes) {
  device_of(tensor.device());
  if (tensor.numel() == 0) return {};
  Region region = region_of(tensor, writes ? Access::ReadWrite : Access::Read);
  region.backing->host.before_kernel(region.backing->memory, region.backing->bytes, !writes);
  return {region.backing->memory, region.offset, region.bytes};
}

polydev_context* context_of(c10::Device device) { return device_of(device).context; }

polydev_stream* current_stream_of(c10::Device device) { return device_of(device).current_stream(); }

polydev_operators* current_operators_of(c10::Device device) {
  return device_of(device).current_operators();
}

}  // namespace torch_polydev
