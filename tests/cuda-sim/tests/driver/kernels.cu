__device__ unsigned thread_in_block() {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

// Each invocation marks its place in a grid of 4 x 6 x 2 with its coordinates.
extern "C" __global__ void coordinates(unsigned* out) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
    out[x + 4 * (y + 6 * z)] = x + 10 * y + 100 * z;
}

// Adds up the numbers of all threads: by halves in shared memory, then by shuffles in one warp.
extern "C" __global__ void __launch_bounds__(128) sum(unsigned* out) {
    __shared__ unsigned partial[128];
    unsigned thread = thread_in_block();
    partial[thread] = blockIdx.x * 128 + thread;
    for (unsigned half = 64; half >= 32; half /= 2) {
        __syncthreads();
        if (thread < half) partial[thread] += partial[thread + half];
    }
    if (thread < 32) {
        unsigned total = partial[thread];
        for (int lanes = 16; lanes > 0; lanes /= 2) total += __shfl_down_sync(~0u, total, lanes);
        unsigned odd = __ballot_sync(~0u, thread % 2);
        if (thread == 0) partial[0] = total, out[1] = odd;
    }
    __syncthreads();
    if (thread == 127) atomicAdd(out, partial[0]);
}

#define KERNEL(name) extern "C" __global__ void name(unsigned* out)

KERNEL(intrinsics) {
    out[0] = __float_as_uint(fmaxf(sqrtf(4.0f), __uint_as_float(0x7fc00000)));
    out[1] = __float2uint_rz(-1.0f) + __float2int_rn(2.5f);
    out[2] = __float2int_rz(1e20f);
    out[3] = __clz(0) + __popc(7) + __brev(1u << 31) + __umulhi(1u << 31, 4);
}

KERNEL(stop) { __trap(); }

__global__ void mangled(unsigned* out) {}
