// Which way `scaled_dot_product_attention` goes.

#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>

#include "route.h"

namespace at::native {
namespace {

/// The unfused way is made of ops that have device kernels. Where those would not run, the CPU's
/// fused kernel is faster.
int64_t choose_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                         const std::optional<Tensor>& mask, double dropout, bool causal,
                         std::optional<double> scale, bool grouped) {
  if (query.scalar_type() == kFloat &&
      torch_polydev::tries_kernel("aten::_safe_softmax", query.device())) {
    return static_cast<int64_t>(SDPBackend::math);
  }
  return _fused_sdp_choice_cpp(query, key, value, mask, dropout, causal, scale, grouped);
}

}  // namespace

REGISTER_PRIVATEUSE1_DISPATCH(_fused_sdp_choice_stub, &choose_attention)

}  // namespace at::native
