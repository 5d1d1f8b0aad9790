// A framework's own driver calls beside polydev's. It declares the few that it makes, so that it
// needs no SDK. The simulated CUDA driver runs work only when it is waited for, so a missing
// ordering shows as wrong data.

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
int cuMemsetD32Async(void*, unsigned, size_t, void*);
int cuMemcpyDtoHAsync_v2(void*, const void*, size_t, void*);

int clGetPlatformIDs(unsigned, void**, unsigned*);
int clGetDeviceIDs(void*, uint64_t, unsigned, void**, unsigned*);
void* clCreateContext(void*, unsigned, void**, void*, void*, int*);
void* clCreateCommandQueue(void*, void*, uint64_t, int*);
int clGetCommandQueueInfo(void*, unsigned, size_t, void*, size_t*);
int clEnqueueFillBuffer(void*, void*, const void*, size_t, size_t, size_t, unsigned, void*, void*);
int clFinish(void*);
}

static uint32_t first(const void* host) { return *static_cast<const uint32_t*>(host); }

static void an_adopted_cuda_context_is_used_and_left_as_found(void* cuda) {
  void *stream, *current;
  OK(cuStreamCreate(&stream, 1));
  {
    Context context(detail::get<polydev_context*>(polydev_adopt_cuda, nullptr, cuda, stream));
    Memory memory = on_device(context, 1);
    for (uint32_t value : {2, 3}) {
      Export open = memory.export_native(POLYDEV_READ_WRITE);
      EXPECT(open.native().queue == stream);
      THROWS(BUSY, memory.host(POLYDEV_READ));
      OK(cuMemsetD32Async(open.native().address, value, 4, stream));
      open = Export();
      EXPECT(first(memory.host(POLYDEV_READ)) == value);
    }
  }
  OK(cuCtxGetCurrent(&current));
  EXPECT(current == cuda);
  OK(cuStreamSynchronize(stream));
}

static void the_caffe_class_is_ordered_with_the_legacy_stream() {
  ::caffe::SyncedMemory memory(16);
  for (uint32_t value : {5, 6}) {
    OK(cuMemsetD32Async(memory.mutable_gpu_data(), value, 4, nullptr));
    EXPECT(first(memory.cpu_data()) == value);
  }

  uint32_t seen = 0;
  *static_cast<uint32_t*>(memory.mutable_cpu_data()) = 7;
  OK(cuMemcpyDtoHAsync_v2(&seen, memory.gpu_data(), 4, nullptr));
  *static_cast<uint32_t*>(memory.mutable_cpu_data()) = 8;
  memory.async_gpu_push(nullptr);
  memory.gpu_data();
  OK(cuStreamSynchronize(nullptr));
  EXPECT(seen == 7);

  ::caffe::SyncedMemory part(4);
  part.set_gpu_data(static_cast<uint32_t*>(memory.mutable_gpu_data()) + 1);
  memory.cpu_data();
  OK(cuMemsetD32Async(part.mutable_gpu_data(), 10, 1, nullptr));
  EXPECT(first(part.cpu_data()) == 10);

  void* mine;
  OK(cuMemAlloc_v2(&mine, 16));
  {
    ::caffe::SyncedMemory borrower(16);
    borrower.set_gpu_data(mine);
    OK(cuMemsetD32Async(borrower.mutable_gpu_data(), 9, 4, nullptr));
    EXPECT(borrower.gpu_data() == mine && first(borrower.cpu_data()) == 9);
  }
  OK(cuMemFree_v2(mine));
}

static void a_host_kernel_leaves_no_stale_copy_of_a_bare_allocation() {
  const Context& context = polydev::caffe::context();
  auto* words = static_cast<uint32_t*>(detail::get<void*>(polydev_alloc_device, context.get(), 4));
  Kernel reader("reader");
  reader.set_host([](const HostCall&) {});
  context.launch(reader, 1, {arg(POLYDEV_READ, words, 1)});
  OK(cuMemsetD32Async(words, 11, 1, nullptr));
  uint32_t seen;
  copy(&seen, words, 4);
  EXPECT(seen == 11);
  OK(polydev_free(words));
}

static void an_adopted_opencl_queue_is_used_and_left_as_found() {
  const unsigned all_devices = 0xFFFFFFFF, reference_count = 0x1092;
  void *platform, *device;
  OK(clGetPlatformIDs(1, &platform, nullptr));
  OK(clGetDeviceIDs(platform, all_devices, 1, &device, nullptr));
  void* opencl = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  void* queue = clCreateCommandQueue(opencl, device, 0, nullptr);
  {
    Context context(detail::get<polydev_context*>(polydev_adopt_opencl, nullptr, queue));
    Memory memory = on_device(context, 1);
    Export open = memory.export_native(POLYDEV_READ_WRITE);
    const polydev_native_memory native = open.native();
    EXPECT(native.queue == queue && !native.address);
    uint32_t two = 2;
    OK(clEnqueueFillBuffer(queue, native.allocation, &two, 4, native.offset, 16, 0, nullptr, nullptr));
    open = Export();
    EXPECT(first(memory.host(POLYDEV_READ)) == 2);
  }
  unsigned references = 0;
  OK(clFinish(queue));
  OK(clGetCommandQueueInfo(queue, reference_count, sizeof references, &references, nullptr));
  EXPECT(references >= 1);
}

int main() {
  void* cuda;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&cuda, 0));
  OK(cuCtxSetCurrent(cuda));
  an_adopted_cuda_context_is_used_and_left_as_found(cuda);
  the_caffe_class_is_ordered_with_the_legacy_stream();
  a_host_kernel_leaves_no_stale_copy_of_a_bare_allocation();
  an_adopted_opencl_queue_is_used_and_left_as_found();
}
