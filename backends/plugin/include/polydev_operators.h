// polydev's operators as plain data. Programs use it with polydev.h, and plugins with polydev_vendor.h.
//
// Start a struct from zeros, and set each field that its comment asks for. A struct only ever gains
// fields at its end, for which zero means "as before".

#ifndef POLYDEV_OPERATORS_H
#define POLYDEV_OPERATORS_H

// Generated. To update it: POLYDEV_BLESS=1 cargo test -p polydev-c

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The revision of the operators that this version defines. It rises whenever they gain anything.
#define POLYDEV_OPERATORS_REVISION 1

// The most axes of an operand.
#define POLYDEV_MAX_RANK 8

// What is applied to each element of a product.
enum polydev_activation
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Nothing.
  POLYDEV_ACTIVATION_NONE,
  // The greater of it and zero.
  POLYDEV_ACTIVATION_RELU,
  // GELU.
  POLYDEV_ACTIVATION_GELU,
  // GELU's approximation by tanh.
  POLYDEV_ACTIVATION_GELU_TANH,
  // SiLU.
  POLYDEV_ACTIVATION_SILU,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_activation polydev_activation;
#else
typedef uint32_t polydev_activation;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How random numbers are spread.
enum polydev_distribution
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Evenly, from the first parameter up to the second, which is never given.
  POLYDEV_DISTRIBUTION_UNIFORM,
  // Normally, with the parameters as mean and standard deviation.
  POLYDEV_DISTRIBUTION_NORMAL,
  // Evenly over the whole numbers from the first bound to the second, both included.
  POLYDEV_DISTRIBUTION_WHOLE,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_distribution polydev_distribution;
#else
typedef uint32_t polydev_distribution;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The type of an operand's elements. Those that start with `Q` are ggml's block formats, which can
// be read and not written.
enum polydev_element
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  POLYDEV_ELEMENT_F32,
  POLYDEV_ELEMENT_F16,
  POLYDEV_ELEMENT_BF16,
  POLYDEV_ELEMENT_F64,
  // One byte. Any value but 0 is read as true, and true is written as 1.
  POLYDEV_ELEMENT_BOOL,
  POLYDEV_ELEMENT_I8,
  POLYDEV_ELEMENT_U8,
  POLYDEV_ELEMENT_I16,
  POLYDEV_ELEMENT_U16,
  POLYDEV_ELEMENT_I32,
  POLYDEV_ELEMENT_U32,
  POLYDEV_ELEMENT_I64,
  POLYDEV_ELEMENT_U64,
  POLYDEV_ELEMENT_Q4_0,
  POLYDEV_ELEMENT_Q4_1,
  POLYDEV_ELEMENT_Q5_0,
  POLYDEV_ELEMENT_Q5_1,
  POLYDEV_ELEMENT_Q8_0,
  POLYDEV_ELEMENT_Q4_K,
  POLYDEV_ELEMENT_Q5_K,
  POLYDEV_ELEMENT_Q6_K,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_element polydev_element;
#else
typedef uint32_t polydev_element;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What an instruction does. Floats follow C's functions of the same names. Integers wrap, and
// dividing one by zero gives zero.
enum polydev_opcode
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The element of input number `integer`, converted as by a cast.
  POLYDEV_OPCODE_INPUT,
  // Stores its argument in output number `integer`, converted as by a cast.
  POLYDEV_OPCODE_OUTPUT,
  // `real` for a float, and else `integer`, which the type must hold. Another value compiles nothing.
  POLYDEV_OPCODE_CONSTANT,
  // Its argument, plus the element's position along the axis `integer`. -1 is the last axis.
  POLYDEV_OPCODE_POSITION,
  // Its argument, which has any type. A float becomes an integer by dropping its fraction and
  // stopping at the range of 32 or 64 bits, with 0 for NaN. Narrower integers then wrap.
  POLYDEV_OPCODE_CAST,
  // Its second argument where its first, a boolean, is true, and else its third.
  POLYDEV_OPCODE_SELECT,
  POLYDEV_OPCODE_NEG,
  POLYDEV_OPCODE_ABS,
  // -1, 0 or 1, and 0 for NaN.
  POLYDEV_OPCODE_SIGN,
  // The greater of its argument and zero.
  POLYDEV_OPCODE_RELU,
  POLYDEV_OPCODE_ADD,
  POLYDEV_OPCODE_SUB,
  POLYDEV_OPCODE_MUL,
  // Integers round towards zero.
  POLYDEV_OPCODE_DIV,
  // The remainder that has the sign of the dividend, as in C.
  POLYDEV_OPCODE_REM,
  // Division that rounds down, as in Python.
  POLYDEV_OPCODE_FLOOR_DIV,
  // The remainder that has the sign of the divisor, as in Python.
  POLYDEV_OPCODE_FLOOR_REM,
  // Whole powers are exact wherever the result is.
  POLYDEV_OPCODE_POW,
  // NaN if either is.
  POLYDEV_OPCODE_MIN,
  // NaN if either is.
  POLYDEV_OPCODE_MAX,
  // Comparisons take two of any one type, and give a boolean.
  POLYDEV_OPCODE_EQUAL,
  POLYDEV_OPCODE_NOT_EQUAL,
  POLYDEV_OPCODE_LESS,
  POLYDEV_OPCODE_LESS_EQUAL,
  // The opcodes from this one to `Shr` take only integers and booleans.
  POLYDEV_OPCODE_NOT,
  POLYDEV_OPCODE_AND,
  POLYDEV_OPCODE_OR,
  POLYDEV_OPCODE_XOR,
  // A shift by a negative count, or by the width or more, shifts every bit out.
  POLYDEV_OPCODE_SHL,
  POLYDEV_OPCODE_SHR,
  // The opcodes from this one to `Copysign` take only floats.
  POLYDEV_OPCODE_FLOOR,
  POLYDEV_OPCODE_CEIL,
  // Halves go to the even neighbour.
  POLYDEV_OPCODE_ROUND,
  POLYDEV_OPCODE_TRUNC,
  POLYDEV_OPCODE_SQRT,
  // One over the square root.
  POLYDEV_OPCODE_RSQRT,
  POLYDEV_OPCODE_EXP,
  POLYDEV_OPCODE_EXPM1,
  POLYDEV_OPCODE_LOG,
  POLYDEV_OPCODE_LOG1P,
  POLYDEV_OPCODE_SIN,
  POLYDEV_OPCODE_COS,
  POLYDEV_OPCODE_TAN,
  POLYDEV_OPCODE_ASIN,
  POLYDEV_OPCODE_ACOS,
  POLYDEV_OPCODE_ATAN,
  POLYDEV_OPCODE_SINH,
  POLYDEV_OPCODE_COSH,
  POLYDEV_OPCODE_TANH,
  POLYDEV_OPCODE_ASINH,
  POLYDEV_OPCODE_ACOSH,
  POLYDEV_OPCODE_ATANH,
  POLYDEV_OPCODE_ERF,
  POLYDEV_OPCODE_ERFC,
  POLYDEV_OPCODE_SIGMOID,
  POLYDEV_OPCODE_SOFTPLUS,
  POLYDEV_OPCODE_SILU,
  // The derivative of SiLU, by which a gradient is multiplied.
  POLYDEV_OPCODE_SILU_SLOPE,
  POLYDEV_OPCODE_GELU,
  // The derivative of GELU.
  POLYDEV_OPCODE_GELU_SLOPE,
  // GELU's approximation by tanh.
  POLYDEV_OPCODE_GELU_TANH,
  // The derivative of that approximation.
  POLYDEV_OPCODE_GELU_TANH_SLOPE,
  POLYDEV_OPCODE_ATAN2,
  POLYDEV_OPCODE_COPYSIGN,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_opcode polydev_opcode;
#else
typedef uint32_t polydev_opcode;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Where an output's value comes from.
enum polydev_interpolation
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The input under its first corner, which PyTorch calls `nearest`.
  POLYDEV_INTERPOLATION_NEAREST,
  // The input under its centre, which PyTorch calls `nearest-exact`.
  POLYDEV_INTERPOLATION_NEAREST_CENTRE,
  // The two inputs round its centre along each axis, weighted by distance.
  POLYDEV_INTERPOLATION_LINEAR,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_interpolation polydev_interpolation;
#else
typedef uint32_t polydev_interpolation;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Which operator a call is for. The struct of its attributes describes it, and lists its operands.
enum polydev_operator
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Its attributes are an array of instructions.
  POLYDEV_OPERATOR_MAP,
  POLYDEV_OPERATOR_REDUCE,
  POLYDEV_OPERATOR_SCAN,
  POLYDEV_OPERATOR_SORT,
  POLYDEV_OPERATOR_MATMUL,
  POLYDEV_OPERATOR_CONVOLUTION,
  // It has a convolution's attributes.
  POLYDEV_OPERATOR_TRANSPOSED_CONVOLUTION,
  // It has a convolution's attributes.
  POLYDEV_OPERATOR_CONVOLUTION_WEIGHT_GRADIENT,
  POLYDEV_OPERATOR_POOL,
  // It has a pool's attributes.
  POLYDEV_OPERATOR_POOL_GRADIENT,
  POLYDEV_OPERATOR_RESAMPLE,
  // It has a resample's attributes.
  POLYDEV_OPERATOR_RESAMPLE_GRADIENT,
  POLYDEV_OPERATOR_SOFTMAX,
  // It has a softmax's attributes.
  POLYDEV_OPERATOR_SOFTMAX_GRADIENT,
  POLYDEV_OPERATOR_NORM,
  // It has a norm's attributes.
  POLYDEV_OPERATOR_NORM_GRADIENT,
  POLYDEV_OPERATOR_ATTENTION,
  // It has an attention's attributes.
  POLYDEV_OPERATOR_ATTENTION_GRADIENT,
  POLYDEV_OPERATOR_ROTARY,
  POLYDEV_OPERATOR_GATHER,
  POLYDEV_OPERATOR_SCATTER,
  POLYDEV_OPERATOR_RANDOM,
  POLYDEV_OPERATOR_DROPOUT,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_operator polydev_operator;
#else
typedef uint32_t polydev_operator;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What is taken from each window.
enum polydev_pooling
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The greatest element, or NaN if there is one.
  POLYDEV_POOLING_MAXIMUM,
  // The mean.
  POLYDEV_POOLING_MEAN,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_pooling polydev_pooling;
#else
typedef uint32_t polydev_pooling;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How elements are combined.
enum polydev_reduction
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Their sum.
  POLYDEV_REDUCTION_SUM,
  // Their product.
  POLYDEV_REDUCTION_PRODUCT,
  // The greatest, or NaN if there is one. Of booleans, whether any is true.
  POLYDEV_REDUCTION_MAXIMUM,
  // The least, or NaN if there is one. Of booleans, whether all are true.
  POLYDEV_REDUCTION_MINIMUM,
  // Their mean.
  POLYDEV_REDUCTION_MEAN,
  // Their variance.
  POLYDEV_REDUCTION_VARIANCE,
  // Their standard deviation.
  POLYDEV_REDUCTION_DEVIATION,
  // The square root of the sum of their squares.
  POLYDEV_REDUCTION_LENGTH,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_reduction polydev_reduction;
#else
typedef uint32_t polydev_reduction;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a scatter does with the element that is there.
enum polydev_update
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Replaces it.
  POLYDEV_UPDATE_REPLACE,
  // Adds to it.
  POLYDEV_UPDATE_ADD,
  // Multiplies it.
  POLYDEV_UPDATE_MULTIPLY,
  // Keeps the greater.
  POLYDEV_UPDATE_MAXIMUM,
  // Keeps the less.
  POLYDEV_UPDATE_MINIMUM,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum polydev_update polydev_update;
#else
typedef uint32_t polydev_update;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// `y = softmax(scale * q @ k' + mask) @ v`, with no whole matrix of scores in memory.
//
// | Operator | Inputs | Outputs |
// |---|---|---|
// | `attention` | `q` `[..., H, L, D]`, `k` `[..., G, S, D]`, `v` `[..., G, S, E]`, optionally `mask` and `slopes` | `y` `[..., H, L, E]`, optionally `log_sum` `[..., H, L, 1]` |
// | `attention-gradient` | those five, then `y`, `log_sum` and the gradient of `y` | any of the gradients of `q`, `k` and `v` |
//
// G divides H, and neighbouring heads share their keys and values. `mask` is broadcast to
// `[..., H, L, S]`. A float mask is added to the scores, and a boolean one is true where a key is seen.
// A query that sees no key gives zeros. `log_sum` is the logarithm of the softmax's divisor.
//
// `slopes` `[..., H, 1, 1]` is for ALiBi: each score loses its head's slope times the distance
// `|query + diagonal - key|`.
typedef struct polydev_attention {
  // The factor of the scores. In C, remember to set it.
  double scale;
  // Unless it is 0, each score becomes `soft_cap * tanh(score / soft_cap)` before the mask.
  double soft_cap;
  // The position among the keys of the first query: the length of the cache before it.
  int64_t diagonal;
  // `scale` is divided by `sqrt(D)`. A vendor is given the quotient, and never this.
  bool scales_by_depth;
  // A query sees no key beyond `query + diagonal`.
  bool causal;
  // The slopes multiply a float mask, and not the distance. That is how ggml does ALiBi.
  bool slopes_scale_mask;
  // The chance that a weight is dropped, as `dropout` would from the matrix `[..., H, L, S]`.
  double dropout;
  // The dropout's seed.
  uint64_t seed;
  // The dropout's counter.
  uint64_t counter;
} polydev_attention;

// A convolution over one to three spatial axes, in PyTorch's terms. Each array has a value for each
// of those axes, and the rest of it is ignored.
//
// | Operator | Inputs | Outputs |
// |---|---|---|
// | `convolution` | `x` `[N, C, ...]`, `weights` `[O, C / groups, ...]`, optionally `bias` `[O]` | `y` `[N, O, ...]` |
// | `convolution-transposed` | `y`, `weights`, optionally `bias` `[C]` | `x` |
// | `convolution-weight-gradient` | `x`, and the gradient of `y` | the gradient of `weights` |
//
// The transposed convolution is also the gradient of `x`. Where a stride leaves several sizes possible
// for its output, the one that is given decides.
typedef struct polydev_convolution {
  // How far the window moves. It is at least 1.
  size_t stride[3];
  // How far apart the window's elements are. It is at least 1.
  size_t dilation[3];
  // The zeros at each end of an axis.
  size_t padding[3];
  // Further zeros after its end only.
  size_t end_padding[3];
  // Into how many independent groups the channels fall. It is at least 1.
  size_t groups;
} polydev_convolution;

// `dropout`: zeroes each element by chance, and scales the others by `1 / (1 - probability)`.
//
// - Inputs: `x`.
// - Outputs, of its shape: `y`, and optionally `kept`, which is 1 or 0.
//
// An element is dropped if its uniform `f32` from `random` is below the probability. The same call on
// the gradient of `y` so gives the gradient of `x`.
typedef struct polydev_dropout {
  // The chance that an element is dropped.
  double probability;
  // The generator's key.
  uint64_t seed;
  // The count of the first element.
  uint64_t counter;
} polydev_dropout;

// `gather`: `y[..., i, ...] = table[..., indices[..., i, ...], ...]` along one axis.
//
// - Inputs: `table`, which may be quantised, and `indices`. Both are broadcast to `y`, except the
//   table along that axis.
// - Outputs: `y`.
//
// An embedding is a gather along axis 0, from `[V, D]` by `[T, 1]` into `[T, D]`. A bad index reads zero.
typedef struct polydev_gather {
  // The axis of `y`. A negative one counts from the last.
  int32_t axis;
  // A negative index counts from the end, and is not bad.
  bool wrap_negative;
} polydev_gather;

// One step of a map. Its result has the type `element`, to which it is rounded or wrapped.
//
// A map runs its instructions in order for each element of its outputs, which have one shape. The
// inputs are broadcast to that shape. An output may be exactly an input.
typedef struct polydev_instruction {
  // What it does.
  polydev_opcode opcode;
  // The type of its result, and of its arguments unless the opcode says otherwise.
  polydev_element element;
  // The positions of the earlier instructions whose results it takes.
  uint32_t arguments[3];
  // Zero. Instructions lie in arrays, so this is their only room to grow.
  uint32_t reserved;
  // An integer or boolean constant, or the number of an operand.
  int64_t integer;
  // A float constant.
  double real;
} polydev_instruction;

// An element type, a shape and strides. Strides count elements, in a block format too. The stride
// of an axis of size 1 is always 0, so such an axis can be broadcast by indexing it as it is.
typedef struct polydev_layout {
  // The type of the elements.
  polydev_element element;
  // How many axes there are.
  size_t rank;
  // The size of each axis, the outermost first.
  size_t shape[POLYDEV_MAX_RANK];
  // How many elements lie between neighbours along each axis.
  size_t strides[POLYDEV_MAX_RANK];
} polydev_layout;

// `matmul`: `y = activation(alpha * a @ b + beta * bias)`.
//
// - Inputs: `a` `[..., M, K]`, `b` `[..., K, N]`, and optionally `bias` and `choices`.
// - Outputs: `y` `[..., M, N]`.
//
// The leading axes of `a` and `b`, and all of `bias`, are broadcast. Types may differ, so `y` can be
// wider than the inputs, and `b` can be quantised along K. Integers need whole factors.
//
// `choices` `[..., M, 1]` is for a mixture of experts. `b` is then `[E, K, N]`, and each row of `a` is
// multiplied by the matrix whose index `choices` gives.
typedef struct polydev_matmul {
  // The factor of the product. In C, remember to set it to 1.
  double alpha;
  // The factor of the bias. If it is 0, a NaN in the bias has no effect.
  double beta;
  // What is applied last.
  polydev_activation activation;
  // Lets a vendor round `f32` inputs to 10 bits of fraction, as TF32 does.
  bool allow_tf32;
} polydev_matmul;

// `y = (x - mean) / sqrt(variance + epsilon) * weight + bias`, with statistics over some axes.
//
// | Operator | Inputs | Outputs |
// |---|---|---|
// | `norm` | `x`, and optionally `weight`, `bias`, `mean`, `variance` | `y`, and optionally `mean`, `scale`, `variance` |
// | `norm-gradient` | the gradient of `y`, `x`, `scale`, `mean`, optionally `weight` | any of the gradients of `x`, `weight` and `bias` |
//
// `weight` and `bias` are broadcast to `x`. The statistics have its shape with 1 on those axes, and
// `scale` is `1 / sqrt(variance + epsilon)`. `y` may be exactly `x`.
//
// For a group norm, view `x` as `[N, groups, C / groups, H * W]`, and take the last two axes.
typedef struct polydev_norm {
  // A bit for each axis that the statistics are taken over. The lowest is for the last axis.
  uint32_t axes;
  // The mean is taken to be 0, and the gradient needs none.
  bool rms;
  // The statistics are given as inputs and do not depend on `x`, as in a batch norm at inference.
  bool fixed;
  // What is added to the variance.
  double epsilon;
} polydev_norm;

// Pooling over one to three spatial axes, in PyTorch's terms. Each array has a value for each of
// those axes, and the rest of it is ignored.
//
// | Operator | Inputs | Outputs |
// |---|---|---|
// | `pool` | `x` `[N, C, ...]` | `y` `[N, C, ...]`, and for a maximum optionally `places` |
// | `pool-gradient` | the gradient of `y`, and for a maximum `places` | the gradient of `x` |
//
// `places` has the shape of `y`, and counts through the spatial axes of `x`. In the gradient it may hold
// anything, and a place that is not in its own window counts for nothing.
typedef struct polydev_pool {
  // What is taken from each window.
  polydev_pooling pooling;
  // The size of `y` decides the windows, and the fields below are ignored.
  bool adaptive;
  // A last window that reaches beyond the padding is kept.
  bool ceil;
  // A mean counts the padding as zeros.
  bool counts_padding;
  // The size of a window. It is at least 1.
  size_t window[3];
  // How far the window moves. It is at least 1.
  size_t stride[3];
  // How far apart the window's elements are. It is at least 1.
  size_t dilation[3];
  // The padding at each end of an axis. It is at most half a window.
  size_t padding[3];
} polydev_pool;

// `random`: fills its one output, `y`.
//
// Element `i`, counted through the axes in order, comes from the two words `a` and `b` that
// Threefry-2x32 with 20 rounds makes of the key `seed` and the count `counter + i`. So every device gives
// the same numbers, and the next call adds the number of elements to `counter`.
//
// | For | The number is made from |
// |---|---|
// | uniform floats | the top 24 bits of `a` as a fraction; for `f64`, `a` and then the top 21 of `b` |
// | whole numbers | the remainder of `a + b * 2^32` |
// | normal floats | `sqrt(-2 ln(1 - u)) cos(2 pi v)`, with the top 24 bits of `a` and `b` as `u` and `v` |
typedef struct polydev_random {
  // How the numbers are spread.
  polydev_distribution distribution;
  // The parameters of a distribution of floats.
  double parameters[2];
  // The bounds of whole numbers.
  int64_t bounds[2];
  // The generator's key.
  uint64_t seed;
  // The count of the first element.
  uint64_t counter;
} polydev_random;

// `reduce`: combines the elements of `x` along each axis on which the outputs have size 1.
//
// - Inputs: `x`.
// - Outputs, of its rank: `y`, and optionally `extra`.
//
// For a maximum or a minimum, `extra` gets the position of the first such element, counted through
// the combined axes in order, and `y` may then be left out. For a variance or a deviation, `extra`
// gets the mean.
typedef struct polydev_reduce {
  // How they are combined.
  polydev_reduction reduction;
  // What a variance or a deviation subtracts from the count: 1 for a sample's.
  double correction;
} polydev_reduce;

// Resampling over one to three spatial axes, to the size of `y`.
//
// | Operator | Inputs | Outputs |
// |---|---|---|
// | `resample` | `x` `[N, C, ...]` | `y` `[N, C, ...]` |
// | `resample-gradient` | the gradient of `y` | the gradient of `x` |
typedef struct polydev_resample {
  // Where an output's value comes from.
  polydev_interpolation interpolation;
  // With linear interpolation, the centres of the corners coincide, and `scale` is ignored.
  bool align_corners;
  // How many outputs one input stands for, along each spatial axis. 0 is the ratio of the sizes.
  double scale[3];
} polydev_resample;

// `rotary`: turns pair `i` of the last axis by `position * base ^ (-2 i / dimensions) / factors[i]`.
//
// - Inputs: `x`; `positions`, which is broadcast to it and has 1 on the last axis; optionally
//   `factors` `[dimensions / 2]`.
// - Outputs: `y`, which may be exactly `x`.
typedef struct polydev_rotary {
  // The base of the frequencies, such as 10,000.
  double base;
  // How many elements at the start of the last axis are turned. The rest are copied.
  size_t dimensions;
  // Element `i` pairs with `i + dimensions / 2`, as in GPT-NeoX, and not with its neighbour.
  bool neox;
  // It turns the other way, which gives the gradient.
  bool inverse;
  // A factor of the angles. In C, remember to set it to 1.
  double frequency_scale;
  // A factor of the turned elements. In C, remember to set it to 1.
  double magnitude;
  // For YaRN, the share of `frequency_scale` that is undone for the pairs up to `ramp_start`.
  double extrapolation;
  // The pair from which that share falls.
  double ramp_start;
  // The pair at which it reaches 0.
  double ramp_end;
} polydev_rotary;

// `scan`: a running sum, product, maximum or minimum along one axis, each element included.
//
// - Inputs: `x`.
// - Outputs, of its shape: `y`, and for a maximum or a minimum optionally `places`, the position of
//   the latest such element.
typedef struct polydev_scan {
  // How the elements are combined.
  polydev_reduction reduction;
  // The axis. A negative one counts from the last.
  int32_t axis;
  // It runs from the end of the axis to its start.
  bool reverse;
} polydev_scan;

// `scatter`: `y = base`, and then `y[..., indices[..., i, ...], ...] = values[..., i, ...]`.
//
// - Inputs: `base`, `indices`, `values`. `base` is broadcast to `y`. The other two are broadcast to
//   each other along the axis, and to `y` along the rest.
// - Outputs: `y`. If it is exactly `base`, as when rows of a cache are written, nothing is copied.
//
// A bad index writes nothing.
typedef struct polydev_scatter {
  // The axis of `y`. A negative one counts from the last.
  int32_t axis;
  // What is done with the element that is there.
  polydev_update update;
  // A negative index counts from the end, and is not bad.
  bool wrap_negative;
  // Values for one place arrive in order, so the result repeats bit for bit. It can be slower.
  bool ordered;
} polydev_scatter;

// Softmax along one axis. All operands have one shape, and the output may be exactly an input.
//
// | Operator | Inputs | Outputs |
// |---|---|---|
// | `softmax` | `x` | `y` |
// | `softmax-gradient` | the gradient of `y`, and `y` | the gradient of `x` |
typedef struct polydev_softmax {
  // The axis. A negative one counts from the last.
  int32_t axis;
  // It gives the logarithm.
  bool log;
} polydev_softmax;

// `sort`: orders the elements along one axis. Equal ones keep their order, and NaN is the greatest.
//
// - Inputs: `x`.
// - Outputs, either of which may be left out: `y`, and `places`, where each element was.
//
// Outputs that are shorter along the axis get the first elements only, which gives the top k.
typedef struct polydev_sort {
  // The axis. A negative one counts from the last.
  int32_t axis;
  // The greatest comes first.
  bool descending;
} polydev_sort;

#endif  /* POLYDEV_OPERATORS_H */
