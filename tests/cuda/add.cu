extern "C" __global__ void add(const unsigned* x, unsigned* sum, unsigned amount) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    sum[index] = x[index] + amount;
}
