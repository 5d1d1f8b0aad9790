//! The results of `polydev bench`.

use std::fmt;

use polydev::{DeviceInfo, DeviceKind};
use serde::Serialize;

use crate::report::{printable, size, table};

/// The seconds that one operation takes, with polydev and without.
#[derive(Serialize)]
pub(super) struct Row {
    name: &'static str,
    bytes: usize,
    seconds: f64,
    baseline: String,
    baseline_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) memcpy_seconds: Option<f64>,
}

impl Row {
    pub(super) fn new(
        name: &'static str,
        bytes: usize,
        seconds: f64,
        against: (&str, f64),
    ) -> Self {
        let (baseline, baseline_seconds) = (against.0.into(), against.1);
        Self { name, bytes, seconds, baseline, baseline_seconds, memcpy_seconds: None }
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.into(),
            self.baseline.clone(),
            size(self.bytes as u64),
            time(self.seconds),
            time(self.baseline_seconds),
            format!("{:.2}", self.seconds / self.baseline_seconds),
            self.memcpy_seconds.map_or("-".into(), time),
        ]
    }
}

#[derive(Serialize)]
pub(super) struct Report {
    device: String,
    name: String,
    kind: DeviceKind,
    rows: Vec<Row>,
}

impl Report {
    pub(super) fn new(info: &DeviceInfo, rows: Vec<Row>) -> Self {
        Self { device: info.id(), name: info.name.clone(), kind: info.kind, rows }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} ({})", self.device, printable(&self.name))?;
        if self.kind == DeviceKind::Software {
            writeln!(f, "This driver runs on the CPU, so its times say nothing about a GPU.")?;
        }
        let titles = ["WORK", "AGAINST", "SIZE", "POLYDEV", "BASELINE", "RATIO", "MEMCPY"];
        let mut rows = vec![titles.map(String::from).to_vec()];
        rows.extend(self.rows.iter().map(Row::cells));
        write!(f, "\n{}", table(&rows, 2))
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.1} ns", seconds * 1e9),
        1e-6..1e-3 => format!("{:.2} µs", seconds * 1e6),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}
