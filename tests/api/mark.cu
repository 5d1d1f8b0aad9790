extern "C" __global__ void mark(unsigned* x, unsigned width) {
    unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
    x[row * width + column] += 1;
}
