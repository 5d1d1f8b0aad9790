//! Running a kernel's host version on the host copies.

use std::time::Instant;

use serde_json::json;
use smallvec::SmallVec;

use super::Kernel;
use super::argument::{Call, Kind};
use super::route::Obstacle;
use crate::vendor::HostArg;
use crate::{Error, Result};

pub(super) fn run(kernel: &Kernel, call: &Call<'_>, obstacle: &Obstacle) -> Result<()> {
    let (shared, name, at) = (&*call.lane.context.0, kernel.name(), call.lane.at);
    let Obstacle { capability, reason, forced } = obstacle;
    let Some(function) = &kernel.host else {
        let reason = format!("{reason}; give it a host version to fall back on");
        return Err(shared.queues.driver.unsupported(format!("kernel `{name}`"), reason));
    };
    let reason = format!("kernel `{name}` does not run on the device: {reason}");
    if *forced {
        shared.degradations.note(capability.name(), &reason, &reason, capability.fallback());
    } else {
        shared.degradations.refused(*capability, &reason, &reason)?;
    }
    // Every argument is fetched before any is marked as written, so that a failure loses nothing.
    call.memory().try_for_each(|(view, access)| view.prepare_host(access, at))?;
    let mut args = SmallVec::<[_; 8]>::new();
    for argument in call.arguments {
        args.push(match &argument.kind {
            Kind::Memory(view, access) if access.writes() => {
                HostArg::Write(view.host(*access, at)?)
            }
            Kind::Memory(view, access) => HostArg::Read(view.host(*access, at)?),
            Kind::Value(range) => HostArg::Value(call.values.get(range)),
        });
    }
    let began = Instant::now();
    // SAFETY: the launch borrows each argument for the access that it was made ready for.
    let outcome = unsafe { function.call(&args, call.grid) };
    shared.counters.fallback_launches.add(1);
    if let Some(track) = &shared.queues.track {
        let event =
            json!({"name": name, "cat": "kernel", "args": {"at": at.to_string(), "on": "host"}});
        track.work(call.lane.queue.0, event, began, began.elapsed());
    }
    outcome.map_err(|error| {
        Error::invalid(format!("the host version of kernel `{name}` failed: {error}"))
    })
}
