#include "launch.h"

#include <fstream>

namespace torch_polydev {
namespace {

std::string read_shader(const std::string& name) {
  std::string path = Shader::folder() + "/" + name + ".wgsl";
  std::ifstream file(path);
  TORCH_CHECK(file, "cannot read ", path, "; install torch-polydev again");
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

std::string& Shader::folder() {
  static std::string folder;
  return folder;
}

polydev_kernel* Shader::kernel() {
  std::lock_guard lock(mutex_);
  if (kernel_ != nullptr) return kernel_;
  std::string source = read_shader("numbers");
  for (const std::string& file : files_) source += read_shader(file);
  polydev_kernel* made = nullptr;
  check(polydev_kernel_new(("torch." + name_).c_str(), &made));
  check(polydev_kernel_set_source(made, "wgsl", (source + generated_).c_str()));
  check(polydev_kernel_set_device_only(made));
  return kernel_ = made;
}

uint32_t Launch::bind(const Tensor& tensor, Access access) {
  if (!tensor.defined()) {
    arguments_.push_back({polydev_access(access), device_.spare, nullptr, 0, 4});
    return 0;
  }
  Region region = region_of(tensor, access);
  size_t alignment = std::max<size_t>(device_.info.binding_alignment, 8);
  size_t start = region.offset / alignment * alignment;
  size_t end = std::min((region.offset + region.bytes + 3) / 4 * 4, region.backing->bytes);
  require(end - start <= std::min<size_t>(device_.info.max_binding_bytes, UINT32_MAX));
  require(region.offset % tensor.itemsize() == 0);
  bool covers = end - start == region.bytes && tensor.is_non_overlapping_and_dense();
  if (access == Access::Overwrite && !covers) access = Access::ReadWrite;
  arguments_.push_back(
      {polydev_access(access), region.backing->memory, nullptr, start, end - start});
  backings_.emplace_back(region.backing, access == Access::Read);
  return u32(static_cast<int64_t>((region.offset - start) / tensor.itemsize()));
}

void Launch::run(Shader& shader, std::span<const std::byte> parameters,
                 std::array<size_t, 3> grid) {
  // A uniform's size is a multiple of 16 bytes.
  std::array<std::byte, 256> padded = {};
  std::ranges::copy(parameters, padded.begin());
  arguments_.push_back(
      {POLYDEV_SCALAR, nullptr, padded.data(), 0, (parameters.size() + 15) / 16 * 16});
  for (auto [backing, reads] : backings_)
    backing->host.before_kernel(backing->memory, backing->bytes, reads);
  polydev_status status =
      polydev_launch(device_.context, shader.kernel(), arguments_.data(), arguments_.size(),
                     grid[0], grid[1], grid[2], device_.current_stream());
  require(status != POLYDEV_ERROR_UNSUPPORTED);
  check(status);
}

}  // namespace torch_polydev
