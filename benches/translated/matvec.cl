__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void matvec(__global const float4* a, __global const float4* x, __global float* y, uint n) {
    uint row = get_global_id(0), width = n / 4;
    float4 sum = 0;
    for (uint k = 0; k < width; k++) {
        sum += a[row * width + k] * x[k];
    }
    y[row] = sum.x + sum.y + sum.z + sum.w;
}
