// c = a * b, for square matrices whose side n is a multiple of 16.
__kernel __attribute__((reqd_work_group_size(16, 16, 1)))
void matmul(__global const float* a, __global const float* b, __global float* c, uint n) {
    __local float tile_a[16][16], tile_b[16][16];
    size_t column = get_global_id(0), row = get_global_id(1);
    size_t x = get_local_id(0), y = get_local_id(1);
    float sum = 0.0f;
    for (uint start = 0; start < n; start += 16) {
        tile_a[y][x] = a[row * n + start + x];
        tile_b[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) {
            sum += tile_a[y][k] * tile_b[k][x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}
