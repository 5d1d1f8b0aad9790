// The few calls of the CUDA driver that the tests make, declared here so that they need no SDK. The
// simulated driver runs work only when it is waited for, so a missing ordering shows as wrong data.
#pragma once

#include "expect.hpp"

extern "C" {
int cuInit(unsigned);
int cuDevicePrimaryCtxRetain(void**, int);
int cuCtxSetCurrent(void*);
int cuCtxGetCurrent(void**);
int cuStreamCreate(void**, unsigned);
int cuStreamSynchronize(void*);
int cuMemAlloc_v2(void**, size_t);
int cuMemFree_v2(void*);
int cuMemHostAlloc(void**, size_t, unsigned);
int cuMemsetD32Async(void*, unsigned, size_t, void*);
int cuMemcpyDtoHAsync_v2(void*, const void*, size_t, void*);

void cudaSimSet(const char*, const char*);
uint64_t cudaSimCount(const char*);
}

// Makes the first device's primary context the current one, and returns it.
inline void* start_cuda() {
  void* cuda;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&cuda, 0));
  OK(cuCtxSetCurrent(cuda));
  return cuda;
}

inline void* allocate_natively(size_t bytes) {
  void* address;
  OK(cuMemAlloc_v2(&address, bytes));
  return address;
}

inline uint32_t read_natively(const void* address, void* stream) {
  uint32_t word = 0;
  OK(cuMemcpyDtoHAsync_v2(&word, address, 4, stream));
  OK(cuStreamSynchronize(stream));
  return word;
}

inline uint32_t first(const void* host) { return *static_cast<const uint32_t*>(host); }

// DLPack 1.0's structs, which polydev.h only names.
struct DLTensor {
  void* data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void* manager;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor tensor;
};

constexpr int32_t kDLCUDA = 2, kDLCUDAHost = 3;

// A tensor of one unsigned word.
inline DLTensor one_word(void* data, int32_t device_type = kDLCUDA) {
  return {data, device_type, 0, 0, 1, 32, 1, nullptr, nullptr, 0};
}
