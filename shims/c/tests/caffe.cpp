// The Caffe class, on the device that POLYDEV_DEVICE selects.

#include "expect.hpp"

using ::caffe::SyncedMemory;

static uint32_t* words(const void* pointer) {
  return static_cast<uint32_t*>(const_cast<void*>(pointer));
}

static void double_on_device(uint32_t* x, size_t count) {
  static const Kernel add = add_kernel();
  polydev::caffe::context().launch(
      add, count, {arg(POLYDEV_READ_WRITE, x, count), arg(POLYDEV_READ, x, count)});
}

static void the_head_moves_as_in_caffe(size_t size) {
  SyncedMemory memory(size), other(size);
  EXPECT(memory.head() == SyncedMemory::UNINITIALIZED && memory.size() == size);
  const void* cpu = memory.cpu_data();
  EXPECT(memory.head() == SyncedMemory::HEAD_AT_CPU);
  const void* gpu = memory.gpu_data();
  EXPECT(memory.head() == SyncedMemory::SYNCED);
  EXPECT(memory.mutable_gpu_data() == gpu && memory.head() == SyncedMemory::HEAD_AT_GPU);
  EXPECT(memory.cpu_data() == cpu && memory.head() == SyncedMemory::SYNCED);
  EXPECT(memory.mutable_cpu_data() == cpu && memory.head() == SyncedMemory::HEAD_AT_CPU);
  other.gpu_data();
  EXPECT(other.head() == SyncedMemory::HEAD_AT_GPU);
  EXPECT(size == 0 || *words(other.cpu_data()) == 0);
}

static void set_cpu_data_uses_the_callers_memory() {
  uint32_t mine[2] = {1, 2};
  SyncedMemory memory(sizeof mine);
  memory.set_cpu_data(memory.mutable_cpu_data());
  const void* gpu = memory.mutable_gpu_data();
  memory.set_cpu_data(mine);
  EXPECT(memory.head() == SyncedMemory::HEAD_AT_CPU && memory.mutable_gpu_data() == gpu);
  double_on_device(words(gpu), 2);
  EXPECT(memory.cpu_data() == mine && mine[1] == 4);
  THROWS(INVALID_ARGUMENT, memory.set_cpu_data(nullptr));
  THROWS(INVALID_ARGUMENT, memory.set_cpu_data(words(gpu)));
}

static void set_gpu_data_shares_part_of_a_flat_buffer() {
  SyncedMemory flat(32), part(8);
  words(flat.mutable_cpu_data())[3] = 5;
  uint32_t* all = words(flat.mutable_gpu_data());
  part.set_gpu_data(all + 3);
  EXPECT(part.head() == SyncedMemory::HEAD_AT_GPU && *words(part.cpu_data()) == 5);
  words(part.mutable_cpu_data())[1] = 6;
  EXPECT(part.mutable_gpu_data() == all + 3);
  double_on_device(all, 8);
  EXPECT(words(part.cpu_data())[1] == 12 && words(flat.cpu_data())[3] == 10);
  THROWS(INVALID_ARGUMENT, part.set_gpu_data(all + 7));
}

static void a_push_is_waited_for() {
  SyncedMemory memory(4);
  THROWS(INVALID_ARGUMENT, memory.async_gpu_push(nullptr));
  *words(memory.mutable_cpu_data()) = 8;
  memory.async_gpu_push(nullptr);
  EXPECT(memory.head() == SyncedMemory::SYNCED);
  double_on_device(words(memory.mutable_gpu_data()), 1);
  EXPECT(*words(memory.cpu_data()) == 16);
}

int main() {
  the_head_moves_as_in_caffe(0);
  the_head_moves_as_in_caffe(10);
  set_cpu_data_uses_the_callers_memory();
  set_gpu_data_shares_part_of_a_flat_buffer();
  a_push_is_waited_for();
}
