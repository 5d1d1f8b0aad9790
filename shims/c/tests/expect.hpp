// What the C++ tests share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <polydev_caffe.hpp>

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define OK(call) EXPECT((call) == POLYDEV_OK)
#define FAILS(status, call) EXPECT((call) == POLYDEV_ERROR_##status)
#define THROWS(error, statement) EXPECT(thrown_by([&] { statement; }) == POLYDEV_ERROR_##error)

using namespace polydev;

inline void expect(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: not so: %s\nlast error: %s\n", file, line, text, polydev_last_error());
  std::_Exit(1);
}

inline polydev_status thrown_by(const std::function<void()>& work) try {
  work();
  return POLYDEV_OK;
} catch (const Error& error) {
  return error.status();
}

inline bool is_on(const Context& context, const std::string& backend) {
  return context.info().backend == backend;
}

// to += from
inline Kernel add_kernel() {
  return Kernel("add", R"(
      @group(0) @binding(0) var<storage, read_write> sums: array<u32>;
      @group(0) @binding(1) var<storage, read> terms: array<u32>;
      @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&sums) { sums[id.x] += terms[id.x]; }
      })",
                [](const HostCall& call) {
                  uint32_t* sums = call.write<uint32_t>(0);
                  EXPECT(sums != call.read<uint32_t>(1));
                  for (size_t i = 0; i < call.grid(); ++i) sums[i] += call.read<uint32_t>(1)[i];
                });
}

// Four words of `value` that are current only on the device.
inline Memory on_device(const Context& context, uint32_t value) {
  Memory memory = context.memory(16);
  memory.fill(value);
  memory.device(POLYDEV_READ_WRITE);
  return memory;
}
