// Asynchronous copies and events, through ggml's public interface. It prints the host buffer type.

#include <ggml-alloc.h>
#include <ggml-backend.h>

#include <algorithm>
#include <cstdio>

int main() {
  constexpr int64_t kCount = 1 << 16;
  constexpr size_t kBytes = kCount * sizeof(float);
  ggml_backend_load_all();
  ggml_backend_dev_t device = ggml_backend_dev_by_name("polydev0");
  ggml_backend_t backend = ggml_backend_dev_init(device, nullptr);
  ggml_context* context = ggml_init({2 * ggml_tensor_overhead(), nullptr, true});
  ggml_tensor* first = ggml_new_tensor_1d(context, GGML_TYPE_F32, kCount);
  ggml_tensor* second = ggml_dup_tensor(context, first);
  ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);

  ggml_backend_buffer_type_t pinned = ggml_backend_dev_host_buffer_type(device);
  std::puts(pinned ? ggml_backend_buft_name(pinned) : "none");
  ggml_backend_buffer_t host =
      ggml_backend_buft_alloc_buffer(pinned ? pinned : ggml_backend_cpu_buffer_type(), 2 * kBytes);
  float* source = static_cast<float*>(ggml_backend_buffer_get_base(host));
  float* result = source + kCount;
  auto holds = [&](float value) { return std::count(result, result + kCount, value) == kCount; };

  // A download gives the bytes of its moment, and an event hands them over.
  std::fill_n(source, kCount, 1.0f);
  std::fill_n(result, kCount, -1.0f);
  ggml_backend_tensor_set_async(backend, first, source, 0, kBytes);
  ggml_backend_tensor_copy_async(backend, backend, first, second);
  ggml_backend_tensor_get_async(backend, second, result, 0, kBytes);
  ggml_backend_event_t event = ggml_backend_event_new(device);
  ggml_backend_event_record(event, backend);
  ggml_backend_tensor_memset(second, 0, 0, kBytes);
  GGML_ASSERT(holds(-1));
  ggml_backend_event_synchronize(event);
  GGML_ASSERT(holds(1));

  // An upload sees an earlier download into its source.
  ggml_backend_tensor_get_async(backend, second, source, 0, kBytes);
  ggml_backend_tensor_set_async(backend, first, source, 0, kBytes);
  ggml_backend_tensor_get_async(backend, first, result, 0, kBytes);
  ggml_backend_synchronize(backend);
  GGML_ASSERT(holds(0));

  ggml_backend_event_free(event);
  ggml_backend_buffer_free(host);
  ggml_backend_buffer_free(buffer);
  ggml_free(context);
  ggml_backend_free(backend);
}
