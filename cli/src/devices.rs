//! `polydev devices`

use std::fmt;

use polydev::{Capability, Config, ListedDevice, Survey};
use serde::Serialize;

use crate::output::{self, printable, size, table};

#[derive(Serialize)]
struct Report(Survey);

/// Lists every device, or with `only_named` those that the spec names.
pub(crate) fn run(config: &Config, only_named: bool, json: bool) -> anyhow::Result<()> {
    // Surveying the configured spec first reports a mistake in it.
    let mut survey = config.survey()?;
    if !only_named && config.device != "auto" {
        survey = config.clone().with_device("auto").survey()?;
    } else if only_named && survey.devices.is_empty() {
        config.open()?;
    }
    output::print(&Report(survey), json)
}

fn summary(device: &ListedDevice) -> Vec<String> {
    let info = &device.info;
    let twin = device.same_as.as_ref().map_or(String::new(), |id| format!(" (the same as {id})"));
    vec![
        device.id.clone(),
        printable(&info.name) + &twin,
        format!("{:?}", info.kind).to_lowercase(),
        info.memory_bytes.map_or("-".into(), |bytes| size(bytes as u64)),
        printable(&info.driver),
        printable(info.stable_id.as_deref().unwrap_or("-")),
    ]
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Survey { devices, unavailable, .. } = &self.0;
        let mut rows = vec![
            ["ID", "NAME", "KIND", "MEMORY", "DRIVER", "STABLE ID"].map(String::from).to_vec(),
        ];
        rows.extend(devices.iter().map(summary));
        writeln!(f, "{}", table(&rows, usize::MAX))?;

        let row = |title: &str, cell: &dyn Fn(&ListedDevice) -> String| {
            std::iter::once(title.to_owned()).chain(devices.iter().map(cell)).collect()
        };
        let mut rows = vec![row("CAPABILITY", &|device| device.id.clone())];
        for &capability in Capability::ALL {
            let mark = |device: &ListedDevice| {
                if device.info.capabilities.has(capability) { "yes" } else { "-" }
            };
            rows.push(row(capability.name(), &|device| mark(device).into()));
        }
        rows.push(row("runs WGSL", &|it| it.info.why_no_wgsl().map_or("yes", |_| "-").into()));
        write!(f, "{}", table(&rows, usize::MAX))?;

        let missing = |it: &ListedDevice| Some((it.id.clone(), it.info.missing_compiler.clone()?));
        let missing: Vec<_> = devices.iter().filter_map(missing).collect();
        if !missing.is_empty() {
            writeln!(f, "\nMissing, so that kernels and operators would run on the CPU:")?;
        }
        for alike in missing.chunk_by(|a, b| a.1 == b.1) {
            let ids: Vec<_> = alike.iter().map(|(id, _)| id.as_str()).collect();
            writeln!(f, "  {}: {}", ids.join(", "), printable(&alike[0].1))?;
        }

        if !unavailable.is_empty() {
            writeln!(f, "\nUnavailable:")?;
        }
        unavailable
            .iter()
            .try_for_each(|it| writeln!(f, "  {}: {}", it.backend, printable(&it.reason)))
    }
}
