//! Start-up, shut-down and the properties of devices.

use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::driver::{Driver, FORKED, Phase, call, lock};
use crate::ffi::Out;
use crate::status::{self, *};

pub(super) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(super) const MAX_THREADS: u32 = 1024;
pub(super) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

impl Driver {
    pub(super) fn check_device(&self, device: i32) -> Outcome {
        if (0..self.settings.devices).contains(&device) {
            Ok(())
        } else {
            Err(INVALID_DEVICE.into())
        }
    }
}

extern "C" fn mark_forked() {
    FORKED.store(true, Ordering::Relaxed);
}

extern "C" fn shut_down() {
    if !FORKED.load(Ordering::Relaxed) {
        lock().phase = Phase::ShutDown;
    }
}

/// The main thread's thread-locals are dropped before any exit handler or static destructor runs.
fn shut_down_with_main_thread() {
    struct Trigger;
    impl Drop for Trigger {
        fn drop(&mut self) {
            shut_down();
        }
    }
    thread_local!(static TRIGGER: Trigger = const { Trigger });
    // SAFETY: these calls have no preconditions.
    if unsafe { libc::gettid() == libc::getpid() } {
        TRIGGER.with(|_| ());
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> Code {
    call("cuInit", format_args!(""), |driver| {
        require(flags == 0, INVALID_VALUE, "the flags are not 0")?;
        if driver.phase == Phase::Running {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(driver.settings.init_sleep_ms));
        match driver.settings.init_error {
            SUCCESS if driver.settings.devices == 0 => return Err(NO_DEVICE.into()),
            SUCCESS => driver.phase = Phase::Running,
            code => return Err(code.into()),
        }
        // SAFETY: the C library drops both handlers if this library is unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(mark_forked));
            libc::atexit(shut_down);
        }
        if driver.settings.early_shutdown {
            shut_down_with_main_thread();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Code {
    call("cuDriverGetVersion", format_args!(""), |driver| {
        version.set(driver.settings.driver_version)
    })
}

/// No exported function calls another, so that a test can hide any one of them.
fn get_name(code: Code, name: Out<*const u8>) -> Code {
    let known = status::name(code);
    match (name.set(known.map_or(std::ptr::null(), str::as_ptr)), known) {
        (Ok(()), Some(_)) => SUCCESS,
        _ => INVALID_VALUE,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: Code, name: Out<*const u8>) -> Code {
    get_name(code, name)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(code: Code, text: Out<*const u8>) -> Code {
    get_name(code, text)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Code {
    call("cuDeviceGetCount", format_args!(""), |driver| count.set(driver.settings.devices))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    call("cuDeviceGet", format_args!("ordinal={ordinal}"), |driver| {
        driver.check_device(ordinal)?;
        device.set(ordinal)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: Out<u8>, capacity: i32, device: i32) -> Code {
    call("cuDeviceGetName", format_args!("device={device}"), |driver| {
        driver.check_device(device)?;
        let names = &driver.settings.names;
        name.set_text(&names[device as usize % names.len()], capacity.max(0) as usize)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Code {
    call("cuDeviceGetUuid", format_args!("device={device}"), |driver| {
        driver.check_device(device)?;
        let default = u128::from_be_bytes(*b"cuda-sim-device0") + device as u128;
        uuid.set(driver.settings.uuids.get(device as usize).unwrap_or(&default).to_be_bytes())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Code {
    call("cuDeviceTotalMem", format_args!("device={device}"), |driver| {
        driver.check_device(device)?;
        bytes.set(driver.settings.device_memory)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32) -> Code {
    call("cuDeviceGetAttribute", format_args!("attribute={attribute}, device={device}"), |driver| {
        driver.check_device(device)?;
        let settings = &driver.settings;
        value.set(match attribute {
            1 => MAX_THREADS as i32,                           // MAX_THREADS_PER_BLOCK
            2..=4 => MAX_BLOCK[attribute as usize - 2] as i32, // MAX_BLOCK_DIM_*
            5..=7 => MAX_GRID[attribute as usize - 5] as i32,  // MAX_GRID_DIM_*
            8 => 48 << 10,                                     // MAX_SHARED_MEMORY_PER_BLOCK
            10 => 32,                                          // WARP_SIZE
            16 => 4,                                           // MULTIPROCESSOR_COUNT
            18 | 20 => 0,                                      // INTEGRATED, COMPUTE_MODE
            19 | 41 => 1,                     // CAN_MAP_HOST_MEMORY, UNIFIED_ADDRESSING
            33 | 34 | 50 => 0,                // PCI_*_ID: shared, as under MIG
            40 => 2,                          // ASYNC_ENGINE_COUNT
            75 => settings.architecture / 10, // COMPUTE_CAPABILITY_MAJOR
            76 => settings.architecture % 10, // COMPUTE_CAPABILITY_MINOR
            99 => settings.host_register.into(), // HOST_REGISTER_SUPPORTED
            115 => settings.memory_pools.into(), // MEMORY_POOLS_SUPPORTED
            _ => return Err(INVALID_VALUE.into()),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Code {
    call("cuDeviceCanAccessPeer", format_args!("device={device}, peer={peer}"), |driver| {
        driver.check_device(device)?;
        driver.check_device(peer)?;
        can.set((driver.settings.peer_access && device != peer).into())
    })
}
