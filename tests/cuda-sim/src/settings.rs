//! What a test can change, through `CUDA_SIM_*` variables or `cudaSimSet`. The README lists it.

use std::fs::File;
use std::str::FromStr;

use crate::status::{Code, OUT_OF_MEMORY, SUCCESS};

pub(crate) struct Settings {
    pub(crate) devices: i32,
    pub(crate) names: Vec<String>,
    pub(crate) uuids: Vec<u128>,
    pub(crate) architecture: i32,
    pub(crate) driver_version: i32,
    pub(crate) cublas_version: i32,
    pub(crate) peer_access: bool,
    pub(crate) memory_pools: bool,
    pub(crate) host_register: bool,
    pub(crate) device_memory: usize,
    pub(crate) pinned_memory: usize,
    pub(crate) pinned_error: Code,
    pub(crate) init_sleep_ms: u64,
    pub(crate) init_error: Code,
    /// Counts down to the call that fails. 0 is off.
    pub(crate) fail_call: u64,
    pub(crate) fail_only: String,
    pub(crate) fail_error: Code,
    pub(crate) hold: Hold,
    pub(crate) early_shutdown: bool,
    pub(crate) abort_on_misuse: bool,
    pub(crate) log: Option<File>,
}

/// The streams that do not run even when waited on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hold {
    None,
    All,
    Stream(usize),
}

impl Settings {
    pub(crate) fn from_environment() -> Self {
        let mut settings = Self {
            devices: 2,
            names: vec!["Simulated CUDA device".into()],
            uuids: Vec::new(),
            architecture: 80,
            driver_version: 12090,
            cublas_version: 12,
            peer_access: true,
            memory_pools: true,
            host_register: true,
            device_memory: 4 << 30,
            pinned_memory: 4 << 30,
            pinned_error: OUT_OF_MEMORY,
            init_sleep_ms: 0,
            init_error: SUCCESS,
            fail_call: 0,
            fail_only: String::new(),
            fail_error: OUT_OF_MEMORY,
            hold: Hold::None,
            early_shutdown: false,
            abort_on_misuse: true,
            log: None,
        };
        for (variable, value) in std::env::vars_os() {
            if let Some(name) = variable.to_string_lossy().strip_prefix("CUDA_SIM_") {
                settings.set(name, &value.to_string_lossy());
            }
        }
        settings
    }

    /// Ends the process on a bad setting, which would otherwise let a test pass untested.
    pub(crate) fn set(&mut self, name: &str, value: &str) {
        if self.try_set(name, value).is_none() {
            eprintln!("cuda-sim: CUDA_SIM_{name}={value} is not a valid setting");
            std::process::abort();
        }
    }

    fn try_set(&mut self, name: &str, value: &str) -> Option<()> {
        match name {
            "DEVICES" => self.devices = number(value)?,
            "NAMES" => self.names = value.split(',').map(String::from).collect(),
            "UUIDS" => {
                let hex = |uuid| u128::from_str_radix(uuid, 16).ok();
                self.uuids = value.split(',').map(hex).collect::<Option<_>>()?;
            }
            "ARCHITECTURE" => self.architecture = number(value)?,
            "DRIVER_VERSION" => self.driver_version = number(value)?,
            "CUBLAS_VERSION" => self.cublas_version = number(value)?,
            "PEER_ACCESS" => self.peer_access = switch(value)?,
            "MEMORY_POOLS" => self.memory_pools = switch(value)?,
            "HOST_REGISTER" => self.host_register = switch(value)?,
            "DEVICE_MEMORY" => self.device_memory = number(value)?,
            "PINNED_MEMORY" => self.pinned_memory = number(value)?,
            "PINNED_ERROR" => self.pinned_error = number(value)?,
            "INIT_SLEEP_MS" => self.init_sleep_ms = number(value)?,
            "INIT_ERROR" => self.init_error = number(value)?,
            "FAIL_CALL" => self.fail_call = number(value)?,
            "FAIL_ONLY" => self.fail_only = value.into(),
            "FAIL_ERROR" => self.fail_error = number(value)?,
            "HOLD" => {
                self.hold = match value {
                    "none" => Hold::None,
                    "all" => Hold::All,
                    stream => Hold::Stream(number(stream)?),
                }
            }
            "EARLY_SHUTDOWN" => self.early_shutdown = switch(value)?,
            "ABORT_ON_MISUSE" => self.abort_on_misuse = switch(value)?,
            "LOG" => self.log = Some(File::options().create(true).append(true).open(value).ok()?),
            _ => return None,
        }
        Some(())
    }
}

fn number<T: FromStr>(value: &str) -> Option<T> {
    value.parse().ok()
}

fn switch(value: &str) -> Option<bool> {
    number::<u8>(value).map(|number| number != 0)
}
