//! What autocompare has found.

use std::fmt;

use serde::Serialize;

use crate::sync::Mutex;

/// The largest difference between a kernel's device and host versions, over all its launches.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The kernel's name.
    pub kernel: String,
    /// How many launches were compared.
    pub launches: u64,
    /// The absolute difference: 0 if the versions agree, infinite if only one gave a NaN.
    pub difference: f64,
    /// The position of the argument that holds it.
    pub argument: usize,
    /// The element of that argument.
    pub index: usize,
    /// What the device gave there.
    pub device_value: f64,
    /// What the host version gave there.
    pub host_value: f64,
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, difference, argument, index, device_value, host_value, .. } = self;
        if *difference == 0.0 {
            return write!(f, "kernel `{kernel}` agrees with its host version");
        }
        write!(
            f,
            "kernel `{kernel}` differs from its host version by {difference:e} at element {index} \
             of argument {argument}: device {device_value}, host {host_value}"
        )
    }
}

/// Beyond this many kernels, only those with the largest differences are kept.
const MOST_KERNELS: usize = 1024;

#[derive(Default)]
pub(crate) struct Comparisons(Mutex<Vec<Comparison>>);

impl Comparisons {
    /// Adds one launch's result, and says whether it is the kernel's first or worst.
    fn add(&self, found: &Comparison) -> bool {
        let mut all = self.0.lock();
        if let Some(known) = all.iter_mut().find(|known| known.kernel == found.kernel) {
            known.launches += 1;
            let is_worse = found.difference > known.difference;
            if is_worse {
                *known = Comparison { launches: known.launches, ..found.clone() };
            }
            return is_worse;
        }
        all.push(Comparison { launches: 1, ..found.clone() });
        if all.len() > MOST_KERNELS {
            let by_difference =
                |&a: &usize, &b: &usize| all[a].difference.total_cmp(&all[b].difference);
            let least = (0..all.len()).min_by(by_difference).unwrap_or(0);
            all.remove(least);
        }
        true
    }

    pub(crate) fn list(&self) -> Vec<Comparison> {
        self.0.lock().clone()
    }

    /// Adds one launch's result on `device`, and logs it if it is the kernel's first or worst.
    pub(crate) fn record(&self, device: &str, found: &Comparison) {
        if self.add(found) {
            let level = if found.difference == 0.0 { log::Level::Info } else { log::Level::Warn };
            log::log!(target: "polydev", level, "{device}: {found}");
        }
    }
}
