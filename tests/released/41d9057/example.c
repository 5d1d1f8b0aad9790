// A polydev plugin for a pretend accelerator, whose memory is the heap's. It has no pinned memory,
// no asynchronous copies, no streams and no kernels, and polydev stands in for each.
//
//   cc -shared -fPIC example.c $(pkg-config --cflags polydev) -o libexample.so
//   POLYDEV_PLUGINS=./libexample.so polydev check --device example

#include <polydev_vendor.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_BYTES ((size_t)2 << 30)

typedef struct {
  atomic_size_t used;
} card;

typedef struct {
  size_t bytes;
  unsigned char data[];
} buffer;

static unsigned char *start(polydev_vendor_region region) {
  return ((buffer *)region.memory)->data + region.offset;
}

static polydev_vendor_status count_devices(size_t *count) {
  *count = 1;
  return POLYDEV_VENDOR_OK;
}

static polydev_vendor_status describe(size_t index, polydev_vendor_info *info) {
  info->name = "Example accelerator";
  info->driver = "example 1.0";
  info->kind = POLYDEV_VENDOR_SOFTWARE;
  info->memory_bytes = MEMORY_BYTES;
  info->copy_alignment = 4;  // polydev takes care of the odd bytes at either end of a copy.
  return POLYDEV_VENDOR_OK;
}

static polydev_vendor_status open_card(size_t index, void **device) {
  *device = calloc(1, sizeof(card));
  return *device ? POLYDEV_VENDOR_OK : POLYDEV_VENDOR_OUT_OF_MEMORY;
}

static polydev_vendor_status allocate(void *device, size_t bytes, void **memory) {
  card *self = device;
  if (bytes > MEMORY_BYTES) return POLYDEV_VENDOR_OUT_OF_MEMORY;
  bool fits = atomic_fetch_add(&self->used, bytes) + bytes <= MEMORY_BYTES;
  buffer *made = fits ? malloc(sizeof(buffer) + bytes) : NULL;
  if (!made) {
    atomic_fetch_sub(&self->used, bytes);
    return POLYDEV_VENDOR_OUT_OF_MEMORY;
  }
  made->bytes = bytes;
  *memory = made;
  return POLYDEV_VENDOR_OK;
}

static void release_memory(void *device, void *memory) {
  atomic_fetch_sub(&((card *)device)->used, ((buffer *)memory)->bytes);
  free(memory);
}

static polydev_vendor_status upload(void *device, void *queue, polydev_vendor_region to,
                                    const void *from, uint64_t timeout_ns) {
  memcpy(start(to), from, to.bytes);
  return POLYDEV_VENDOR_OK;
}

static polydev_vendor_status download(void *device, void *queue, void *to,
                                      polydev_vendor_region from, uint64_t timeout_ns) {
  memcpy(to, start(from), from.bytes);
  return POLYDEV_VENDOR_OK;
}

// The one optional slot here. Without it, copies within the device would go through the host.
static polydev_vendor_status copy(void *device, void *queue, polydev_vendor_region to,
                                  polydev_vendor_region from) {
  memcpy(start(to), start(from), to.bytes);
  return POLYDEV_VENDOR_OK;
}

const polydev_vendor *polydev_vendor_table(uint32_t abi_version) {
  static const polydev_vendor table = {
      .abi_version = POLYDEV_VENDOR_ABI_VERSION,
      .struct_size = sizeof table,
      .name = "example",
      .count_devices = count_devices,
      .describe = describe,
      .open = open_card,
      .close = free,
      .allocate = allocate,
      .release_memory = release_memory,
      .upload = upload,
      .download = download,
      .copy = copy,
  };
  return &table;
}
