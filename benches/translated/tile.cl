__kernel __attribute__((reqd_work_group_size(4, 4, 1)))
void tile(__global const float* a, __global const float4* b, __global float4* c, uint n) {
    uint x = get_global_id(0) * 2, y = get_global_id(1) * 4, width = n / 4;
    float4 s00 = 0, s01 = 0, s10 = 0, s11 = 0, s20 = 0, s21 = 0, s30 = 0, s31 = 0;
    for (uint k = 0; k < n; k++) {
        float4 b0 = b[k * width + x], b1 = b[k * width + x + 1];
        s00 += a[(y + 0) * n + k] * b0;
        s01 += a[(y + 0) * n + k] * b1;
        s10 += a[(y + 1) * n + k] * b0;
        s11 += a[(y + 1) * n + k] * b1;
        s20 += a[(y + 2) * n + k] * b0;
        s21 += a[(y + 2) * n + k] * b1;
        s30 += a[(y + 3) * n + k] * b0;
        s31 += a[(y + 3) * n + k] * b1;
    }
    c[(y + 0) * width + x + 0] = s00;
    c[(y + 0) * width + x + 1] = s01;
    c[(y + 1) * width + x + 0] = s10;
    c[(y + 1) * width + x + 1] = s11;
    c[(y + 2) * width + x + 0] = s20;
    c[(y + 2) * width + x + 1] = s21;
    c[(y + 3) * width + x + 0] = s30;
    c[(y + 3) * width + x + 1] = s31;
}
