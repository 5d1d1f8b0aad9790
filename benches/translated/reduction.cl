__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void reduction(__global const float* x, __global float* sums, uint n) {
    __local float partial[256];
    size_t i = get_global_id(0), lane = get_local_id(0);
    partial[lane] = i < n ? x[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint stride = 128; stride > 0; stride >>= 1) {
        if (lane < stride) {
            partial[lane] += partial[lane + stride];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lane == 0) {
        sums[get_group_id(0)] = partial[0];
    }
}
