//! Launching a compiled kernel.

use std::borrow::Cow;

use polydev_core::vendor::{self, Arg, DeviceError, DeviceResult, Launch, Region};
use smallvec::SmallVec;

use crate::batch::{Command, Dispatch};
use crate::bind_groups::{BindGroups, Key};
use crate::driver::{Driver, invalid};
use crate::memory::Memory;
use crate::program::{Input, Pipeline, Program};
use crate::queue::BatchedQueue;
use crate::rewrite::Origin;

pub(crate) fn launch(
    queue: &BatchedQueue,
    bind_groups: &BindGroups,
    launch: &Launch<'_>,
) -> DeviceResult<()> {
    let vendor::Program::Compiled(program) = launch.program else {
        return Err(DeviceError::unsupported());
    };
    let program = program.get::<Program>()?;
    let (given, wanted) = (launch.args.len(), program.shader.bindings().len());
    if given != wanted {
        return Err(invalid(format!("the kernel takes {wanted} arguments, and got {given}")));
    }

    let size = program.shader.workgroup_size();
    let mut total = [0; 3];
    for (axis, count) in total.iter_mut().enumerate() {
        *count = u32::try_from(launch.grid[axis].div_ceil(size[axis] as usize))
            .map_err(|_| invalid("the grid has more workgroups than WGSL can number"))?;
    }
    let most = queue.driver.limits.max_compute_workgroups_per_dimension;
    if total.iter().all(|&count| count <= most) {
        return dispatch(queue, bind_groups, &program.whole, launch.args, total);
    }

    let pipeline = program.in_parts(&queue.driver)?;
    for [first, workgroups] in polydev_wgsl::internals::parts(total, [most; 3]) {
        let first_invocation = [0, 1, 2].map(|axis| first[axis].wrapping_mul(size[axis]));
        let origin: Origin = [first, first_invocation, total].map(|[x, y, z]| [x, y, z, 0]);
        let origin: Vec<_> = origin.as_flattened().iter().flat_map(|n| n.to_le_bytes()).collect();
        let args = [launch.args, &[Arg::Value(&origin)]].concat();
        // A call that fails must have queued nothing, and parts cannot be taken back.
        dispatch(queue, bind_groups, pipeline, &args, workgroups)
            .map_err(|error| if first == [0; 3] { error } else { queue.driver.lose(error) })?;
    }
    Ok(())
}

fn dispatch(
    queue: &BatchedQueue,
    bind_groups: &BindGroups,
    pipeline: &Pipeline,
    args: &[Arg<'_>],
    workgroups: [u32; 3],
) -> DeviceResult<()> {
    let mut key = Key { pipeline: pipeline.id, regions: SmallVec::new() };
    let mut values = SmallVec::<[_; 4]>::new();
    for input in &pipeline.inputs {
        if input.uniform {
            values.push((value(args, input)?, input.min_bytes));
        } else {
            let region = region(args, input)?;
            key.regions.push((region.memory.get::<Memory>()?.id, region.offset, region.bytes));
        }
    }

    queue.record(|state, driver| {
        let value_buffer = match pipeline.value_bytes {
            0 => None,
            bytes => Some(state.reserve_values(driver, bytes)?),
        };
        let bind_group =
            bind_groups.get_or_make(key, || bind(driver, pipeline, args, value_buffer))?;
        let uniforms = (values.iter().enumerate())
            .map(|(at, (value, bytes))| {
                state.batch.push_uniform(at, value, driver.value_stride(*bytes))
            })
            .collect();
        let dispatch =
            Dispatch { pipeline: pipeline.raw.clone(), bind_group, uniforms, workgroups };
        state.batch.commands.push(Command::Dispatch(dispatch));
        Ok(())
    })
}

/// Binds exactly each region, so that `arrayLength` and the bounds checks follow it.
fn bind(
    driver: &Driver,
    pipeline: &Pipeline,
    args: &[Arg<'_>],
    value_buffer: Option<&wgpu::Buffer>,
) -> DeviceResult<wgpu::BindGroup> {
    let mut entries = Vec::with_capacity(pipeline.inputs.len());
    for (input, binding) in pipeline.inputs.iter().zip(0..) {
        let (buffer, offset, bytes) = match value_buffer {
            Some(buffer) if input.uniform => (buffer, 0, input.min_bytes),
            _ => {
                let region = region(args, input)?;
                (&region.memory.get::<Memory>()?.buffer, region.offset, region.bytes)
            }
        };
        let size = wgpu::BufferSize::new(bytes as u64);
        let range = wgpu::BufferBinding { buffer, offset: offset as u64, size };
        entries
            .push(wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) });
    }
    let group =
        wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries: &entries };
    driver.checked(|device| device.create_bind_group(&group))
}

fn region<'a>(args: &[Arg<'a>], input: &Input) -> DeviceResult<Region<'a>> {
    match args[input.arg] {
        Arg::Read(region) | Arg::Write(region) => Ok(region),
        _ => Err(invalid(format!("argument {} must be memory that is not empty", input.arg))),
    }
}

fn value<'a>(args: &[Arg<'a>], input: &Input) -> DeviceResult<Cow<'a, [u8]>> {
    let bytes_of = |arg: usize, most: usize| match args[arg] {
        Arg::Value(value) => Ok(&value[..value.len().min(most)]),
        _ => Err(invalid(format!("argument {arg} is a uniform, so it must be a value"))),
    };
    if input.members.is_empty() {
        return bytes_of(input.arg, input.min_bytes).map(Cow::Borrowed);
    }
    let mut merged = vec![0; input.min_bytes];
    for (arg, place) in &input.members {
        let value = bytes_of(*arg, place.len())?;
        merged[place.start..][..value.len()].copy_from_slice(value);
    }
    Ok(merged.into())
}
