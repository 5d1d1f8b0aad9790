// Copies to, from and between polydev tensors.

#include "host.h"
#include "route.h"

namespace torch_polydev {
namespace {

bool same_bytes_will_do(const Tensor& to, const Tensor& from) {
  return to.dtype() == from.dtype() && to.is_conj() == from.is_conj() &&
         to.is_neg() == from.is_neg() && to.sizes() == from.sizes() &&
         to.is_non_overlapping_and_dense() &&
         (to.strides() == from.strides() || (to.is_contiguous() && from.is_contiguous()));
}

/// The bytes wait in the host copy until a kernel needs them, unless the upload is asked for now.
void copy_in(const Tensor& to, const Tensor& from, bool start_upload) {
  host_view(to, Access::Overwrite).copy_(from);
  if (start_upload && device_at(to.get_device()).runs_kernels()) {
    Region region = region_of(to, Access::Read);
    prefetch(region);
    // Giving up the host copy would wait for the upload, which a data loader means to overlap.
    if (from.is_pinned()) region.backing->host.keep();
  }
}

void copy_out(const Tensor& to, const Tensor& from) {
  if (to.is_cpu() && same_bytes_will_do(to, from) && !device_at(from.get_device()).unified) {
    read_region(to.mutable_data_ptr(), region_of(from, Access::Read));
  } else {
    to.copy_(host_view(from, Access::Read));
  }
}

void copy_between(const Tensor& to, const Tensor& from) {
  at::assert_no_partial_overlap(to, from);
  if (same_bytes_will_do(to, from)) {
    Region target = region_of(to, Access::Overwrite), source = region_of(from, Access::Read);
    if (target.backing != source.backing || target.offset != source.offset)
      copy_region(target, source);
  } else if (to.device() != from.device()) {
    Tensor dense = from.is_non_overlapping_and_dense() ? from : from.contiguous();
    Tensor moved =
        at::empty_strided(dense.sizes(), dense.strides(), dense.options().device(to.device()));
    copy_region(region_of(moved, Access::Overwrite), region_of(dense, Access::Read));
    moved._set_conj(dense.is_conj());
    moved._set_neg(dense.is_neg());
    copy_between(to, moved);
  } else {
    static const c10::OperatorHandle copy =
        c10::Dispatcher::singleton().findSchemaOrThrow("aten::copy_", "");
    Stack stack{to, from, false};
    route(copy, &stack);
  }
}

Tensor copy_from(const Tensor& source, const Tensor& to, bool non_blocking) {
  // Whatever can be wrong is found before `to` is marked as written.
  Tensor from = source.sizes() == to.sizes() ? source : source.expand(to.sizes());
  if (to.numel() == 0) return to;
  at::assert_no_internal_overlap(to);
  if (!on_polydev(to)) {
    copy_out(to, from);
  } else if (!on_polydev(from)) {
    copy_in(to, from.cpu(), non_blocking);
  } else {
    copy_between(to, from);
  }
  return to;
}

Tensor copy_and_resize(const Tensor& from, const Tensor& to) {
  return copy_from(from, to.resize_(from.sizes()), false);
}

at::Scalar read_scalar(const Tensor& self) { return host_view(self, Access::Read).item(); }

void carry_signs(torch::Library& library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
  library.impl("_copy_from_and_resize", torch::CppFunction::makeFallthrough());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_copy_from", copy_from);
  library.impl("_copy_from_and_resize", copy_and_resize);
  library.impl("_local_scalar_dense", read_scalar);
}

// PyTorch resolves a conjugate or negative view by copying it, which would come back here for ever.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) { carry_signs(library); }
TORCH_LIBRARY_IMPL(aten, Negative, library) { carry_signs(library); }

}  // namespace torch_polydev
