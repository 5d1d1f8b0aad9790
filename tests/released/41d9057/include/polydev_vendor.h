// What a vendor implements to make a device a polydev backend. A plugin links nothing of polydev's.
//
// These rules hold for every slot:
//  - Any thread may call it, and several at once. It does not throw or abort.
//  - Work on one queue takes effect in the order of the calls. A null `queue` is the default one.
//  - A call that fails has queued nothing.
//  - Ranges are never empty, lie within their allocation, and keep to the device's limits.
//  - An object is released once, and before its device is closed. Memory is released only when no
//    queued work uses it. At exit and in a forked child, objects are leaked instead.

#ifndef POLYDEV_VENDOR_H
#define POLYDEV_VENDOR_H

// Generated. To update it: POLYDEV_BLESS=1 cargo test -p polydev-c

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Marks the one function that a plugin exports.
#ifdef _WIN32
#define POLYDEV_VENDOR_EXPORT __declspec(dllexport)
#else
#define POLYDEV_VENDOR_EXPORT __attribute__((visibility("default")))
#endif

// The version of this table. It changes only when old plugins would break.
#define POLYDEV_VENDOR_ABI_VERSION 1

// Hardware with memory of its own.
#define POLYDEV_VENDOR_DISCRETE 0

// Hardware that shares the host's memory.
#define POLYDEV_VENDOR_INTEGRATED 1

// A driver that runs on the CPU. `auto` never takes one.
#define POLYDEV_VENDOR_SOFTWARE 2

// What a slot returns. Any other value is a driver's own code, and leaves the device usable.
typedef int32_t polydev_vendor_status;

// A device's description. It arrives as zeros, and a limit of zero is none; only `name` must
// be set. Its strings must last until this thread's next call.
typedef struct polydev_vendor_info {
  // How much of this struct polydev has. Write nothing past it.
  size_t struct_size;
  // Its product name.
  const char *name;
  // The name and version of its driver.
  const char *driver;
  // The kernel languages that `compile` takes, with commas between and the preferred one first.
  // With `wgsl`, `cuda-c` or `opencl-c` among them, the device runs WGSL kernels.
  const char *languages;
  // Capabilities that the table has and this device lacks, with commas between.
  const char *lacks;
  // An id that survives renumbering.
  uint8_t uuid[16];
  // `POLYDEV_VENDOR_DISCRETE`, `_INTEGRATED` or `_SOFTWARE`.
  uint32_t kind;
  // Whether kernels can use 16-bit floats.
  bool has_f16;
  // Whether kernels can use 64-bit floats.
  bool has_f64;
  // Whether kernels can use 64-bit integers.
  bool has_int64;
  // Whether the driver accepts allocations that it cannot honour. polydev then holds itself to
  // `memory_bytes`.
  bool overcommits;
  // How much memory it has, or 0 if that is unknown.
  size_t memory_bytes;
  // The largest allocation.
  size_t max_buffer_bytes;
  // A power of two. The device offset and the length of every copy are multiples of it.
  size_t copy_alignment;
  // A power of two. The offset of every kernel argument is a multiple of it.
  size_t binding_alignment;
  // The largest range that one kernel argument can cover.
  size_t max_binding_bytes;
  // The most memory arguments of one kernel.
  size_t max_bindings;
  // The most memory that one workgroup shares.
  size_t max_workgroup_bytes;
  // The most invocations in one workgroup.
  uint32_t max_workgroup_invocations;
  // The largest workgroup, along each axis.
  uint32_t max_workgroup_size[3];
  // The most workgroups of one launch, along each axis.
  uint32_t max_workgroups[3];
} polydev_vendor_info;

// Some bytes of one allocation.
typedef struct polydev_vendor_region {
  // What `allocate` gave. polydev never dereferences or offsets it.
  void *memory;
  // Where the bytes start in it.
  size_t offset;
  // How many there are.
  size_t bytes;
} polydev_vendor_region;

// A kernel's source.
typedef struct polydev_vendor_source {
  // How much of this struct polydev has.
  size_t struct_size;
  // One of the device's languages.
  const char *language;
  // The source.
  const char *text;
  // The function to launch.
  const char *entry_point;
  // How many `override` constants are set. Only WGSL has any.
  size_t constant_count;
  // Their names.
  const char *const *constant_names;
  // Their values.
  const double *constant_values;
} polydev_vendor_source;

// One argument of a launch. With no bytes, it is empty memory: pass a null pointer.
typedef struct polydev_vendor_arg {
  // The memory. For a value, only its `bytes` are set. Regions may overlap.
  struct polydev_vendor_region region;
  // Bytes to pass by value, or null. Copy them before returning.
  const void *value;
  // Whether the kernel may write the memory.
  bool writable;
} polydev_vendor_arg;

// One launch of a kernel.
typedef struct polydev_vendor_launch {
  // How much of this struct polydev has.
  size_t struct_size;
  // What `compile` gave.
  void *program;
  // The arguments in order.
  const struct polydev_vendor_arg *args;
  // How many there are.
  size_t arg_count;
  // Exactly how many invocations to run along each axis.
  size_t grid[3];
  // The workgroup's size, which divides `grid`. If it is zeros, pick one that does.
  uint32_t workgroup[3];
} polydev_vendor_launch;

// A vendor's functions. The first eight are required. Any other may be null, and polydev then uses
// the fallback of the capability that it names.
typedef struct polydev_vendor {
  // `POLYDEV_VENDOR_ABI_VERSION`.
  uint32_t abi_version;
  // `sizeof(polydev_vendor)`. Slots past it count as null.
  size_t struct_size;
  // The name that selects the backend: lower-case letters, digits, `-` and `_`.
  const char *name;
  // Starts the driver and counts its devices.
  polydev_vendor_status (*count_devices)(size_t *count);
  // Describes a device without opening it.
  polydev_vendor_status (*describe)(size_t index, struct polydev_vendor_info *info);
  // Opens a device. It may be open several times at once.
  polydev_vendor_status (*open)(size_t index, void **device);
  // Closes it.
  void (*close)(void *device);
  // Allocates device memory, with any contents.
  polydev_vendor_status (*allocate)(void *device, size_t bytes, void **memory);
  // Frees what `allocate` or `allocate_unified` gave.
  void (*release_memory)(void *device, void *memory);
  // Copies from host memory, which may be pageable and unaligned. If a wait inside the call
  // takes longer than `timeout_ns`, report the device lost.
  polydev_vendor_status (*upload)(void *device,
                                  void *queue,
                                  struct polydev_vendor_region to,
                                  const void *from,
                                  uint64_t timeout_ns);
  // Copies to host memory, in the same way.
  polydev_vendor_status (*download)(void *device,
                                    void *queue,
                                    void *to,
                                    struct polydev_vendor_region from,
                                    uint64_t timeout_ns);
  // Says why this thread's last call failed.
  const char *(*last_error)(void);
  // `async-copy`: waits up to `timeout_ns` for `fence`, and says whether it has passed. Without
  // this slot, every call must finish its work before it returns.
  polydev_vendor_status (*wait)(void *device,
                                void *queue,
                                void *fence,
                                uint64_t timeout_ns,
                                bool *passed);
  // Marks the end of the queue's work so far, and makes sure that this work starts. Without
  // this slot, `wait` gets a null fence and waits for the whole queue.
  polydev_vendor_status (*fence)(void *device, void *queue, void **fence);
  // Frees a fence, which may not have passed.
  void (*release_fence)(void *device, void *fence);
  // `pinned-memory`: allocates page-locked host memory that the CPU reads at full speed.
  polydev_vendor_status (*allocate_pinned)(void *device, size_t bytes, void **host);
  // Frees it.
  void (*release_pinned)(void *device, void *host);
  // `host-register`: pins host memory in place.
  polydev_vendor_status (*register_host)(void *device, void *host, size_t bytes);
  // Unpins it.
  void (*unregister_host)(void *device, void *host);
  // `unified-memory`: allocates device memory that the host can use at the same time, at `host`.
  polydev_vendor_status (*allocate_unified)(void *device, size_t bytes, void **memory, void **host);
  // `streams`: makes a queue that runs independently of the others.
  polydev_vendor_status (*create_queue)(void *device, void **queue);
  // Frees it.
  void (*release_queue)(void *device, void *queue);
  // Holds the queue's later work until another queue's fence has passed. The fence may be freed
  // once this returns. Without this slot, the host waits.
  polydev_vendor_status (*queue_wait)(void *device, void *queue, void *fence);
  // `device-copy`: copies between disjoint regions, which may lie in one allocation.
  polydev_vendor_status (*copy)(void *device,
                                void *queue,
                                struct polydev_vendor_region to,
                                struct polydev_vendor_region from);
  // `peer-copy`: copies from memory of `peer`, another open device of this plugin.
  polydev_vendor_status (*copy_from_peer)(void *device,
                                          void *queue,
                                          struct polydev_vendor_region to,
                                          void *peer,
                                          struct polydev_vendor_region from);
  // `device-fill`: fills a region, whose offset and length are multiples of 4, with a word.
  polydev_vendor_status (*fill)(void *device,
                                void *queue,
                                struct polydev_vendor_region to,
                                uint32_t word);
  // `timestamps`: queues a reading of the device's clock.
  polydev_vendor_status (*timestamp)(void *device, void *queue, void **timestamp);
  // Gives the time between two finished readings, or 0 if `end` came first.
  polydev_vendor_status (*elapsed)(void *device, void *start, void *end, uint64_t *ns);
  // Frees a reading, which may not have been taken yet.
  void (*release_timestamp)(void *device, void *timestamp);
  // `kernels`: compiles a kernel.
  polydev_vendor_status (*compile)(void *device,
                                   const struct polydev_vendor_source *source,
                                   void **program);
  // Queues a launch.
  polydev_vendor_status (*launch)(void *device,
                                  void *queue,
                                  const struct polydev_vendor_launch *launch);
  // Frees a program.
  void (*release_program)(void *device, void *program);
  // Gives the driver's own object for an allocation, for a user's driver calls.
  polydev_vendor_status (*export_memory)(void *device, void *memory, void **native);
  // Gives the driver's own object for a queue. The next fence must cover the user's work on it.
  polydev_vendor_status (*export_queue)(void *device, void *queue, void **native);
  // Wraps a user's driver object as memory. `release_memory` then frees only the wrapper.
  polydev_vendor_status (*import_memory)(void *device, void *native, size_t bytes, void **memory);
  // Gives the device memory that is free now.
  polydev_vendor_status (*free_bytes)(void *device, size_t *bytes);
  // Gives back what the plugin has cached. Its queues are idle.
  void (*trim)(void *device);
} polydev_vendor;

// Success.
#define POLYDEV_VENDOR_OK 0

// An allocation failed. polydev frees what it can and tries again.
#define POLYDEV_VENDOR_OUT_OF_MEMORY -1

// The device cannot do this. polydev uses its fallback.
#define POLYDEV_VENDOR_UNSUPPORTED -2

// The device will do no more work. polydev stops calling it.
#define POLYDEV_VENDOR_LOST -3

// The user's arguments do not suit the kernel or the driver.
#define POLYDEV_VENDOR_INVALID_ARGUMENT -4

// A kernel did not compile. `last_error` gives the compiler's message.
#define POLYDEV_VENDOR_COMPILE -5

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The one function that a plugin exports. It gets polydev's `POLYDEV_VENDOR_ABI_VERSION`, and
// returns a table that lasts as long as the process. It must not start the driver.
extern const struct polydev_vendor *polydev_vendor_table(uint32_t abi_version);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* POLYDEV_VENDOR_H */
