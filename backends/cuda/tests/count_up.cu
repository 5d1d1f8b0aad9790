extern "C" __global__ void count_up(unsigned* out, unsigned first) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    out[index] = first + index;
}
