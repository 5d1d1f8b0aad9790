//! What each kernel has cost, where `profile` is on.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Serialize;

use crate::sync::Mutex;

/// What the launches of one kernel have cost. Kernels that have one name count as one.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KernelTotals {
    /// The kernel's name.
    pub kernel: String,
    /// The launches that succeeded.
    pub calls: u64,
    /// Those of them in which the host version ran in the device's place.
    pub fallback_calls: u64,
    /// The time that it ran for, without the transfers.
    pub seconds: f64,
    /// Bytes that its launches copied from the host to the device.
    pub bytes_uploaded: u64,
    /// Bytes that they copied from the device to the host.
    pub bytes_downloaded: u64,
    /// Bytes that they copied within the device.
    pub bytes_copied: u64,
}

impl fmt::Display for KernelTotals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, calls, fallback_calls, seconds, .. } = self;
        let [up, down, across] = [self.bytes_uploaded, self.bytes_downloaded, self.bytes_copied]
            .map(|bytes| ByteSize(bytes).display().iec());
        write!(
            f,
            "kernel `{kernel}`: {calls} calls ({fallback_calls} on the host) in {:.3?}; \
             {up} up, {down} down, {across} copied",
            Duration::from_secs_f64(*seconds)
        )
    }
}

/// Kernels beyond this many share an entry.
const MOST_KERNELS: usize = 1024;
const FURTHER_KERNELS: &str = "further kernels";

/// The entries, and where each name is among them.
#[derive(Default)]
pub(crate) struct Totals(Mutex<(Vec<KernelTotals>, HashMap<String, usize>)>);

impl Totals {
    pub(crate) fn update(&self, kernel: &str, change: impl FnOnce(&mut KernelTotals)) {
        let (entries, positions) = &mut *self.0.lock();
        let is_beyond = entries.len() >= MOST_KERNELS && !positions.contains_key(kernel);
        let kernel = if is_beyond { FURTHER_KERNELS } else { kernel };
        let position = *positions.entry(kernel.into()).or_insert_with(|| {
            entries.push(KernelTotals { kernel: kernel.into(), ..KernelTotals::default() });
            entries.len() - 1
        });
        change(&mut entries[position]);
    }

    pub(crate) fn list(&self) -> Vec<KernelTotals> {
        self.0.lock().0.clone()
    }

    /// Logs them for `device`, the slowest first.
    pub(crate) fn log(&self, device: &str) {
        let mut all = self.list();
        all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        all.iter().for_each(|totals| log::info!(target: "polydev", "{device}: {totals}"));
    }
}
