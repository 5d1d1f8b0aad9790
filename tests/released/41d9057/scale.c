// Doubles an array on the device that POLYDEV_DEVICE selects.
//
//   cc scale.c $(pkg-config --cflags --libs polydev) -o scale

#include <polydev.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1024 };

static const char *const WGSL =
    "@group(0) @binding(0) var<storage, read_write> x: array<f32>;"
    "@group(0) @binding(1) var<uniform> factor: f32;"
    "@compute @workgroup_size(64)"
    "fn main(@builtin(global_invocation_id) id: vec3u) {"
    "  if id.x < arrayLength(&x) { x[id.x] *= factor; }"
    "}";

// For the host, and for a device that runs no kernels.
static int32_t scale(void *user, const polydev_host_arg *args, size_t count, const size_t *grid) {
  float *x = args[0].data;
  for (size_t i = 0; i < grid[0]; i++) x[i] *= *(const float *)args[1].data;
  return 0;
}

static void check(polydev_status status) {
  if (status == POLYDEV_OK) return;
  fprintf(stderr, "%s\n", polydev_last_error());
  exit(1);
}

int main(void) {
  polydev_context *context;
  polydev_memory *x;
  void *host;
  size_t bytes = COUNT * sizeof(float);
  check(polydev_open(NULL, &context));
  check(polydev_memory_new_pinned(context, bytes, &x));
  check(polydev_memory_host(x, 0, bytes, POLYDEV_OVERWRITE, &host));
  for (int i = 0; i < COUNT; i++) ((float *)host)[i] = (float)i;

  polydev_kernel *kernel;
  check(polydev_kernel_new("scale", &kernel));
  check(polydev_kernel_set_source(kernel, "wgsl", WGSL));
  check(polydev_kernel_set_host(kernel, scale, NULL, NULL));

  float factor = 2, last[2];
  polydev_arg args[] = {{.access = POLYDEV_READ_WRITE, .memory = x, .bytes = bytes},
                        {.access = POLYDEV_SCALAR, .data = &factor, .bytes = sizeof factor}};
  check(polydev_launch(context, kernel, args, 2, COUNT, 1, 1, NULL));
  check(polydev_memory_read(x, bytes - sizeof last, sizeof last, last, NULL));
  printf("%g %g\n", last[0], last[1]);

  check(polydev_kernel_release(kernel));
  check(polydev_memory_release(x));
  check(polydev_context_release(context));
  return 0;
}
