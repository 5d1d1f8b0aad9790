// A framework's own driver calls beside polydev's.

#include "cuda.hpp"

extern "C" {
int clGetPlatformIDs(unsigned, void**, unsigned*);
int clGetDeviceIDs(void*, uint64_t, unsigned, void**, unsigned*);
void* clCreateContext(void*, unsigned, void**, void*, void*, int*);
void* clCreateCommandQueue(void*, void*, uint64_t, int*);
int clGetCommandQueueInfo(void*, unsigned, size_t, void*, size_t*);
int clEnqueueFillBuffer(void*, void*, const void*, size_t, size_t, size_t, unsigned, void*, void*);
int clFinish(void*);
}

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

  reader.set_host([](const HostCall&) { throw Error(POLYDEV_ERROR_INTERNAL, "on purpose"); });
  THROWS(INTERNAL, context.launch(reader, 1, {arg(POLYDEV_READ, words, 1)}));
  OK(cuMemsetD32Async(words, 12, 1, nullptr));
  copy(&seen, words, 4);
  EXPECT(seen == 12);
  OK(polydev_free(words));
}

static void a_swapped_copy_is_reused_only_after_the_callers_kernel() {
  const Context& context = polydev::caffe::context();
  Stream side = context.stream();
  ::caffe::SyncedMemory blob(4096);
  void* former = blob.mutable_gpu_data();
  OK(cuMemsetD32Async(former, 7, 1024, nullptr));
  blob.set_gpu_data(allocate_natively(4096));
  Memory successor = context.memory(4096);
  successor.fill(uint32_t{1}, side);
  side.synchronize();
  context.synchronize();
  // The pool knows that the block is busy, and so gives another stream another one.
  EXPECT(successor.device<void>(POLYDEV_READ) != former);
  EXPECT(first(successor.host(POLYDEV_READ)) == 1);
}

static void pinned_memory_is_reused_only_after_the_callers_copy() {
  Context context = Context::open();
  void* pinned = detail::get<void*>(polydev_alloc_host, context.get(), 4);
  OK(cuMemcpyDtoHAsync_v2(pinned, allocate_natively(4), 4, context.stream().native()));
  OK(polydev_free(pinned));
  void* successor = detail::get<void*>(polydev_alloc_host, context.get(), 4);
  context.synchronize();
  EXPECT(first(successor) == 0);
  OK(polydev_free(successor));
}

static void a_stream_is_not_idle_under_the_callers_work() {
  Context context = Context::open();
  Stream stream = context.default_stream();
  EXPECT(stream.is_idle());
  OK(cuMemsetD32Async(allocate_natively(4), 7, 1, stream.native()));
  EXPECT(!stream.is_idle());
  stream.synchronize();
  EXPECT(stream.is_idle());
}

static Memory import(const Context& context, DLManagedTensorVersioned* tensor) {
  return Memory(detail::get<polydev_memory*>(polydev_dlpack_import, context.get(), tensor, nullptr));
}

static void an_import_is_ordered_with_the_legacy_stream() {
  Context context = Context::open();
  void *word = allocate_natively(4), *pinned;
  OK(cuMemHostAlloc(&pinned, 4, 0));
  const uint64_t read_only = 1;
  for (uint64_t flags : {uint64_t{0}, read_only}) {
    OK(cuMemsetD32Async(word, 5 + flags, 1, nullptr));
    DLManagedTensorVersioned tensor = {1, 0, nullptr, nullptr, flags, one_word(word)};
    EXPECT(first(import(context, &tensor).host(POLYDEV_READ)) == 5 + flags);
  }

  OK(cuMemcpyDtoHAsync_v2(pinned, word, 4, nullptr));
  DLManagedTensorVersioned on_host = {1, 0, nullptr, nullptr, 0, one_word(pinned, kDLCUDAHost)};
  EXPECT(first(import(context, &on_host).host(POLYDEV_READ)) == 6);

  DLManagedTensorVersioned shared = {1, 0, nullptr, nullptr, 0, one_word(word)};
  Memory memory = import(context, &shared);
  memory.fill(uint32_t{8});
  EXPECT(read_natively(memory.device<void>(POLYDEV_READ_WRITE), nullptr) == 8);
  OK(cuMemsetD32Async(word, 9, 1, nullptr));
  EXPECT(first(memory.host(POLYDEV_READ)) == 9);
}

static void an_export_ends_after_the_consumers_work_on_the_legacy_stream() {
  Context context = Context::open();
  Memory memory = context.memory(4);
  memory.fill(uint32_t{1});
  DLTensor layout = one_word(nullptr);
  auto* lent = detail::get<DLManagedTensorVersioned*>(polydev_dlpack_export, memory.get(), &layout,
                                                      POLYDEV_READ_WRITE);
  EXPECT(read_natively(lent->tensor.data, nullptr) == 1);
  OK(cuMemsetD32Async(lent->tensor.data, 2, 1, nullptr));
  lent->deleter(lent);
  EXPECT(first(memory.host(POLYDEV_READ)) == 2);
}

static void a_tensor_of_another_version_stays_the_callers() {
  auto deleter = [](DLManagedTensorVersioned*) { EXPECT(!"the caller would delete it again"); };
  DLManagedTensorVersioned tensor = {2, 0, nullptr, deleter, 0, one_word(nullptr)};
  THROWS(UNSUPPORTED, import(Context::open(), &tensor));
  EXPECT(std::string(polydev_last_error()).find("call its deleter") != std::string::npos);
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
  an_adopted_cuda_context_is_used_and_left_as_found(start_cuda());
  the_caffe_class_is_ordered_with_the_legacy_stream();
  a_host_kernel_leaves_no_stale_copy_of_a_bare_allocation();
  a_swapped_copy_is_reused_only_after_the_callers_kernel();
  pinned_memory_is_reused_only_after_the_callers_copy();
  a_stream_is_not_idle_under_the_callers_work();
  an_import_is_ordered_with_the_legacy_stream();
  an_export_ends_after_the_consumers_work_on_the_legacy_stream();
  a_tensor_of_another_version_stays_the_callers();
  an_adopted_opencl_queue_is_used_and_left_as_found();
}
