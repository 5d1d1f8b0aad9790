// The types and functions that NVRTC provides without any header.

#define SIM_VECTORS(name, T)                                                     \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                           \
    struct alignas(4 * sizeof(T) < 16 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                   \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }           \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define SIM_ALL_VECTORS(name, T) \
    struct name##3 { T x, y, z; }; \
    SIM_VECTORS(name, T)
SIM_VECTORS(uint, unsigned)
SIM_ALL_VECTORS(char, signed char)
SIM_ALL_VECTORS(uchar, unsigned char)
SIM_ALL_VECTORS(short, short)
SIM_ALL_VECTORS(ushort, unsigned short)
SIM_ALL_VECTORS(int, int)
SIM_ALL_VECTORS(longlong, long long)
SIM_ALL_VECTORS(ulonglong, unsigned long long)
SIM_ALL_VECTORS(float, float)
SIM_ALL_VECTORS(double, double)

extern "C" {
int printf(const char*, ...);
void* memcpy(void*, const void*, size_t);
void* memset(void*, int, size_t);
}

// Mathematics. The inline namespace keeps these apart from the C library's symbols.

inline namespace sim_math {

#define SIM_UNARY(name)                                            \
    inline float name##f(float x) { return __builtin_##name##f(x); } \
    inline float name(float x) { return __builtin_##name##f(x); }  \
    inline double name(double x) { return __builtin_##name(x); }
#define SIM_BINARY(name)                                                       \
    inline float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
    inline float name(float x, float y) { return __builtin_##name##f(x, y); }  \
    inline double name(double x, double y) { return __builtin_##name(x, y); }
SIM_UNARY(fabs) SIM_UNARY(sqrt) SIM_UNARY(cbrt)
SIM_UNARY(floor) SIM_UNARY(ceil) SIM_UNARY(trunc) SIM_UNARY(round) SIM_UNARY(rint) SIM_UNARY(nearbyint)
SIM_UNARY(exp) SIM_UNARY(exp2) SIM_UNARY(exp10) SIM_UNARY(expm1)
SIM_UNARY(log) SIM_UNARY(log2) SIM_UNARY(log10) SIM_UNARY(log1p)
SIM_UNARY(sin) SIM_UNARY(cos) SIM_UNARY(tan) SIM_UNARY(asin) SIM_UNARY(acos) SIM_UNARY(atan)
SIM_UNARY(sinh) SIM_UNARY(cosh) SIM_UNARY(tanh) SIM_UNARY(asinh) SIM_UNARY(acosh) SIM_UNARY(atanh)
SIM_UNARY(erf) SIM_UNARY(erfc) SIM_UNARY(tgamma) SIM_UNARY(lgamma)
SIM_BINARY(pow) SIM_BINARY(atan2) SIM_BINARY(fmod) SIM_BINARY(remainder) SIM_BINARY(hypot)
SIM_BINARY(copysign) SIM_BINARY(nextafter) SIM_BINARY(fdim)

// `f` is the suffix of the C name for T, and `b` that of g++'s builtin.
#define SIM_REAL(T, f, b)                                                     \
    inline T fmin##f(T x, T y) { return x < y || y != y ? x : y; }            \
    inline T fmax##f(T x, T y) { return x > y || y != y ? x : y; }            \
    inline T rsqrt##f(T x) { return 1 / __builtin_sqrt##b(x); }               \
    inline T fma##f(T x, T y, T z) { return __builtin_fma##b(x, y, z); }      \
    inline T ldexp##f(T x, int e) { return __builtin_ldexp##b(x, e); }        \
    inline T scalbn##f(T x, int e) { return __builtin_scalbn##b(x, e); }      \
    inline T frexp##f(T x, int* e) { return __builtin_frexp##b(x, e); }       \
    inline T modf##f(T x, T* whole) { return __builtin_modf##b(x, whole); }   \
    inline void sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); }
SIM_REAL(float, f, f) SIM_REAL(float, , f) SIM_REAL(double, , )

#define SIM_REAL_OVERLOADS(T)                                      \
    inline T min(T x, T y) { return fmin(x, y); }                  \
    inline T max(T x, T y) { return fmax(x, y); }                  \
    inline T abs(T x) { return fabs(x); }                          \
    inline bool isnan(T x) { return x != x; }                      \
    inline bool isinf(T x) { return __builtin_isinf(x); }          \
    inline bool isfinite(T x) { return __builtin_isfinite(x); }    \
    inline bool signbit(T x) { return __builtin_signbit(x); }
SIM_REAL_OVERLOADS(float) SIM_REAL_OVERLOADS(double)

#define SIM_MIN_MAX(R, X, Y)                                  \
    inline R min(X x, Y y) { return (R)x < (R)y ? x : y; }    \
    inline R max(X x, Y y) { return (R)x > (R)y ? x : y; }
#define SIM_INTEGER(T)                                                              \
    SIM_MIN_MAX(T, T, T) SIM_MIN_MAX(unsigned T, unsigned T, unsigned T)            \
    SIM_MIN_MAX(unsigned T, T, unsigned T) SIM_MIN_MAX(unsigned T, unsigned T, T)   \
    inline T abs(T x) { return x < 0 ? -(unsigned T)x : x; }
SIM_INTEGER(int) SIM_INTEGER(long) SIM_INTEGER(long long)
inline long long llabs(long long x) { return abs(x); }

}  // namespace sim_math

inline float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __powf(float x, float y) { return powf(x, y); }

#define SIM_ROUNDED(T, p)                                        \
    inline T __##p##add_rn(T x, T y) { return x + y; }           \
    inline T __##p##sub_rn(T x, T y) { return x - y; }           \
    inline T __##p##mul_rn(T x, T y) { return x * y; }           \
    inline T __##p##div_rn(T x, T y) { return x / y; }           \
    inline T __##p##rcp_rn(T x) { return 1 / x; }                \
    inline T __##p##sqrt_rn(T x) { return sqrt(x); }
SIM_ROUNDED(float, f) SIM_ROUNDED(double, d)
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

// Conversions. Those to integers saturate, and turn NaN into 0.

#define SIM_BIT_CAST(name, To, From) \
    inline To name(From x) { return __builtin_bit_cast(To, x); }
SIM_BIT_CAST(__float_as_int, int, float) SIM_BIT_CAST(__int_as_float, float, int)
SIM_BIT_CAST(__float_as_uint, unsigned, float) SIM_BIT_CAST(__uint_as_float, float, unsigned)
SIM_BIT_CAST(__double_as_longlong, long long, double) SIM_BIT_CAST(__longlong_as_double, double, long long)

#define SIM_SATURATE(name, To, From, rounding, low, high)                     \
    inline To name(From x) {                                                  \
        x = rounding(x);                                                      \
        return x != x ? 0 : x <= (From)(low) ? (low) : x >= (From)(high) ? (high) : (To)x; \
    }
#define SIM_CONVERT(Real, name, Integer, low, high)                           \
    SIM_SATURATE(__##Real##2##name##_rz, Integer, Real, trunc, low, high)     \
    SIM_SATURATE(__##Real##2##name##_rn, Integer, Real, rint, low, high)      \
    SIM_SATURATE(__##Real##2##name##_rd, Integer, Real, floor, low, high)     \
    SIM_SATURATE(__##Real##2##name##_ru, Integer, Real, ceil, low, high)      \
    inline Real __##name##2##Real##_rn(Integer x) { return x; }
#define SIM_CONVERSIONS(Real)                                                 \
    SIM_CONVERT(Real, int, int, -__INT_MAX__ - 1, __INT_MAX__)                \
    SIM_CONVERT(Real, uint, unsigned, 0u, ~0u)                                \
    SIM_CONVERT(Real, ll, long long, -__LONG_LONG_MAX__ - 1, __LONG_LONG_MAX__) \
    SIM_CONVERT(Real, ull, unsigned long long, 0ull, ~0ull)
SIM_CONVERSIONS(float) SIM_CONVERSIONS(double)
inline float __double2float_rn(double x) { return x; }

// Bits

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
    unsigned long long reversed = 0;
    for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline int __mulhi(int x, int y) { return (long long)x * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
inline long long __mul64hi(long long x, long long y) { return (__int128)x * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
    return (unsigned __int128)x * y >> 64;
}

template <class T> T __ldg(const T* address) { return *address; }

// Atomics, for the types that CUDA has them for. Only one thread runs at a time.

#define SIM_ATOMIC(name, T, result)        \
    inline T name(T* address, T value) {   \
        T old = *address;                  \
        *address = result;                 \
        return old;                        \
    }
#define SIM_INTEGER_ATOMICS(T)                                                   \
    SIM_ATOMIC(atomicAdd, T, (unsigned long long)old + value)                    \
    SIM_ATOMIC(atomicExch, T, value)                                             \
    SIM_ATOMIC(atomicMin, T, min(old, value)) SIM_ATOMIC(atomicMax, T, max(old, value)) \
    SIM_ATOMIC(atomicAnd, T, old & value) SIM_ATOMIC(atomicOr, T, old | value)   \
    SIM_ATOMIC(atomicXor, T, old ^ value)                                        \
    inline T atomicCAS(T* address, T expected, T value) {                        \
        return *address == expected ? atomicExch(address, value) : *address;     \
    }
SIM_INTEGER_ATOMICS(int) SIM_INTEGER_ATOMICS(unsigned) SIM_INTEGER_ATOMICS(unsigned long long)
SIM_ATOMIC(atomicMin, long long, min(old, value)) SIM_ATOMIC(atomicMax, long long, max(old, value))
SIM_ATOMIC(atomicSub, int, (unsigned)old - value) SIM_ATOMIC(atomicSub, unsigned, old - value)
SIM_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
SIM_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
SIM_ATOMIC(atomicAdd, float, old + value) SIM_ATOMIC(atomicAdd, double, old + value)
SIM_ATOMIC(atomicExch, float, value)
