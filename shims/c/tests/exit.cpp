// Exits with memory in a static and in a thread-local, while another thread is closing a device.

#include <atomic>
#include <thread>

#include "expect.hpp"

static ::caffe::SyncedMemory blob(64);
static Memory kept;
static thread_local Memory kept_by_thread;
static std::atomic<bool> closing(false);

int main() {
  blob.mutable_cpu_data();
  blob.mutable_gpu_data();
  kept = on_device(polydev::caffe::context(), 1);
  kept_by_thread = polydev::caffe::context().pinned_memory(64);
  kept_by_thread.fill(2u);
  kept_by_thread.prefetch();
  std::thread([] {
    kept_by_thread = on_device(Context::open(), 3);
    closing = true;
  }).detach();
  while (!closing) std::this_thread::yield();
}
