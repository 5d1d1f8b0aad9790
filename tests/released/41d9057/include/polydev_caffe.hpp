// A class with the interface and behaviour of Caffe's SyncedMemory, on any polydev device. Include
// this in place of caffe/syncedmem.hpp, and leave syncedmem.cpp out of the build.

#ifndef POLYDEV_CAFFE_HPP
#define POLYDEV_CAFFE_HPP

#include <polydev.hpp>

struct CUstream_st;

namespace polydev {
namespace caffe {

// The context of each SyncedMemory that is not given one: the device that config selects, opened at
// first use. On CUDA it works on the legacy default stream. It is never closed, so statics may use it.
inline const Context& context() {
  static const Context* const opened =
      new Context(detail::get<polydev_context*>(polydev_open_on_legacy_stream, nullptr));
  return *opened;
}

// Call a mutable_ accessor again before each write. Pointers stay the same until a set_ call.
class SyncedMemory {
 public:
  enum SyncedHead { UNINITIALIZED, HEAD_AT_CPU, HEAD_AT_GPU, SYNCED };

  SyncedMemory() : SyncedMemory(0) {}
  explicit SyncedMemory(size_t size) : size_(size) {}
  // `context` must outlive it.
  SyncedMemory(size_t size, const Context& context) : size_(size), context_(&context) {}
  SyncedMemory(const SyncedMemory&) = delete;
  SyncedMemory& operator=(const SyncedMemory&) = delete;

  SyncedHead head() const { return head_; }
  size_t size() const { return size_; }

  const void* cpu_data() { return to_cpu(POLYDEV_READ); }
  void* mutable_cpu_data() { return to_cpu(POLYDEV_READ_WRITE); }

  // On CUDA, a device address. Elsewhere, a token for polydev::copy and Context::launch.
  const void* gpu_data() { return to_gpu(POLYDEV_READ); }
  void* mutable_gpu_data() { return to_gpu(POLYDEV_READ_WRITE); }

  // The caller keeps ownership of `data`.
  void set_cpu_data(void* data) {
    polydev_pointer_info info = pointer_info(data);
    if (info.kind != POLYDEV_POINTER_DEVICE && info.memory == memory() && data == cpu_) {
      host(POLYDEV_OVERWRITE);
    } else {
      check(polydev_memory_borrow_host(memory(), data, nullptr, nullptr));
    }
    cpu_ = data;
    head_ = HEAD_AT_CPU;
  }

  // `data` is a device pointer from polydev, at any offset, or on CUDA any device address. The
  // caller keeps ownership of it.
  void set_gpu_data(void* data) {
    polydev_pointer_info info = pointer_info(data);
    if (info.kind == POLYDEV_POINTER_UNKNOWN && std::string(home().info().backend) == "cuda") {
      check(polydev_memory_borrow_device(memory(), data, 0, nullptr, nullptr));
      shared_gpu_ = nullptr;
    } else if (info.kind != POLYDEV_POINTER_DEVICE || info.bytes < size_) {
      throw Error(POLYDEV_ERROR_INVALID_ARGUMENT,
                  "set_gpu_data needs a device pointer that has at least size() bytes");
    } else if (info.memory == memory()) {
      device(POLYDEV_READ_WRITE);
      shared_gpu_ = nullptr;
    } else {
      shared_gpu_ = data;
    }
    head_ = HEAD_AT_GPU;
  }

  // Starts the upload. Later uses wait for it, so the stream need not be synchronized.
  void async_gpu_push(const Stream& stream) {
    if (head_ != HEAD_AT_CPU) {
      throw Error(POLYDEV_ERROR_INVALID_ARGUMENT, "async_gpu_push needs the head at the CPU");
    } else if (shared_gpu_) {
      copy(shared_gpu_, host(POLYDEV_READ), size_, stream);
    } else {
      check(polydev_memory_prefetch(memory(), 0, size_, stream.get()));
    }
    head_ = SYNCED;
    uploading_ = true;
  }

  // For a cudaStream_t. The upload runs on a stream of polydev's, and gpu_data waits for it.
  void async_gpu_push(CUstream_st*) {
    if (!push_stream_ && home().has("streams")) push_stream_ = home().stream();
    async_gpu_push(push_stream_);
  }

 private:
  const Context& home() const { return context_ ? *context_ : context(); }

  // Making a SyncedMemory opens no device, so that one can be a static, or be made before a fork.
  polydev_memory* memory() {
    if (!memory_) memory_ = home().memory(size_);
    return memory_.get();
  }
  void* host(polydev_access access) {
    return detail::get<void*>(polydev_memory_host, memory(), 0, size_, access);
  }
  void* device(polydev_access access) {
    return detail::get<void*>(polydev_memory_device, memory(), 0, size_, access);
  }
  // The owner of those bytes must learn that they are used.
  void* shared_device(polydev_access access) {
    polydev_pointer_info info = pointer_info(shared_gpu_);
    detail::get<void*>(polydev_memory_device, info.memory, info.offset, size_, access);
    return shared_gpu_;
  }

  void* to_cpu(polydev_access access) {
    if (shared_gpu_ && head_ == HEAD_AT_GPU) copy(host(POLYDEV_OVERWRITE), shared_gpu_, size_);
    cpu_ = host(access);
    move_head(access, HEAD_AT_CPU, HEAD_AT_GPU);
    return cpu_;
  }

  void* to_gpu(polydev_access access) {
    if (shared_gpu_ && head_ == HEAD_AT_CPU) copy(shared_gpu_, host(POLYDEV_READ), size_);
    void* pointer = shared_gpu_ ? shared_device(access) : device(access);
    // Caffe's upload has finished when this returns, so the data is there for any stream.
    if (uploading_ || head_ == HEAD_AT_CPU || head_ == UNINITIALIZED) {
      if (std::string(home().info().backend) == "cuda") home().default_stream().synchronize();
      uploading_ = false;
    }
    move_head(access, HEAD_AT_GPU, HEAD_AT_CPU);
    return pointer;
  }

  void move_head(polydev_access access, SyncedHead here, SyncedHead there) {
    if (access != POLYDEV_READ || head_ == UNINITIALIZED) {
      head_ = here;
    } else if (head_ == there) {
      head_ = SYNCED;
    }
  }

  size_t size_;
  const Context* context_ = nullptr;
  SyncedHead head_ = UNINITIALIZED;
  Memory memory_;
  Stream push_stream_;
  void* cpu_ = nullptr;
  // Part of another memory's device copy, which stands in for this one's.
  void* shared_gpu_ = nullptr;
  bool uploading_ = false;
};

}  // namespace caffe
}  // namespace polydev

#ifndef POLYDEV_NO_CAFFE_NAMESPACE
namespace caffe {
using polydev::caffe::SyncedMemory;
}
#endif

#endif  // POLYDEV_CAFFE_HPP
