// CUDA's execution model on one CPU thread. Blocks run one after another. The threads of a block
// run in a plain loop or, if the source has barriers, as fibers that yield at each one.

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __global__ __attribute__((visibility("protected")))
#define __device__
#define __host__
#define __constant__
#define __shared__ static __attribute__((section("sim_shared")))
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))

typedef unsigned long size_t;
typedef long ptrdiff_t;

struct uint3 {
    unsigned x, y, z;
};
typedef uint3 dim3;

static uint3 threadIdx, blockIdx;
static dim3 blockDim, gridDim;
constexpr int warpSize = 32;

// The linker defines these if any variable is __shared__.
extern "C" __attribute__((weak, visibility("hidden"))) char __start_sim_shared[], __stop_sim_shared[];

// The compiler makes each `extern __shared__` array a name for this.
alignas(64) char sim_dynamic_shared[(96 << 10) + 1] asm("sim_dynamic_shared");

namespace sim {

static void* trap_exit[5];

enum State { runnable, at_warp_barrier, at_block_barrier, finished };

struct Fiber {
    void* stack;
    State state;
    uint3 index;
    unsigned long long offered;  // to the other lanes of its warp
};

constexpr unsigned max_threads = 1024;
// Not a power of two, or the tops of all stacks would share one cache set.
constexpr size_t stack_bytes = 64 * 1024 + 320;

static Fiber fibers[max_threads];
static Fiber* running;
static void* scheduler;

// Saves this stack in *from and resumes the stack `to`. A stack's top is the address to resume at.
__attribute__((always_inline)) inline void switch_stack(void** from, void* to) {
    asm volatile(
        "push %%rbp; lea 1f(%%rip), %%rax; push %%rax; mov %%rsp, (%0);"
        "mov %1, %%rsp; pop %%rax; jmp *%%rax; 1: pop %%rbp"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
          "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
          "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}

// Never analysed by its callers, who must assume that other fibers changed any __shared__ variable.
__attribute__((noipa)) static void yield(State state) {
    running->state = state;
    switch_stack(&running->stack, scheduler);
}

inline unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

// Resumes the fibers of a warp that are in `state`. True if one stops at a warp barrier.
__attribute__((noipa)) static bool resume(Fiber* first, Fiber* last, State state) {
    bool again = false;
    for (Fiber* fiber = first; fiber < last; ++fiber) {
        if (fiber->state != state) continue;
        running = fiber;
        threadIdx = fiber->index;
        switch_stack(&scheduler, fiber->stack);
        again |= fiber->state == at_warp_barrier;
    }
    return again;
}

template <class Body>
void for_each_index(uint3& index, dim3 size, Body body) {
    for (unsigned z = 0; z < size.z; ++z)
        for (unsigned y = 0; y < size.y; ++y)
            for (unsigned x = 0; x < size.x; ++x) {
                index = {x, y, z};
                body();
            }
}

inline void run_fibers(void (*start)()) {
    alignas(64) static char stacks[max_threads][stack_bytes];
    Fiber* end = fibers;
    for_each_index(threadIdx, blockDim, [&] {
        // Two words, so that `start` finds the stack aligned as after a call.
        void** top = (void**)(stacks[end - fibers] + stack_bytes) - 2;
        *top = (void*)start;
        *end++ = {top, runnable, threadIdx, 0};
    });
    for (bool waiting = true; waiting;) {
        for (Fiber* warp = fibers; warp < end; warp += warpSize) {
            Fiber* last = warp + warpSize < end ? warp + warpSize : end;
            for (State state = runnable; resume(warp, last, state);) state = at_warp_barrier;
        }
        waiting = false;
        for (Fiber* fiber = fibers; fiber < end; ++fiber)
            if (fiber->state == at_block_barrier) fiber->state = runnable, waiting = true;
    }
}

struct Parameter {
    size_t size, alignment, target_alignment;
};

struct Entry {
    bool (*run)(const dim3*, const dim3*, size_t, void**);
    size_t parameter_count;
    const Parameter* parameters;
};

template <class T> constexpr size_t target_alignment = 0;
template <class T> constexpr size_t target_alignment<T*> = __alignof__(T);

template <size_t... I> struct Indices {};

template <auto kernel, bool barriers, class = decltype(kernel)> struct Kernel;

template <auto kernel, bool barriers, class... Args>
struct Kernel<kernel, barriers, void (*)(Args...)> {
    static inline void** values;

    template <class T> static T argument(size_t index) {
        T value;
        __builtin_memcpy(&value, values[index], sizeof value);
        return value;
    }

    template <size_t... I> static void call(Indices<I...>) { kernel(argument<Args>(I)...); }

    static void thread() { call(Indices<__integer_pack(sizeof...(Args))...>()); }

    static void fiber() {
        thread();
        yield(finished);
    }

    __attribute__((noipa)) static void run_grid(size_t dynamic) {
        for_each_index(blockIdx, gridDim, [=] {
            __builtin_memset(sim_dynamic_shared, 0xA5, dynamic);
            if (size_t shared = __stop_sim_shared - __start_sim_shared)
                __builtin_memset(__start_sim_shared, 0xA5, shared);
            if constexpr (barriers)
                run_fibers(fiber);
            else
                for_each_index(threadIdx, blockDim, [] { thread(); });
        });
    }

    static bool run(const dim3* grid, const dim3* block, size_t dynamic, void** arguments) {
        gridDim = *grid, blockDim = *block, values = arguments;
        if (__builtin_setjmp(trap_exit)) return false;
        // A write just past the dynamic shared memory is a fault.
        sim_dynamic_shared[dynamic] = 0x5A;
        run_grid(dynamic);
        return sim_dynamic_shared[dynamic] == 0x5A;
    }

    static constexpr Parameter parameters[] = {{sizeof(Args), alignof(Args), target_alignment<Args>}..., {}};
    static constexpr Entry entry = {run, sizeof...(Args), parameters};
};

// Offers `value` to the warp, and gives what `read` makes of the warp's offers.
template <class T, class Read>
auto exchange(T value, Read read) {
    __builtin_memcpy(&running->offered, &value, sizeof value);
    yield(at_warp_barrier);
    int lane = (running - fibers) % warpSize;
    auto result = read(running - lane, lane);
    yield(at_warp_barrier);
    return result;
}

// `pick` maps this lane's place in its group of `width` to the place that it reads.
template <class T, class Pick>
T shuffle(T value, int width, Pick pick) {
    return exchange(value, [&](Fiber* warp, int lane) {
        int place = pick(lane % width);
        if (place >= 0 && place < width)
            __builtin_memcpy(&value, &warp[lane - lane % width + place].offered, sizeof value);
        return value;
    });
}

}  // namespace sim

[[noreturn]] __attribute__((noinline)) inline void __trap() { __builtin_longjmp(sim::trap_exit, 1); }

inline void __syncthreads() { sim::yield(sim::at_block_barrier); }
inline int __syncthreads_or(int predicate) {
    static int any;
    __syncthreads();
    any = 0;
    __syncthreads();
    if (predicate) any = 1;
    __syncthreads();
    return any;
}
inline void __syncwarp(unsigned = ~0u) { sim::yield(sim::at_warp_barrier); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

template <class T> T __shfl_sync(unsigned, T value, int source, int width = warpSize) {
    return sim::shuffle(value, width, [=](int) { return source & (width - 1); });
}
template <class T> T __shfl_up_sync(unsigned, T value, unsigned delta, int width = warpSize) {
    return sim::shuffle(value, width, [=](int place) { return place - (int)delta; });
}
template <class T> T __shfl_down_sync(unsigned, T value, unsigned delta, int width = warpSize) {
    return sim::shuffle(value, width, [=](int place) { return place + (int)delta; });
}
template <class T> T __shfl_xor_sync(unsigned, T value, int mask, int width = warpSize) {
    return sim::shuffle(value, width, [=](int place) { return place ^ mask; });
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
    return sim::exchange((unsigned long long)(predicate != 0), [=](sim::Fiber* warp, int) {
        unsigned votes = 0;
        for (unsigned lane = 0; lane < warpSize && warp + lane < sim::fibers + sim::block_threads(); ++lane)
            if (warp[lane].state != sim::finished) votes |= warp[lane].offered << lane;
        return votes & mask;
    });
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
