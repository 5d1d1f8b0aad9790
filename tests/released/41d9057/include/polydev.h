// polydev: one interface to CUDA, OpenCL and wgpu devices, and to the host.
//
// These rules hold for every function:
//  - It returns POLYDEV_OK or an error, whose message is polydev_last_error().
//  - A handle that is null, released or of another type is an error. Handles are never reused.
//  - Any thread may use or release a handle, in any order, and during exit. An object keeps alive
//    what it needs: memory outlives the handle of its context.
//  - A null `stream` is the context's default stream. A null `config` is the loaded one.
//  - Before passing a struct that has a `struct_size`, set that to the struct's `sizeof`.
//  - Strings are UTF-8. Those that polydev returns last as long as the process, except the last error.
//  - Two threads must not use the same bytes at once if either writes them.

#ifndef POLYDEV_H
#define POLYDEV_H

// Generated. To update it: POLYDEV_BLESS=1 cargo test -p polydev-c

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Include dlpack.h to look inside these.
struct DLTensor;
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// The version of the ABI that this header describes. It changes only when old programs would break.
#define POLYDEV_ABI_VERSION 1

// Hardware with memory of its own.
#define POLYDEV_DEVICE_DISCRETE 0

// Hardware that shares the host's memory.
#define POLYDEV_DEVICE_INTEGRATED 1

// The CPU, with no driver.
#define POLYDEV_DEVICE_HOST 2

// A driver that runs on the CPU.
#define POLYDEV_DEVICE_SOFTWARE 3

// Failures that no call could report.
#define POLYDEV_LOG_ERROR 1

// Degradations.
#define POLYDEV_LOG_WARN 2

// Which device was chosen, and why.
#define POLYDEV_LOG_INFO 3

// Everything else.
#define POLYDEV_LOG_DEBUG 4

// Neither copy has been used.
#define POLYDEV_HEAD_UNINITIALIZED 0

// Some bytes are current only on the host, and none only on the device.
#define POLYDEV_HEAD_HOST 1

// Some bytes are current only on the device.
#define POLYDEV_HEAD_DEVICE 2

// Both copies are current.
#define POLYDEV_HEAD_SYNCED 3

// polydev did not give this address out, or it has been freed.
#define POLYDEV_POINTER_UNKNOWN 0

// Ordinary host memory.
#define POLYDEV_POINTER_PAGEABLE 1

// Pinned host memory.
#define POLYDEV_POINTER_PINNED 2

// Device memory, by its address or its token. The host must not dereference it.
#define POLYDEV_POINTER_DEVICE 3

// Which device to open, and how its context behaves.
typedef struct polydev_config polydev_config;

// An open device.
typedef struct polydev_context polydev_context;

// A point in a stream's work.
typedef struct polydev_event polydev_event;

// Some bytes of a memory whose native handle is out. It keeps that memory alive.
typedef struct polydev_export polydev_export;

// One name, and a version for each language that its author wrote. It serves every context.
//
// A device runs the version in its own language if there is one, else the WGSL. Where it can run
// neither, the host version runs. A version is compiled at its first launch.
typedef struct polydev_kernel polydev_kernel;

// Bytes with a copy on the host and one on a device, kept coherent. They start as zeros.
typedef struct polydev_memory polydev_memory;

// Offsets for buffers whose lifetimes are known, so that they share a few blocks of device memory.
typedef struct polydev_plan polydev_plan;

// A queue of work. Work on different streams is ordered wherever it touches the same memory.
typedef struct polydev_stream polydev_stream;

// The devices that exist, and why each missing backend is missing.
typedef struct polydev_survey polydev_survey;

// What a call returns. Later versions may add errors.
typedef int32_t polydev_status;

// A device's description.
typedef struct polydev_device_info {
  // `sizeof(polydev_device_info)`.
  size_t struct_size;
  // The spec that selects it, such as `cuda:0`.
  const char *id;
  // The name of its backend.
  const char *backend;
  // Its position in its backend's list.
  size_t index;
  // Its product name.
  const char *name;
  // The name and version of its driver.
  const char *driver;
  // An id that survives renumbering, or an empty string.
  const char *stable_id;
  // The kernel languages that it compiles, with commas between.
  const char *languages;
  // A `POLYDEV_DEVICE_` value.
  uint32_t kind;
  // Bit `i` is set if it has the capability `polydev_capability_name(i)`.
  uint64_t capabilities;
  // How much memory it has, or 0 where the driver does not say.
  size_t memory_bytes;
  // The largest allocation.
  size_t max_buffer_bytes;
  // The largest range that one kernel argument can cover.
  size_t max_binding_bytes;
  // The most memory arguments of one kernel.
  size_t max_bindings;
  // Kernel arguments are fastest at offsets that are multiples of this.
  size_t binding_alignment;
  // The most memory that one workgroup shares.
  size_t max_workgroup_bytes;
  // The most invocations in one workgroup.
  uint32_t max_workgroup_invocations;
  // The most workgroups of one launch, along each axis.
  uint32_t max_workgroups[3];
} polydev_device_info;

// What an access does to its bytes.
typedef uint32_t polydev_access;

// One argument of a host kernel. None overlaps one that is written.
typedef struct polydev_host_arg {
  // The memory or the scalar's bytes, or null if there are none.
  void *data;
  // How many bytes there are.
  size_t bytes;
  // Whether the kernel may write them.
  bool writable;
} polydev_host_arg;

// Does the work of the whole grid, whose three axes are in `grid`, and returns 0. Any other result
// fails the launch. It must not throw, nor use its arguments' memories through polydev.
typedef int32_t (*polydev_host_kernel)(void *user,
                                       const struct polydev_host_arg *args,
                                       size_t count,
                                       const size_t *grid);

// Called once, on any thread, when polydev has finished with something of the caller's.
typedef void (*polydev_release_callback)(void *user);

// One argument of a launch: some bytes of a memory, some bytes at a device pointer, or a scalar.
typedef struct polydev_arg {
  // `POLYDEV_READ`, `POLYDEV_OVERWRITE`, `POLYDEV_READ_WRITE` or `POLYDEV_SCALAR`.
  polydev_access access;
  // The memory, or null to use `data`.
  struct polydev_memory *memory;
  // A device pointer, or a scalar's bytes.
  const void *data;
  // Where the bytes start in the memory, or after the device pointer.
  size_t offset;
  // How many bytes there are.
  size_t bytes;
} polydev_arg;

// Takes one message, on any thread. It must not call polydev, nor keep `message`.
typedef void (*polydev_log_callback)(void *user, uint32_t level, const char *message);

// The state of a synced memory.
typedef struct polydev_memory_info {
  // `sizeof(polydev_memory_info)`.
  size_t struct_size;
  // Its length.
  size_t bytes;
  // The handle that it was made with, which may have been released since.
  struct polydev_context *context;
  // A `POLYDEV_HEAD_` value.
  uint32_t head;
  // Whether its host copy is pinned: what it got, and not what was asked for.
  bool is_pinned;
} polydev_memory_info;

// Device memory as its driver knows it.
typedef struct polydev_native_memory {
  // `sizeof(polydev_native_memory)`.
  size_t struct_size;
  // The allocation that holds the bytes: an address, a `cl_mem`, or a plugin's own object.
  void *allocation;
  // Where the bytes start in it. The rest belongs to other memory.
  size_t offset;
  // How many there are.
  size_t bytes;
  // Their own address, or null where the allocation is not one.
  void *address;
  // Where work on them must be queued: a `CUstream` or a `cl_command_queue`.
  void *queue;
} polydev_native_memory;

// One buffer to place.
typedef struct polydev_plan_buffer {
  // The first moment at which it is live, in any unit.
  int64_t start;
  // The first moment at which it no longer is.
  int64_t end;
  // Its size.
  size_t bytes;
} polydev_plan_buffer;

// A plan's size.
typedef struct polydev_plan_info {
  // `sizeof(polydev_plan_info)`.
  size_t struct_size;
  // The device memory that it takes.
  size_t bytes;
  // How many blocks that is. There are several if one would be too large for the device.
  size_t arenas;
} polydev_plan_info;

// What an address is, and whose. For an unknown one, every other field is zero.
typedef struct polydev_pointer_info {
  // `sizeof(polydev_pointer_info)`.
  size_t struct_size;
  // A `POLYDEV_POINTER_` value.
  uint32_t kind;
  // The id of its device, such as `cuda:0`.
  const char *device;
  // The handle that its memory was made with, which may have been released since.
  struct polydev_context *context;
  // The memory that it lies in. This is the owner's handle, so do not release it.
  struct polydev_memory *memory;
  // How far into that memory it is.
  size_t offset;
  // How many bytes of that memory start at it.
  size_t bytes;
} polydev_pointer_info;

// What a context holds now, and what it has done since it was opened.
typedef struct polydev_stats {
  // `sizeof(polydev_stats)`.
  size_t struct_size;
  // Bytes copied from the host to the device, without padding for alignment.
  uint64_t bytes_uploaded;
  // Bytes copied from the device to the host, without padding for alignment.
  uint64_t bytes_downloaded;
  // Bytes copied within the device, or directly from a peer.
  uint64_t bytes_copied;
  // Device memory in use now, as it was requested.
  uint64_t live_bytes;
  // Device memory held from the driver now.
  uint64_t reserved_bytes;
  // The highest `live_bytes`.
  uint64_t peak_live_bytes;
  // The highest `reserved_bytes`.
  uint64_t peak_reserved_bytes;
  // Host memory that is pinned now, cached and staging memory included.
  uint64_t pinned_bytes;
  // Memory held for staging copies now.
  uint64_t staging_bytes;
  // Device memory that has been given up by spilling, in total.
  uint64_t spilled_bytes;
  // Copies from the host to the device.
  uint64_t uploads;
  // Copies from the device to the host.
  uint64_t downloads;
  // Copies within the device, or directly from a peer.
  uint64_t device_copies;
  // Kernels run on the device.
  uint64_t launches;
  // Kernels whose host version ran in the device's place.
  uint64_t fallback_launches;
  // Calls into the backend.
  uint64_t driver_calls;
  // Allocations of device memory from the driver.
  uint64_t driver_allocations;
  // Buffers whose guard bytes were found changed, in the pool's debug mode.
  uint64_t overruns;
} polydev_stats;

// Something that was asked for and replaced with a slower way to the same result.
typedef struct polydev_degradation {
  // `sizeof(polydev_degradation)`.
  size_t struct_size;
  // What was asked for: the name of a capability, or `device-memory` for a spill.
  const char *capability;
  // Why it was not granted.
  const char *reason;
  // What was used instead.
  const char *fallback;
  // How often it happened.
  uint64_t count;
} polydev_degradation;

// Success.
#define POLYDEV_OK 0

// A range, length or argument is wrong. Nothing was changed.
#define POLYDEV_ERROR_INVALID_ARGUMENT 1

// A handle is null, released or of another type, or an address was already freed.
#define POLYDEV_ERROR_INVALID_HANDLE 2

// Device memory ran out. Nothing was lost: free something and try again.
#define POLYDEV_ERROR_OUT_OF_MEMORY 3

// Host memory ran out.
#define POLYDEV_ERROR_OUT_OF_HOST_MEMORY 4

// One buffer is larger than the device can make, however much memory is free.
#define POLYDEV_ERROR_TOO_LARGE 5

// The device cannot do this, and there is no fallback or config denies it.
#define POLYDEV_ERROR_UNSUPPORTED 6

// The device will do no more work. Data that is current on the host can still be read.
#define POLYDEV_ERROR_DEVICE_LOST 7

// A kernel did not compile.
#define POLYDEV_ERROR_COMPILE 8

// A driver call failed in some other way. The device can still be used.
#define POLYDEV_ERROR_DRIVER 9

// The context belongs to the parent of this process.
#define POLYDEV_ERROR_FORKED 10

// A setting is wrong, or a plugin cannot be loaded.
#define POLYDEV_ERROR_CONFIG 11

// No device that was asked for could be opened.
#define POLYDEV_ERROR_UNAVAILABLE 12

// The memory is exported, or another thread is using it.
#define POLYDEV_ERROR_BUSY 13

// A fault in polydev itself.
#define POLYDEV_ERROR_INTERNAL 14

// In a `polydev_arg`: the bytes at `data` are passed by value.
#define POLYDEV_SCALAR 4

// Reads them.
#define POLYDEV_READ 1

// Writes all of them. Their old contents are not fetched.
#define POLYDEV_OVERWRITE 2

// Reads and writes them.
#define POLYDEV_READ_WRITE 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's last failed call. It is valid until its next one, and never null.
const char *polydev_last_error(void);

// The `POLYDEV_ABI_VERSION` of the library that is loaded.
uint32_t polydev_abi_version(void);

// The library's release, such as `0.1.0`.
const char *polydev_version(void);

// Makes a config of the defaults. It reads no file and no variable.
polydev_status polydev_config_new(struct polydev_config **out);

// Makes a config of the defaults, then `polydev.toml` or the file that `POLYDEV_CONFIG` names,
// then the `POLYDEV_` variables.
polydev_status polydev_config_load(struct polydev_config **out);

// Sets one key, such as `device`, `disable`, `memory_limit` or `plugins`, as its variable would.
polydev_status polydev_config_set(struct polydev_config *config,
                                  const char *key,
                                  const char *value);

// Gives one key's value as its variable would: empty where it has none, and a list with commas.
polydev_status polydev_config_get(const struct polydev_config *config,
                                  const char *key,
                                  const char **out);

// Frees it. Contexts that were opened with it are not affected.
polydev_status polydev_config_release(struct polydev_config *config);

// Opens the first device of `spec` that will open, such as `"cuda, opencl:1, host"`. Everything
// else, and with a null `spec` the device too, is configured as by `polydev_config_load`.
polydev_status polydev_open(const char *spec, struct polydev_context **out);

// Opens the device that `config` selects.
polydev_status polydev_open_config(const struct polydev_config *config,
                                   struct polydev_context **out);

// Gives up the handle. The device closes when its last memory, stream and event are gone too.
polydev_status polydev_context_release(struct polydev_context *context);

// Describes its device, with the capabilities that it uses.
polydev_status polydev_context_get_info(const struct polydev_context *context,
                                        struct polydev_device_info *out);

// Says whether it has the capability of that name, such as `pinned-memory`.
polydev_status polydev_context_has(const struct polydev_context *context,
                                   const char *name,
                                   bool *out);

// Waits for all work on all its streams.
polydev_status polydev_context_synchronize(const struct polydev_context *context);

// Waits for all its work, then gives cached memory back to the driver.
polydev_status polydev_context_trim(const struct polydev_context *context);

// The name of the capability at `index`, such as `pinned-memory`, or null past the last.
const char *polydev_capability_name(size_t index);

// Lists the devices that the config's `device` names, which for `auto` is all of them.
polydev_status polydev_survey_new(const struct polydev_config *config, struct polydev_survey **out);

// Counts its devices and its unavailable backends. Either result may be null.
polydev_status polydev_survey_count(const struct polydev_survey *survey,
                                    size_t *devices,
                                    size_t *unavailable);

// Describes the device at `index`.
polydev_status polydev_survey_get_device(const struct polydev_survey *survey,
                                         size_t index,
                                         struct polydev_device_info *out);

// Names the unavailable backend at `index`, and says why it is.
polydev_status polydev_survey_get_unavailable(const struct polydev_survey *survey,
                                              size_t index,
                                              const char **backend,
                                              const char **reason);

// Frees it.
polydev_status polydev_survey_release(struct polydev_survey *survey);

// Lends part of a memory as a tensor, which keeps that memory alive until its deleter is called.
//
// `layout` gives the type, shape and strides. Its `byte_offset` is of the first element in the
// memory, and its device type is `kDLCPU`, or `kDLCUDA` on CUDA. Work on a `kDLCUDA` tensor must
// have finished, or be on the default stream, when it is deleted.
//
// Until then, a use that could leave either side stale fails with `POLYDEV_ERROR_BUSY`.
polydev_status polydev_dlpack_export(struct polydev_memory *memory,
                                     const struct DLTensor *layout,
                                     polydev_access access,
                                     struct DLManagedTensorVersioned **out);

// The same for a consumer from before DLPack 1.0. Such a tensor is always writable.
polydev_status polydev_dlpack_export_unversioned(struct polydev_memory *memory,
                                                 const struct DLTensor *layout,
                                                 struct DLManagedTensor **out);

// Makes memory over a tensor's own bytes, from the lowest to the highest. `first_element`, unless
// null, gets the offset of the first element, which is 0 unless a stride is negative.
//
// On success polydev calls the deleter, perhaps at once, so read the shape first. A read-only
// tensor is copied. The producer sees a write once it is readied on the producer's side, as by
// `polydev_memory_host`. Work on a `kDLCUDA` tensor must have finished, or be on the default stream.
polydev_status polydev_dlpack_import(const struct polydev_context *context,
                                     struct DLManagedTensorVersioned *tensor,
                                     size_t *first_element,
                                     struct polydev_memory **out);

// The same for a producer from before DLPack 1.0.
polydev_status polydev_dlpack_import_unversioned(const struct polydev_context *context,
                                                 struct DLManagedTensor *tensor,
                                                 size_t *first_element,
                                                 struct polydev_memory **out);

// Makes a kernel with no version yet.
polydev_status polydev_kernel_new(const char *name, struct polydev_kernel **out);

// Frees it. Its queued launches go on.
polydev_status polydev_kernel_release(struct polydev_kernel *kernel);

// Sets the version in `language`: `wgsl`, `cuda-c`, `ptx`, `opencl-c` or a plugin's own.
//
// In WGSL, the arguments go to the bindings in the order of group and number, scalars to uniforms,
// and the grid is rounded up to whole workgroups. The other languages take a pointer for each
// memory argument and a value for each scalar, and nothing checks that they stay within them.
polydev_status polydev_kernel_set_source(struct polydev_kernel *kernel,
                                         const char *language,
                                         const char *source);

// Names the function to launch, where that is not the kernel's name or a shader's only one.
polydev_status polydev_kernel_set_entry_point(struct polydev_kernel *kernel, const char *name);

// Sets one of the shader's `override` constants, by its name or id.
polydev_status polydev_kernel_set_constant(struct polydev_kernel *kernel,
                                           const char *name,
                                           double value);

// Sets the workgroup size of the versions in a driver's own language. A shader states its own.
polydev_status polydev_kernel_set_workgroup_size(struct polydev_kernel *kernel,
                                                 uint32_t x,
                                                 uint32_t y,
                                                 uint32_t z);

// Says that a device needs the capability of that name, such as `f64`, to run it.
polydev_status polydev_kernel_require(struct polydev_kernel *kernel, const char *name);

// Sets the host version. `release`, unless null, gets `user` when that is no longer needed, even
// if this call fails.
polydev_status polydev_kernel_set_host(struct polydev_kernel *kernel,
                                       polydev_host_kernel function,
                                       void *user,
                                       polydev_release_callback release);

// Brings `count` arguments to the device and queues `x` by `y` by `z` invocations. It does not
// wait. Arguments may overlap, as in `x += x`; a host version then gets a copy of the input.
polydev_status polydev_launch(const struct polydev_context *context,
                              const struct polydev_kernel *kernel,
                              const struct polydev_arg *args,
                              size_t count,
                              size_t x,
                              size_t y,
                              size_t z,
                              const struct polydev_stream *stream);

// Sends messages up to the `POLYDEV_LOG_` level `most` to `callback`. With none, as at the start,
// nothing is logged. A message that another thread has begun may still go to the old callback.
polydev_status polydev_set_log_callback(polydev_log_callback callback, void *user, uint32_t most);

// Makes `bytes` zeros. Each copy is allocated at its first use.
polydev_status polydev_memory_new(const struct polydev_context *context,
                                  size_t bytes,
                                  struct polydev_memory **out);

// Makes `bytes` zeros whose device copy is allocated now, so that a full device fails here and not
// at a later use.
polydev_status polydev_memory_new_reserved(const struct polydev_context *context,
                                           size_t bytes,
                                           struct polydev_memory **out);

// Makes `bytes` zeros whose host copy is pinned. Where it cannot be, it is pageable, and a
// degradation is recorded.
polydev_status polydev_memory_new_pinned(const struct polydev_context *context,
                                         size_t bytes,
                                         struct polydev_memory **out);

// Frees it once its queued work has finished and its exports are released.
polydev_status polydev_memory_release(struct polydev_memory *memory);

// Describes it.
polydev_status polydev_memory_get_info(const struct polydev_memory *memory,
                                       struct polydev_memory_info *out);

// Names it in the timeline.
polydev_status polydev_memory_set_name(struct polydev_memory *memory, const char *name);

// Pins the host copy where it is. Where it cannot be, a degradation is recorded.
polydev_status polydev_memory_pin(struct polydev_memory *memory);

// Readies some bytes on the host, waiting and downloading as needed, and gives their address, or
// null for no bytes. The address is fixed until the memory is freed. After any other use of these
// bytes, call this again before touching them.
polydev_status polydev_memory_host(struct polydev_memory *memory,
                                   size_t offset,
                                   size_t bytes,
                                   polydev_access access,
                                   void **out);

// Readies some bytes on the device, and gives their device pointer, or null for no bytes. It is
// fixed until the memory is freed, and `polydev_copy` and `polydev_launch` take it with any offset.
//
// On CUDA it is a real address, for work on the context's default stream, and the memory never
// spills. Elsewhere it is a token. After any other use of these bytes, call this again before
// your own kernels touch them.
polydev_status polydev_memory_device(struct polydev_memory *memory,
                                     size_t offset,
                                     size_t bytes,
                                     polydev_access access,
                                     void **out);

// Copies some bytes out to `to`, and waits. Those that are current only on the device go straight
// there, and stay stale in the host copy.
polydev_status polydev_memory_read(const struct polydev_memory *memory,
                                   size_t offset,
                                   size_t bytes,
                                   void *to,
                                   const struct polydev_stream *stream);

// Copies `from` into some bytes of the host copy. They are uploaded when the device needs them.
polydev_status polydev_memory_write(struct polydev_memory *memory,
                                    size_t offset,
                                    size_t bytes,
                                    const void *from);

// Copies between memories of any contexts, on whichever side moves the fewest bytes. The ranges
// may overlap. `stream` is of the context of `to`, or else of `from`.
polydev_status polydev_memory_copy(struct polydev_memory *to,
                                   size_t to_offset,
                                   const struct polydev_memory *from,
                                   size_t from_offset,
                                   size_t bytes,
                                   const struct polydev_stream *stream);

// Fills some bytes with copies of `pattern`, whose length divides theirs.
polydev_status polydev_memory_fill(struct polydev_memory *memory,
                                   size_t offset,
                                   size_t bytes,
                                   const void *pattern,
                                   size_t pattern_bytes,
                                   const struct polydev_stream *stream);

// Starts uploading those of some bytes that are stale on the device. Later uses wait for it.
polydev_status polydev_memory_prefetch(const struct polydev_memory *memory,
                                       size_t offset,
                                       size_t bytes,
                                       const struct polydev_stream *stream);

// Starts downloading those of some bytes that are stale on the host. Later uses wait for it.
polydev_status polydev_memory_prefetch_host(const struct polydev_memory *memory,
                                            size_t offset,
                                            size_t bytes,
                                            const struct polydev_stream *stream);

// Readies some bytes on the device and gives the driver's handles, for the caller's own driver
// calls. Queue them on `native->queue`, then release the export.
//
// Until then, whatever else would write these bytes, or read them if the export may write them,
// fails with `POLYDEV_ERROR_BUSY`. On wgpu this is `POLYDEV_ERROR_UNSUPPORTED`.
polydev_status polydev_memory_export(struct polydev_memory *memory,
                                     size_t offset,
                                     size_t bytes,
                                     polydev_access access,
                                     const struct polydev_stream *stream,
                                     struct polydev_native_memory *native,
                                     struct polydev_export **out);

// Ends it. Later uses of its bytes come after the work that is on its queue by now.
polydev_status polydev_export_release(struct polydev_export *export_);

// Gives the driver's own queue: a `CUstream` or a `cl_command_queue`. Do not destroy it.
polydev_status polydev_stream_get_native(const struct polydev_stream *stream, void **out);

// Makes the caller's bytes at `host`, as many as the memory has, its host copy and its contents.
// They must last until the memory is freed or given another host copy. `release`, unless null,
// then gets `user`; it also does if this call fails.
polydev_status polydev_memory_borrow_host(struct polydev_memory *memory,
                                          void *host,
                                          void *user,
                                          polydev_release_callback release);

// Makes the caller's device memory, at `offset` in `allocation`, its device copy and its contents.
// `allocation` is an address on CUDA and the host, a `cl_mem`, or a plugin's own object. Work on it
// must have finished, or be on the default stream. The rest is as for `polydev_memory_borrow_host`.
polydev_status polydev_memory_borrow_device(struct polydev_memory *memory,
                                            void *allocation,
                                            size_t offset,
                                            void *user,
                                            polydev_release_callback release);

// Makes a context inside a framework's `CUcontext`, with its `CUstream` as the default stream. A
// null one is the legacy default stream. Both must outlive all that is made from the context, and
// neither is changed. The config's `device` is not used.
polydev_status polydev_adopt_cuda(const struct polydev_config *config,
                                  void *cuda_context,
                                  void *cuda_stream,
                                  struct polydev_context **out);

// Makes a context of a framework's in-order `cl_command_queue`, which becomes the default stream.
// It is retained, and not changed. The config's `device` is not used.
polydev_status polydev_adopt_opencl(const struct polydev_config *config,
                                    void *queue,
                                    struct polydev_context **out);

// Opens a device as `polydev_open_config` does. If it is CUDA's, the default stream is CUDA's
// legacy default stream, where kernels that name no stream run.
polydev_status polydev_open_on_legacy_stream(const struct polydev_config *config,
                                             struct polydev_context **out);

// Plans `count` buffers for a context, searching for at most `seconds`. It allocates nothing.
polydev_status polydev_plan_new(const struct polydev_context *context,
                                const struct polydev_plan_buffer *buffers,
                                size_t count,
                                double seconds,
                                struct polydev_plan **out);

// Gives up the handle. Its device memory lasts until its last lease is released too.
polydev_status polydev_plan_release(struct polydev_plan *plan);

// Describes it.
polydev_status polydev_plan_get_info(const struct polydev_plan *plan,
                                     struct polydev_plan_info *out);

// Gives the block of the buffer at `index`, and its offset there.
polydev_status polydev_plan_get_placement(const struct polydev_plan *plan,
                                          size_t index,
                                          size_t *arena,
                                          size_t *offset);

// Allocates its device memory now. Otherwise the first lease does.
polydev_status polydev_plan_allocate(struct polydev_plan *plan);

// Leases the buffer at `index` as memory of `bytes` zeros, which may be fewer than were planned.
// Release it when its lifetime ends: a lease fails while one that shares its bytes lives.
polydev_status polydev_plan_lease(struct polydev_plan *plan,
                                  size_t index,
                                  size_t bytes,
                                  struct polydev_memory **out);

// Describes any address. One that polydev does not know is not an error.
polydev_status polydev_pointer_get_info(const void *pointer, struct polydev_pointer_info *out);

// Allocates zeros in pinned host memory. Where that cannot be had, they are pageable, and a
// degradation is recorded.
polydev_status polydev_alloc_host(const struct polydev_context *context, size_t bytes, void **out);

// Allocates zeros on the device, and gives a pointer like that of `polydev_memory_device`.
polydev_status polydev_alloc_device(const struct polydev_context *context,
                                    size_t bytes,
                                    void **out);

// Frees what `polydev_alloc_host` or `polydev_alloc_device` gave, once its work has finished.
polydev_status polydev_free(void *pointer);

// Copies between any two of: host addresses, and device pointers from polydev. The ranges may
// overlap. When it returns, it has finished with the host's bytes.
polydev_status polydev_copy(void *to,
                            const void *from,
                            size_t bytes,
                            const struct polydev_stream *stream);

// Gives its statistics.
polydev_status polydev_context_get_stats(const struct polydev_context *context,
                                         struct polydev_stats *out);

// Starts the peaks of its statistics again from the present figures.
polydev_status polydev_context_reset_peaks(const struct polydev_context *context);

// Gives the device memory that it could still give out, counting its cache, and the most that it
// will hold. Each is `SIZE_MAX` where nothing says. Either result may be null.
polydev_status polydev_context_get_memory(const struct polydev_context *context,
                                          size_t *available,
                                          size_t *limit);

// Counts its degradations. New ones are added at the end.
polydev_status polydev_context_count_degradations(const struct polydev_context *context,
                                                  size_t *out);

// Describes its degradation at `index`.
polydev_status polydev_context_get_degradation(const struct polydev_context *context,
                                               size_t index,
                                               struct polydev_degradation *out);

// Makes a stream. Without the `streams` capability, it shares the default one's queue.
polydev_status polydev_stream_new(const struct polydev_context *context,
                                  struct polydev_stream **out);

// Makes a handle of the default stream, for the calls that take no other argument to tell the
// context by. Release it like any other.
polydev_status polydev_stream_default(const struct polydev_context *context,
                                      struct polydev_stream **out);

// Frees it. Its work goes on.
polydev_status polydev_stream_release(struct polydev_stream *stream);

// Waits for its work.
polydev_status polydev_stream_synchronize(const struct polydev_stream *stream);

// Says whether its work has finished, without waiting.
polydev_status polydev_stream_is_idle(const struct polydev_stream *stream, bool *out);

// Holds its later work until `event`. For another context's event, the host waits.
polydev_status polydev_stream_wait_for(const struct polydev_stream *stream,
                                       const struct polydev_event *event);

// Makes an event at the end of the stream's work so far. A `timed` one also tells the time; without
// the `timestamps` capability, making one waits for the stream.
polydev_status polydev_event_record(const struct polydev_stream *stream,
                                    bool timed,
                                    struct polydev_event **out);

// Frees it.
polydev_status polydev_event_release(struct polydev_event *event);

// Waits for the work before it.
polydev_status polydev_event_wait(const struct polydev_event *event);

// Says whether the work before it has finished, without waiting.
polydev_status polydev_event_is_done(const struct polydev_event *event, bool *out);

// Waits for two timed events of one context, and gives the seconds between them.
polydev_status polydev_event_elapsed(const struct polydev_event *start,
                                     const struct polydev_event *end,
                                     double *seconds);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* POLYDEV_H */
