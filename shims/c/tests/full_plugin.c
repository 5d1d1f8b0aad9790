// The example plugin with queues, pinned memory and kernels, or with the fault that $FAULT names.

#define polydev_vendor_table example_table
#include "../../../examples/plugin/example.c"
#undef polydev_vendor_table

#include <stdio.h>
#include <time.h>

#define DONE return POLYDEV_VENDOR_OK
typedef polydev_vendor_status status;
typedef polydev_vendor_region region;

static bool fault(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }
static const char *last_error(void) { return "the card is unplugged"; }
static void release(void *device, void *object) { free(object); }
static void nothing(void *device, void *object) {}

static status describe_fully(size_t index, polydev_vendor_info *info) {
  describe(index, info);
  info->languages = "toy";
  info->lacks = "async-copy";
  info->has_dynamic_shared_memory = !fault("unshared");
  if (fault("alignment")) info->copy_alignment = 3;
  return fault("driver") ? 42 : POLYDEV_VENDOR_OK;
}

static status make(void *device, void **object) { *object = malloc(1); DONE; }
static status fence(void *device, void *queue, void **out) { return make(device, out); }
static status queue_wait(void *device, void *queue, void *fence) { DONE; }
static status pin(void *device, void *host, size_t bytes) { DONE; }

static status wait_for(void *device, void *queue, void *fence, uint64_t ns, bool *passed) {
  *passed = fence != NULL;
  DONE;
}

static status allocate_pinned(void *device, size_t bytes, void **host) {
  return posix_memalign(host, 4096, bytes) ? POLYDEV_VENDOR_OUT_OF_MEMORY : POLYDEV_VENDOR_OK;
}

static status copy_from_peer(void *device, void *queue, region to, void *peer, region from) {
  return copy(device, queue, to, from);
}

static status fill(void *device, void *queue, region to, uint32_t word) {
  for (size_t at = 0; at < to.bytes; at += 4) memcpy(start(to) + at, &word, 4);
  DONE;
}

static status timestamp(void *device, void *queue, void **out) {
  *out = malloc(sizeof(struct timespec));
  return clock_gettime(CLOCK_MONOTONIC, *out);
}

static status elapsed(void *device, void *first, void *second, uint64_t *ns) {
  struct timespec *a = first, *b = second;
  int64_t between = (b->tv_sec - a->tv_sec) * 1000000000 + b->tv_nsec - a->tv_nsec;
  *ns = between > 0 ? (uint64_t)between : 0;
  DONE;
}

// The language has one program, "set", which sets words to a value plus its shared bytes.
static status compile(void *device, const polydev_vendor_source *source, void **program) {
  return strcmp(source->text, "set") ? POLYDEV_VENDOR_COMPILE : make(device, program);
}

// Its binary is one byte.
static status load_binary(void *device, const polydev_vendor_source *source, const void *binary,
                          size_t bytes, void **program) {
  bool is_ours = !strcmp(source->language, "toy-binary") && bytes == 1 && *(const char *)binary == 0;
  return is_ours ? make(device, program) : POLYDEV_VENDOR_UNSUPPORTED;
}

static status launch(void *device, void *queue, const polydev_vendor_launch *launch) {
  if (launch->arg_count != 2 || !launch->args[0].writable) return POLYDEV_VENDOR_INVALID_ARGUMENT;
  region to = launch->args[0].region;
  to.bytes = launch->grid[0] * 4;
  return fill(device, queue, to, *(const uint32_t *)launch->args[1].value + launch->shared_bytes);
}

POLYDEV_VENDOR_EXPORT const polydev_vendor *polydev_vendor_table(uint32_t abi_version) {
  static polydev_vendor table;
  table = *example_table(abi_version);
  table.name = fault("name") ? "cuda" : "full";
  table.abi_version += fault("version");
  table.struct_size = fault("size") ? 8 : fault("short") ? offsetof(polydev_vendor, last_error) : sizeof table;
  table.describe = describe_fully;
  if (fault("required")) table.download = NULL;
  table.last_error = last_error;
  table.load_binary = load_binary;
  table.wait = wait_for;
  table.fence = fence;
  table.release_fence = table.release_queue = table.release_timestamp = table.release_program = release;
  table.allocate_pinned = allocate_pinned;
  table.release_pinned = fault("partner") ? NULL : release;
  table.register_host = pin;
  table.unregister_host = nothing;
  table.create_queue = make;
  table.queue_wait = queue_wait;
  table.copy_from_peer = copy_from_peer;
  table.fill = fill;
  table.timestamp = timestamp;
  table.elapsed = elapsed;
  table.compile = compile;
  table.launch = launch;
  return fault("null") ? NULL : &table;
}
