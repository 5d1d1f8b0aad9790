// The one function of Windows 10 that Rust's standard library needs and Wine 8 lacks.

#include <stddef.h>

unsigned char SystemFunction036(void* bytes, unsigned long count);

int ProcessPrng(void* bytes, size_t count) { return SystemFunction036(bytes, count); }
