__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void saxpy(__global const float* x, __global float* y, float a, uint n) {
    size_t i = get_global_id(0);
    if (i < n) {
        y[i] = a * x[i] + y[i];
    }
}
