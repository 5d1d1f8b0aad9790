//! The vendor's table, as C sees it. New slots and fields go at the end.

use std::ffi::{c_char, c_void};

use polydev_core::vendor::opset::Layout;

/// The version of this table. It changes only when old plugins would break.
pub const POLYDEV_VENDOR_ABI_VERSION: u32 = 1;

/// What a slot returns. Any other value is a driver's own code, and leaves the device usable.
pub type Status = i32;

/// Success.
pub const POLYDEV_VENDOR_OK: Status = 0;
/// An allocation failed. polydev frees what it can and tries again.
pub const POLYDEV_VENDOR_OUT_OF_MEMORY: Status = -1;
/// The device cannot do this. polydev uses its fallback.
pub const POLYDEV_VENDOR_UNSUPPORTED: Status = -2;
/// The device will do no more work. polydev stops calling it.
pub const POLYDEV_VENDOR_LOST: Status = -3;
/// The user's arguments do not suit the kernel or the driver.
pub const POLYDEV_VENDOR_INVALID_ARGUMENT: Status = -4;
/// A kernel did not compile. `last_error` gives the compiler's message.
pub const POLYDEV_VENDOR_COMPILE: Status = -5;

/// Hardware with memory of its own.
pub const POLYDEV_VENDOR_DISCRETE: u32 = 0;
/// Hardware that shares the host's memory.
pub const POLYDEV_VENDOR_INTEGRATED: u32 = 1;
/// A driver that runs on the CPU. `auto` never takes one.
pub const POLYDEV_VENDOR_SOFTWARE: u32 = 2;

/// A device's description. It arrives as zeros, and a limit of zero is none; only `name` must
/// be set. Its strings must last until this thread's next call.
#[repr(C)]
pub struct Info {
    /// How much of this struct polydev has. Write nothing past it.
    pub struct_size: usize,
    /// Its product name.
    pub name: *const c_char,
    /// The name and version of its driver.
    pub driver: *const c_char,
    /// The kernel languages that `compile` takes, with commas between and the preferred one first.
    /// With `wgsl`, `cuda-c` or `opencl-c` among them, the device runs WGSL kernels.
    pub languages: *const c_char,
    /// Capabilities that the table has and this device lacks, with commas between.
    pub lacks: *const c_char,
    /// An id that survives renumbering.
    pub uuid: [u8; 16],
    /// `POLYDEV_VENDOR_DISCRETE`, `_INTEGRATED` or `_SOFTWARE`.
    pub kind: u32,
    /// Whether kernels can use 16-bit floats.
    pub has_f16: bool,
    /// Whether kernels can use 64-bit floats.
    pub has_f64: bool,
    /// Whether kernels can use 64-bit integers.
    pub has_int64: bool,
    /// Whether the driver accepts allocations that it cannot honour. polydev then holds itself to
    /// `memory_bytes`.
    pub overcommits: bool,
    /// How much memory it has, or 0 if that is unknown.
    pub memory_bytes: usize,
    /// The largest allocation.
    pub max_buffer_bytes: usize,
    /// A power of two. The device offset and the length of every copy are multiples of it.
    pub copy_alignment: usize,
    /// A power of two. The offset of every kernel argument is a multiple of it.
    pub binding_alignment: usize,
    /// The largest range that one kernel argument can cover.
    pub max_binding_bytes: usize,
    /// The most memory arguments of one kernel.
    pub max_bindings: usize,
    /// The most memory that one workgroup shares.
    pub max_workgroup_bytes: usize,
    /// The most invocations in one workgroup.
    pub max_workgroup_invocations: u32,
    /// The largest workgroup, along each axis.
    pub max_workgroup_size: [u32; 3],
    /// The most workgroups of one launch, along each axis.
    pub max_workgroups: [u32; 3],
    /// Never read. It was padding, which an older plugin may have written over.
    pub unused: u32,
    /// The smallest and the largest subgroup, or zeros if kernels cannot use subgroups. OpenCL C
    /// asks for the size with `intel_reqd_sub_group_size` if the two are equal.
    pub subgroup_sizes: [u32; 2],
    /// Whether `launch` heeds `shared_bytes`. If not, that is always 0.
    pub has_dynamic_shared_memory: bool,
}

/// Some bytes of one allocation.
#[repr(C)]
pub struct Region {
    /// What `allocate` gave. polydev never dereferences or offsets it.
    pub memory: *mut c_void,
    /// Where the bytes start in it.
    pub offset: usize,
    /// How many there are.
    pub bytes: usize,
}

/// A kernel's source.
#[repr(C)]
pub struct Source {
    /// How much of this struct polydev has.
    pub struct_size: usize,
    /// One of the device's languages.
    pub language: *const c_char,
    /// The source.
    pub text: *const c_char,
    /// The function to launch.
    pub entry_point: *const c_char,
    /// How many `override` constants are set. Only WGSL has any.
    pub constant_count: usize,
    /// Their names.
    pub constant_names: *const *const c_char,
    /// Their values.
    pub constant_values: *const f64,
    /// If true, WGSL need not be kept within its bindings, nor its workgroup memory zeroed.
    pub unchecked: bool,
    /// It comes from WGSL that uses subgroups. Such OpenCL C needs version 2.0 or later.
    pub uses_subgroups: bool,
}

/// One argument of a launch. With no bytes, it is empty memory: pass a null pointer.
#[repr(C)]
pub struct Arg {
    /// The memory. For a value, only its `bytes` are set. Regions may overlap.
    pub region: Region,
    /// Bytes to pass by value, or null. Copy them before returning.
    pub value: *const c_void,
    /// Whether the kernel may write the memory.
    pub writable: bool,
}

/// One launch of a kernel.
#[repr(C)]
pub struct Launch {
    /// How much of this struct polydev has.
    pub struct_size: usize,
    /// What `compile` gave.
    pub program: *mut c_void,
    /// The arguments in order.
    pub args: *const Arg,
    /// How many there are.
    pub arg_count: usize,
    /// Exactly how many invocations to run along each axis.
    pub grid: [usize; 3],
    /// The workgroup's size, which divides `grid`. If it is zeros, pick one that does.
    pub workgroup: [u32; 3],
    /// The dynamic shared memory of each workgroup.
    pub shared_bytes: usize,
}

/// A call of an operator, which polydev has checked. `polydev_operators.h` describes each operator.
///
/// No operand is empty, and no attribute gives an axis as a negative number, though a map's instruction may. An operand that is broadcast has been
/// given the full rank.
#[repr(C)]
pub struct Call {
    /// How much of this struct polydev has.
    pub struct_size: usize,
    /// A `polydev_operator`.
    pub kind: u32,
    /// That operator's struct, or a map's instructions.
    pub attributes: *const c_void,
    /// Their size.
    pub attribute_bytes: usize,
    /// The layout of each input. One that is left out is null, or lies beyond the count.
    pub inputs: *const *const Layout,
    /// How many there are.
    pub input_count: usize,
    /// The same for the outputs.
    pub outputs: *const *const Layout,
    /// How many there are.
    pub output_count: usize,
}

/// The terms on which a vendor takes a call. It arrives as zeros, and only `revision` must be set.
#[repr(C)]
pub struct Support {
    /// How much of this struct polydev has. Write nothing past it.
    pub struct_size: usize,
    /// The `POLYDEV_OPERATORS_REVISION` that the code was written for, as a number. It is never run on a
    /// call that uses anything later, and so cannot overlook a field that it does not know.
    pub revision: u32,
    /// With `wants_element`, a `polydev_element` that holds floats.
    pub element: u32,
    /// Whose code runs, if that is not the plugin's name. It must last until this thread's next call.
    pub name: *const c_char,
    /// The device memory that it needs while it runs.
    pub workspace_bytes: usize,
    /// It wants every operand dense. polydev copies the others on the device, if it can, and asks again.
    pub wants_dense: bool,
    /// It wants every float or quantised operand as `element`, in the same way. polydev never converts
    /// to a type that would lose digits.
    pub wants_element: bool,
    /// It may well be slower than the portable kernel, and so is used only where it is asked for.
    pub only_if_chosen: bool,
}

/// The memory of a call. Each region starts at its operand's first element and ends with its last, and
/// is aligned to an element. One that is left out has no bytes.
#[repr(C)]
pub struct CallMemory {
    /// How much of this struct polydev has.
    pub struct_size: usize,
    /// One for each input.
    pub inputs: *const Region,
    /// One for each output. Write every element, and leave the bytes between them. Where the operator
    /// allows it, an output is exactly an input.
    pub outputs: *const Region,
    /// The workspace that was asked for, with any contents.
    pub workspace: Region,
    /// For a call with indices, a `uint32_t` to set to 1 if one of them is out of range.
    pub bad_index: Region,
}

/// A vendor's functions. The first eight are required. Any other may be null, and polydev then uses
/// the fallback of the capability that it names.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Table {
    /// `POLYDEV_VENDOR_ABI_VERSION`.
    pub abi_version: u32,
    /// `sizeof(polydev_vendor)`. Slots past it count as null.
    pub struct_size: usize,
    /// The name that selects the backend: lower-case letters, digits, `-` and `_`.
    pub name: *const c_char,

    /// Starts the driver and counts its devices.
    pub count_devices: Option<unsafe extern "C" fn(count: *mut usize) -> Status>,
    /// Describes a device without opening it.
    pub describe: Option<unsafe extern "C" fn(index: usize, info: *mut Info) -> Status>,
    /// Opens a device. It may be open several times at once.
    pub open: Option<unsafe extern "C" fn(index: usize, device: *mut *mut c_void) -> Status>,
    /// Closes it.
    pub close: Option<unsafe extern "C" fn(device: *mut c_void)>,
    /// Allocates device memory, with any contents.
    pub allocate: Option<
        unsafe extern "C" fn(device: *mut c_void, bytes: usize, memory: *mut *mut c_void) -> Status,
    >,
    /// Frees what `allocate` or `allocate_unified` gave.
    pub release_memory: Option<unsafe extern "C" fn(device: *mut c_void, memory: *mut c_void)>,
    /// Copies from host memory, which may be pageable and unaligned. If a wait inside the call
    /// takes longer than `timeout_ns`, report the device lost.
    pub upload: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            to: Region,
            from: *const c_void,
            timeout_ns: u64,
        ) -> Status,
    >,
    /// Copies to host memory, in the same way.
    pub download: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            to: *mut c_void,
            from: Region,
            timeout_ns: u64,
        ) -> Status,
    >,

    /// Says why this thread's last call failed.
    pub last_error: Option<unsafe extern "C" fn() -> *const c_char>,

    /// `async-copy`: waits up to `timeout_ns` for `fence`, and says whether it has passed. Without
    /// this slot, every call must finish its work before it returns.
    pub wait: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            fence: *mut c_void,
            timeout_ns: u64,
            passed: *mut bool,
        ) -> Status,
    >,
    /// Marks the end of the queue's work so far, and makes sure that this work starts. Without
    /// this slot, `wait` gets a null fence and waits for the whole queue.
    pub fence: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            fence: *mut *mut c_void,
        ) -> Status,
    >,
    /// Frees a fence, which may not have passed.
    pub release_fence: Option<unsafe extern "C" fn(device: *mut c_void, fence: *mut c_void)>,

    /// `pinned-memory`: allocates page-locked host memory that the CPU reads at full speed.
    pub allocate_pinned: Option<
        unsafe extern "C" fn(device: *mut c_void, bytes: usize, host: *mut *mut c_void) -> Status,
    >,
    /// Frees it.
    pub release_pinned: Option<unsafe extern "C" fn(device: *mut c_void, host: *mut c_void)>,
    /// `host-register`: pins host memory in place.
    pub register_host: Option<
        unsafe extern "C" fn(device: *mut c_void, host: *mut c_void, bytes: usize) -> Status,
    >,
    /// Unpins it.
    pub unregister_host: Option<unsafe extern "C" fn(device: *mut c_void, host: *mut c_void)>,
    /// `unified-memory`: allocates device memory that the host can use at the same time, at `host`.
    pub allocate_unified: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            bytes: usize,
            memory: *mut *mut c_void,
            host: *mut *mut c_void,
        ) -> Status,
    >,

    /// `streams`: makes a queue that runs independently of the others.
    pub create_queue:
        Option<unsafe extern "C" fn(device: *mut c_void, queue: *mut *mut c_void) -> Status>,
    /// Frees it.
    pub release_queue: Option<unsafe extern "C" fn(device: *mut c_void, queue: *mut c_void)>,
    /// Holds the queue's later work until another queue's fence has passed. The fence may be freed
    /// once this returns. Without this slot, the host waits.
    pub queue_wait: Option<
        unsafe extern "C" fn(device: *mut c_void, queue: *mut c_void, fence: *mut c_void) -> Status,
    >,

    /// `device-copy`: copies between disjoint regions, which may lie in one allocation.
    pub copy: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            to: Region,
            from: Region,
        ) -> Status,
    >,
    /// `peer-copy`: copies from memory of `peer`, another open device of this plugin.
    pub copy_from_peer: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            to: Region,
            peer: *mut c_void,
            from: Region,
        ) -> Status,
    >,
    /// `device-fill`: fills a region, whose offset and length are multiples of 4, with a word.
    pub fill: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            to: Region,
            word: u32,
        ) -> Status,
    >,

    /// `timestamps`: queues a reading of the device's clock.
    pub timestamp: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            timestamp: *mut *mut c_void,
        ) -> Status,
    >,
    /// Gives the time between two finished readings, or 0 if `end` came first.
    pub elapsed: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            start: *mut c_void,
            end: *mut c_void,
            ns: *mut u64,
        ) -> Status,
    >,
    /// Frees a reading, which may not have been taken yet.
    pub release_timestamp:
        Option<unsafe extern "C" fn(device: *mut c_void, timestamp: *mut c_void)>,

    /// `kernels`: compiles a kernel.
    pub compile: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            source: *const Source,
            program: *mut *mut c_void,
        ) -> Status,
    >,
    /// Queues a launch.
    pub launch: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            launch: *const Launch,
        ) -> Status,
    >,
    /// Frees a program.
    pub release_program: Option<unsafe extern "C" fn(device: *mut c_void, program: *mut c_void)>,

    /// Gives the driver's own object for an allocation, for a user's driver calls.
    pub export_memory: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            memory: *mut c_void,
            native: *mut *mut c_void,
        ) -> Status,
    >,
    /// Gives the driver's own object for a queue. The next fence must cover the user's work on it.
    pub export_queue: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            native: *mut *mut c_void,
        ) -> Status,
    >,
    /// Wraps a user's driver object as memory. `release_memory` then frees only the wrapper.
    pub import_memory: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            native: *mut c_void,
            bytes: usize,
            memory: *mut *mut c_void,
        ) -> Status,
    >,

    /// Gives the device memory that is free now.
    pub free_bytes: Option<unsafe extern "C" fn(device: *mut c_void, bytes: *mut usize) -> Status>,
    /// Gives back what the plugin has cached. Its queues are idle.
    pub trim: Option<unsafe extern "C" fn(device: *mut c_void)>,

    /// As `compile`, for a kernel that a user gives as a binary. `source` has its language and entry
    /// point, and no text. Answer `POLYDEV_VENDOR_UNSUPPORTED` to one that is for another device.
    pub load_binary: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            source: *const Source,
            binary: *const c_void,
            bytes: usize,
            program: *mut *mut c_void,
        ) -> Status,
    >,

    /// Takes a call for the vendor's own operator, or answers `POLYDEV_VENDOR_UNSUPPORTED`. It is asked
    /// before every call, so it allocates and compiles nothing. It does not need `kernels`.
    pub supports: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            call: *const Call,
            support: *mut Support,
        ) -> Status,
    >,
    /// Queues a call that `supports` took as it is. It is too late to decline.
    pub run_operator: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            queue: *mut c_void,
            call: *const Call,
            memory: *const CallMemory,
        ) -> Status,
    >,
}

#[expect(dead_code, reason = "it is declared for the header, and looked up at run time")]
unsafe extern "C" {
    /// The one function that a plugin exports. It gets polydev's `POLYDEV_VENDOR_ABI_VERSION`, and
    /// returns a table that lasts as long as the process. It must not start the driver.
    pub fn polydev_vendor_table(abi_version: u32) -> *const Table;
}
