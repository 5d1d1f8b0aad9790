//! The results of `polydev bench`.

use std::fmt;

use anyhow::{Result, anyhow};
use polydev::{DeviceInfo, DeviceKind};
use serde::Serialize;

use super::baseline;
use crate::output::{printable, size, table};
use crate::report::PROGRESS;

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
    /// Its bytes a second, over those of a large copy on the device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) bandwidth_share: Option<f64>,
}

impl Row {
    pub(super) fn new(
        name: &'static str,
        bytes: usize,
        seconds: f64,
        against: (&str, f64),
    ) -> Self {
        let (baseline, baseline_seconds) = (against.0.into(), against.1);
        Self {
            name,
            bytes,
            seconds,
            baseline,
            baseline_seconds,
            memcpy_seconds: None,
            bandwidth_share: None,
        }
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
            self.bandwidth_share.map_or("-".into(), |share| format!("{:.1}%", 100.0 * share)),
        ]
    }
}

#[derive(Serialize)]
pub(super) struct Report {
    device: String,
    name: String,
    kind: DeviceKind,
    rows: Vec<Row>,
    /// The bytes a second that a large copy on the device reads and writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) bandwidth: Option<f64>,
    failed: Vec<Failure>,
}

/// Rows that could not be made.
#[derive(Serialize)]
struct Failure {
    name: String,
    reason: String,
    /// Whether the hand-written code failed, and not polydev.
    in_baseline: bool,
}

impl Report {
    pub(super) fn new(info: &DeviceInfo) -> Self {
        let (rows, bandwidth, failed) = Default::default();
        Self {
            device: info.id(),
            name: info.name.clone(),
            kind: info.kind,
            rows,
            bandwidth,
            failed,
        }
    }

    /// Keeps the rows of the part `name`, or else why it has none.
    pub(super) fn add(&mut self, name: &str, rows: Result<impl IntoIterator<Item = Row>>) {
        match rows {
            Ok(rows) => self.rows.extend(rows.into_iter().inspect(|row| {
                log::info!(target: PROGRESS, "{}", row.cells().join("  "));
            })),
            Err(error) => {
                let (reason, in_baseline) = (format!("{error:#}"), error.is::<baseline::Failed>());
                log::info!(target: PROGRESS, "{name}: {reason}");
                self.failed.push(Failure { name: name.into(), reason, in_baseline });
            }
        }
    }

    /// An error if polydev itself failed in some part.
    pub(super) fn verdict(&self) -> Result<()> {
        let ours = self.failed.iter().find(|it| !it.in_baseline);
        ours.map_or(Ok(()), |it| Err(anyhow!("{}: {}", it.name, it.reason)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} ({})", self.device, printable(&self.name))?;
        if self.kind == DeviceKind::Software {
            writeln!(f, "This driver runs on the CPU, so its times say nothing about a GPU.")?;
        }
        if let Some(bandwidth) = self.bandwidth {
            writeln!(
                f,
                "A large copy on the device reads and writes {}/s.",
                size(bandwidth as u64)
            )?;
        }
        let titles =
            ["WORK", "AGAINST", "SIZE", "POLYDEV", "BASELINE", "RATIO", "MEMCPY", "OF BANDWIDTH"];
        let mut rows = vec![titles.map(String::from).to_vec()];
        rows.extend(self.rows.iter().map(Row::cells));
        for column in (0..titles.len()).rev() {
            if rows[1..].iter().all(|row| row[column] == "-") {
                rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        write!(f, "\n{}", table(&rows, 2))?;
        self.failed
            .iter()
            .try_for_each(|it| writeln!(f, "Not timed: {}: {}", it.name, printable(&it.reason)))
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.1} ns", seconds * 1e9),
        1e-6..1e-3 => format!("{:.2} µs", seconds * 1e6),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}
