// A plugin that aborts when polydev breaks a promise of the header, and that sets signal handlers.

#include <polydev_vendor.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef polydev_vendor_status status;
typedef polydev_vendor_region region;

enum kind { MEMORY, QUEUE, FENCE, TIMESTAMP };
typedef struct {
  enum kind kind;
  void* device;
} object;

// Work on any queue that no wait has covered, and the calls of `trim`.
typedef struct {
  atomic_int unfinished, trims;
} card;

static status check(void* device, void* handle, enum kind kind) {
  object* given = handle;
  if (given ? given->kind != kind || given->device != device : kind != QUEUE) abort();
  return POLYDEV_VENDOR_OK;
}

static status make(void* device, void** out, enum kind kind) {
  object* made = *out = malloc(sizeof *made);
  *made = (object){kind, device};
  return POLYDEV_VENDOR_OK;
}

static void handler(int signal) {}
static void release(void* device, void* handle) { free(handle); }

static status count_devices(size_t* count) {
  signal(SIGUSR1, handler);
  signal(SIGFPE, handler);
  *count = 1;
  return POLYDEV_VENDOR_OK;
}

static status describe(size_t index, polydev_vendor_info* info) {
  info->name = "Strict";
  return POLYDEV_VENDOR_OK;
}

static status open_card(size_t index, void** device) {
  *device = calloc(1, sizeof(card));
  return POLYDEV_VENDOR_OK;
}

static status allocate(void* device, size_t bytes, void** out) {
  if (bytes == 0) abort();
  return make(device, out, MEMORY);
}

static status upload(void* device, void* queue, region to, const void* from, uint64_t ns) {
  abort();
}
static status download(void* device, void* queue, void* to, region from, uint64_t ns) { abort(); }
static status create_queue(void* device, void** out) { return make(device, out, QUEUE); }

static status fence(void* device, void* queue, void** out) {
  return check(device, queue, QUEUE) | make(device, out, FENCE);
}

static status wait_for(void* device, void* queue, void* fence, uint64_t ns, bool* passed) {
  ((card*)device)->unfinished = 0;
  *passed = true;
  return check(device, queue, QUEUE) | check(device, fence, FENCE);
}

static status queue_wait(void* device, void* queue, void* fence) {
  return check(device, queue, QUEUE) | check(device, fence, FENCE);
}

static status timestamp(void* device, void* queue, void** out) {
  ((card*)device)->unfinished++;
  return check(device, queue, QUEUE) | make(device, out, TIMESTAMP);
}

static status elapsed(void* device, void* start, void* end, uint64_t* ns) {
  if (((card*)device)->unfinished) abort();
  return check(device, start, TIMESTAMP) | check(device, end, TIMESTAMP);
}

static status export_memory(void* device, void* memory, void** native) {
  return check(device, memory, MEMORY);
}

static void trim(void* device) {
  usleep(100);
  if (((card*)device)->unfinished) abort();
  ((card*)device)->trims++;
}

// The test reads the number of trims through this.
static status free_bytes(void* device, size_t* bytes) {
  *bytes = ((card*)device)->trims;
  return POLYDEV_VENDOR_OK;
}

POLYDEV_VENDOR_EXPORT const polydev_vendor* polydev_vendor_table(uint32_t abi_version) {
  static const polydev_vendor table = {
      POLYDEV_VENDOR_ABI_VERSION,
      sizeof table,
      "strict",
      count_devices,
      describe,
      open_card,
      free,
      allocate,
      release,
      upload,
      download,
      .wait = wait_for,
      .fence = fence,
      .release_fence = release,
      .queue_wait = queue_wait,
      .create_queue = create_queue,
      .release_queue = release,
      .timestamp = timestamp,
      .elapsed = elapsed,
      .release_timestamp = release,
      .export_memory = export_memory,
      .free_bytes = free_bytes,
      .trim = trim,
  };
  return &table;
}
