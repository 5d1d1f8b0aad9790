// The C ABI with each call of the simulated CUDA driver failing in turn, and with host kernels that
// fail. After any error a word has its old value or its new one, and the caller's own kernels and
// polydev go on seeing each other's writes.

#include "cuda.hpp"

// The driver calls of the test itself are neither counted nor made to fail.
class Spared {
 public:
  Spared() : left_(cudaSimCount("calls_until_failure")) { cudaSimSet("FAIL_CALL", "0"); }
  ~Spared() { cudaSimSet("FAIL_CALL", std::to_string(left_).c_str()); }

 private:
  uint64_t left_;
};

constexpr uint32_t kOldest = 1, kOld = 2, kNew = 3, kLater = 4;

// Sets its first argument to kNew on the host, and then fails if its second says so.
static int32_t set(void*, const polydev_host_arg* args, size_t, const size_t*) {
  if (args[0].writable) *static_cast<uint32_t*>(args[0].data) = kNew;
  return first(args[1].data);
}

struct Rig {
  Context context = Context::open();
  Stream side = context.stream();
  void* queue = context.default_stream().native();
  Kernel on_host{"on_host"}, add = add_kernel();
  Memory ones = on_device(context, kNew - kOld);

  Rig() { OK(polydev_kernel_set_host(on_host.get(), set, nullptr, nullptr)); }

  polydev_status launch_on_host(polydev_arg word, uint32_t fails) {
    polydev_arg args[] = {word, scalar(fails)};
    return polydev_launch(context.get(), on_host.get(), args, 2, 1, 1, 1, nullptr);
  }
};

using ByPointer = std::function<polydev_status(Rig&, uint32_t*)>;
using ByHandle = std::function<polydev_status(Rig&, Memory&)>;

// Calls `attempt` with the first driver call failing, then the second, until none is left to fail.
static void sweep(const std::function<void(const std::function<void()>& arm)>& attempt) {
  for (const char* functions : {"cuMem", "cuEvent", "cuStream", "cuLaunch"}) {
    cudaSimSet("FAIL_ONLY", functions);
    for (int call = 1;; call++) {
      attempt([&] { cudaSimSet("FAIL_CALL", std::to_string(call).c_str()); });
      bool was_spared = cudaSimCount("calls_until_failure") > 0;
      cudaSimSet("FAIL_CALL", "0");
      if (was_spared) break;
    }
  }
}

static int failures = 0;

static void expect_old_or_new(uint32_t word, polydev_status status, bool writes) {
  failures += status == POLYDEV_ERROR_DRIVER;
  EXPECT(word == (writes ? kNew : kOld) || (word == kOld && status != POLYDEV_OK));
}

static void replay(Rig& rig, bool writes, const ByPointer& call) {
  sweep([&](const std::function<void()>& arm) {
    auto* word =
        static_cast<uint32_t*>(detail::get<void*>(polydev_alloc_device, rig.context.get(), 4));
    OK(cuMemsetD32Async(word, kOld, 1, rig.queue));
    arm();
    polydev_status status = call(rig, word);
    Spared spared;
    expect_old_or_new(read_natively(word, rig.queue), status, writes);
    OK(cuMemsetD32Async(word, kLater, 1, rig.queue));
    uint32_t seen = 0;
    copy(&seen, word, 4);
    rig.context.synchronize();
    EXPECT(seen == kLater && read_natively(word, rig.queue) == kLater);
    OK(polydev_free(word));
  });
}

// The memory holds kOld on one side, and the value before that on the other.
static void replay(Rig& rig, const ByHandle& call) {
  for (bool on_host : {false, true}) {
    sweep([&](const std::function<void()>& arm) {
      Memory memory = rig.context.memory(4);
      memory.write(0, 4, &kOldest);
      memory.prefetch();
      on_host ? memory.write(0, 4, &kOld) : memory.fill(kOld, rig.side);
      arm();
      polydev_status status = call(rig, memory);
      Spared spared;
      expect_old_or_new(first(memory.host(POLYDEV_READ)), status, true);
    });
  }
}

// Writes kNew through an address that a call has just given.
static polydev_status write_natively(void* address, void* stream) {
  Spared spared;
  return cuMemsetD32Async(address, kNew, 1, stream);
}

static void pointers_stay_current(Rig& rig) {
  for (polydev_access access : {POLYDEV_READ, POLYDEV_OVERWRITE, POLYDEV_READ_WRITE}) {
    for (uint32_t fails : {0, 1}) {
      replay(rig, access != POLYDEV_READ, ByPointer([=](Rig& rig, uint32_t* word) {
               return rig.launch_on_host(arg(access, word, 1), fails);
             }));
    }
  }
  replay(rig, true, ByPointer([](Rig& rig, uint32_t* word) {
           polydev_arg args[] = {arg(POLYDEV_READ_WRITE, word, 1), arg(POLYDEV_READ, rig.ones)};
           return polydev_launch(rig.context.get(), rig.add.get(), args, 2, 1, 1, 1,
                                 rig.side.get());
         }));
  replay(rig, true, ByPointer([](Rig& rig, uint32_t* word) {
           return polydev_copy(word, &kNew, 4, rig.side.get());
         }));
  Memory source = on_device(rig.context, kNew);
  void* from = source.device<void>(POLYDEV_READ);
  replay(rig, true, ByPointer([=](Rig& rig, uint32_t* word) {
           return polydev_copy(word, from, 4, rig.side.get());
         }));
}

static void an_overwrite_that_fails_shows_nothing_older(Rig& rig) {
  for (uint32_t fails : {0, 1}) {
    replay(rig, [=](Rig& rig, Memory& memory) {
      return rig.launch_on_host(arg(POLYDEV_OVERWRITE, memory), fails);
    });
  }
  replay(rig, [](Rig& rig, Memory& memory) {
    void* address;
    polydev_status status = polydev_memory_device(memory.get(), 0, 4, POLYDEV_OVERWRITE, &address);
    return status ? status : write_natively(address, rig.queue);
  });
  replay(rig, [](Rig& rig, Memory& memory) {
    return thrown_by([&] {
      Export open = memory.export_native(POLYDEV_OVERWRITE, rig.side);
      OK(write_natively(open.native().address, open.native().queue));
    });
  });
  replay(rig, [](Rig&, Memory& memory) {
    DLTensor layout = one_word(nullptr);
    DLManagedTensorVersioned* lent;
    polydev_status status = polydev_dlpack_export(memory.get(), &layout, POLYDEV_OVERWRITE, &lent);
    if (status != POLYDEV_OK) return status;
    OK(write_natively(lent->tensor.data, nullptr));
    lent->deleter(lent);
    return status;
  });
  replay(rig, [](Rig&, Memory& memory) {
    void* own = (Spared(), allocate_natively(4));
    OK(write_natively(own, nullptr));
    return polydev_memory_borrow_device(memory.get(), own, 0, nullptr, nullptr);
  });
}

int main() {
  start_cuda();
  cudaSimSet("FAIL_ERROR", "304");  // CUDA_ERROR_OPERATING_SYSTEM, which leaves the context usable
  Rig rig;
  pointers_stay_current(rig);
  an_overwrite_that_fails_shows_nothing_older(rig);
  EXPECT(failures > 50);
}
