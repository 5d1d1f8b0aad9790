//! Listing and opening a plugin's devices.

use std::ffi::c_void;
use std::fmt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Arc;

use polydev_core::vendor::signals::{self, Needs};
use polydev_core::vendor::{Backend, Device, DeviceError, DeviceErrorKind, DeviceResult};
use polydev_core::{Capability, DeviceInfo, DeviceKind, Language, Limits, UnknownName};

use crate::device::PluginDevice;
use crate::library::{Library, call, text};
use crate::object::Opened;
use crate::progress::Queues;
use crate::table::{
    Info, POLYDEV_VENDOR_DISCRETE, POLYDEV_VENDOR_INTEGRATED, POLYDEV_VENDOR_SOFTWARE,
};

/// More devices than this is a count that was never written.
const MOST_DEVICES: usize = 4096;

/// A vendor's shared library, as a backend.
pub struct Plugin(Arc<Library>);

impl Plugin {
    /// Loads the library at `path`, for the rest of the process. Its driver is not started. A bare
    /// file name is looked for where the system looks for libraries.
    ///
    /// # Safety
    /// The library's code runs in this process, and must keep the rules of `polydev_vendor.h`.
    pub unsafe fn load(path: impl AsRef<Path>) -> DeviceResult<Self> {
        let path = path.as_ref();
        // SAFETY: the contracts are the same.
        let library = signals::contain(&path.to_string_lossy(), || unsafe { Library::load(path) });
        library.map(|it| Self(Arc::new(it))).map_err(broken)
    }

    fn count(&self) -> DeviceResult<usize> {
        let mut count = 0;
        // SAFETY: the result has room.
        unsafe { call!(self.0, count_devices(&mut count)) }?;
        if count > MOST_DEVICES {
            return Err(broken(format!("the plugin's `count_devices` gave {count}")));
        }
        Ok(count)
    }

    fn describe(&self, index: usize) -> DeviceResult<DeviceInfo> {
        // SAFETY: every field is a number, a flag or a pointer.
        let mut given = Info { struct_size: size_of::<Info>(), ..unsafe { std::mem::zeroed() } };
        // SAFETY: the result has room, and its strings are copied before the next call.
        let [name, driver, languages, lacks] = unsafe {
            call!(self.0, describe(index, &mut given))?;
            [given.name, given.driver, given.languages, given.lacks].map(|it| text(it))
        };
        let wrong = |what: String| broken(format!("the plugin's `describe` gave {what}"));
        let kind = match given.kind {
            POLYDEV_VENDOR_DISCRETE => DeviceKind::Discrete,
            POLYDEV_VENDOR_INTEGRATED => DeviceKind::Integrated,
            POLYDEV_VENDOR_SOFTWARE => DeviceKind::Software,
            other => return Err(wrong(format!("the unknown `kind` {other}"))),
        };
        let name = name.ok_or_else(|| wrong("a null `name`".into()))?;
        let mut info = DeviceInfo::new(&self.0.name, name, kind);
        (info.index, info.driver) = (index, driver.unwrap_or_default());
        info.set_uuid(given.uuid);
        info.memory_bytes = Some(given.memory_bytes).filter(|&bytes| bytes > 0);
        info.overcommits = given.overcommits;
        info.has_dynamic_shared_memory = given.has_dynamic_shared_memory;
        info.limits = limits(&given).map_err(wrong)?;
        if self.0.table.compile.is_some() {
            info.languages = items(&languages).map(Language::named).collect();
            // A closure cannot cross the table.
            info.languages.retain(|language| *language != Language::HOST);
        }
        let kernels = !info.languages.is_empty() || self.0.table.load_binary.is_some();
        for (capability, has) in self.capabilities(&given, kernels) {
            info.capabilities.set(capability, has);
        }
        match given.subgroup_sizes {
            [0, 0] => {}
            [smallest, largest] if (1..=largest).contains(&smallest) => {
                info.set_subgroup_sizes(smallest, largest)
            }
            sizes => return Err(wrong(format!("the `subgroup_sizes` {sizes:?}"))),
        }
        for name in items(&lacks) {
            let unknown = |error: UnknownName| wrong(format!("a wrong `lacks`: {error}"));
            info.capabilities.set(name.parse().map_err(unknown)?, false);
        }
        Ok(info)
    }

    fn open_raw(&self, index: usize) -> DeviceResult<(DeviceInfo, *mut c_void)> {
        let (name, count) = (self.name(), self.count()?);
        if index >= count {
            let message = format!("there is no {name}:{index}: the plugin has {count} devices");
            return Err(DeviceError::new(DeviceErrorKind::InvalidArgument, message));
        }
        let (info, mut raw) = (self.describe(index)?, null_mut());
        // SAFETY: the index is in range, and the result has room.
        unsafe { call!(self.0, open(index, &mut raw)) }.map(|()| (info, raw))
    }

    fn capabilities(&self, given: &Info, kernels: bool) -> [(Capability, bool); 13] {
        let table = &self.0.table;
        [
            (Capability::PinnedMemory, table.allocate_pinned.is_some()),
            (Capability::HostRegister, table.register_host.is_some()),
            (Capability::UnifiedMemory, table.allocate_unified.is_some()),
            (Capability::AsyncCopy, table.wait.is_some()),
            (Capability::Streams, table.create_queue.is_some()),
            (Capability::PeerCopy, table.copy_from_peer.is_some()),
            (Capability::DeviceCopy, table.copy.is_some()),
            (Capability::DeviceFill, table.fill.is_some()),
            (Capability::Timestamps, table.timestamp.is_some()),
            (Capability::Kernels, kernels),
            (Capability::F16, kernels && given.has_f16),
            (Capability::F64, kernels && given.has_f64),
            (Capability::Int64, kernels && given.has_int64),
        ]
    }
}

impl Backend for Plugin {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        signals::contain(&self.0.path, || (0..self.count()?).map(|it| self.describe(it)).collect())
    }

    fn open(&self, index: usize) -> DeviceResult<Box<dyn Device>> {
        let (info, raw) = signals::contain(&self.0.path, || self.open_raw(index))?;
        // SAFETY: a plugin is never unloaded.
        let _handlers = unsafe { signals::lend(&self.0.path, Needs::Unknown) };
        let opened = Arc::new(Opened { library: self.0.clone(), raw, _handlers });
        Ok(Box::new(PluginDevice { info, queues: Queues::default(), opened }))
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plugin({:?})", self.name())
    }
}

pub(crate) fn broken(message: String) -> DeviceError {
    DeviceError::new(DeviceErrorKind::Other, message)
}

fn items(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty())
}

fn limits(given: &Info) -> Result<Limits, String> {
    let mut limits = Limits::default();
    macro_rules! take {
        ($($field:ident = $zero:expr),*) => {$(
            if given.$field != $zero {
                limits.$field = given.$field;
            }
        )*};
    }
    take! {
        max_buffer_bytes = 0, copy_alignment = 0, binding_alignment = 0, max_binding_bytes = 0,
        max_bindings = 0, max_workgroup_bytes = 0, max_workgroup_invocations = 0,
        max_workgroup_size = [0; 3], max_workgroups = [0; 3]
    }
    let alignments = [("copy", limits.copy_alignment), ("binding", limits.binding_alignment)];
    match alignments.into_iter().find(|(_, alignment)| !alignment.is_power_of_two()) {
        Some((name, value)) => Err(format!("a `{name}_alignment` of {value}, not a power of two")),
        None => Ok(limits),
    }
}
