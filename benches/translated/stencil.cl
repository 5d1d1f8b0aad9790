__kernel __attribute__((reqd_work_group_size(32, 4, 1)))
void stencil(__global const float4* image, __global float4* out, uint n) {
    uint x = get_global_id(0), y = get_global_id(1), row = y * n;
    float4 across = image[row + max(x, 1u) - 1] + image[row + min(x + 1, n - 1)];
    float4 down = image[(max(y, 1u) - 1) * n + x] + image[min(y + 1, n - 1) * n + x];
    out[row + x] = 0.5f * image[row + x] + 0.125f * (across + down);
}
