// A torch extension that queues its own work on polydev tensors: `torch.ops.example.copy_bytes`.

#include <torch/library.h>
#include <torch_polydev.h>

namespace {

void copy_bytes(at::Tensor& to, const at::Tensor& from) {
  TORCH_CHECK(to.is_contiguous() && from.is_contiguous() && to.nbytes() == from.nbytes(),
              "copy_bytes takes contiguous tensors of one size");
  torch_polydev::TensorMemory target = torch_polydev::memory_of(to, /*writes=*/true);
  torch_polydev::TensorMemory source = torch_polydev::memory_of(from, /*writes=*/false);
  if (target.memory == nullptr) return;
  torch_polydev::check(polydev_memory_copy(target.memory, target.offset, source.memory,
                                           source.offset, source.bytes,
                                           torch_polydev::current_stream_of(to.device())));
}

}  // namespace

TORCH_LIBRARY(example, library) { library.def("copy_bytes(Tensor(a!) to, Tensor source) -> ()"); }

TORCH_LIBRARY_IMPL(example, PrivateUse1, library) { library.impl("copy_bytes", copy_bytes); }
