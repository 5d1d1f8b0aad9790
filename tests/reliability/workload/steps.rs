//! The things that a workload does.

use std::ops::Range;

use fastrand::Rng;
use polydev::{Arena, Context, DeviceBuffer, Error, Head, Kernel, Result, Stream, SyncedMemory};

use super::{FAILING, LONGEST, Storage, Tensor, Workload, native, random_bytes};

/// The low four bits of each byte of `y` become those of `x ^ key`.
pub(super) fn mix_kernel() -> Kernel {
    let wgsl = "
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @group(0) @binding(2) var<uniform> key: u32;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x < arrayLength(&y) {
                y[id.x] = (y[id.x] & 0xF0F0F0F0) | ((x[id.x] ^ key) & 0x0F0F0F0F);
            }
        }";
    Kernel::new("mix").wgsl(wgsl).host(|call| {
        let key = call.scalar::<u32>(2)? as u8;
        mix(call.write(1)?, call.read(0)?, key);
        Ok(())
    })
}

fn mix(y: &mut [u8], x: &[u8], key: u8) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y = *y & 0xF0 | (x ^ key) & 0x0F);
}

/// A length up to `most`: all of it, a few bytes, whole words or anything.
fn length(random: &mut Rng, most: usize) -> usize {
    match random.u8(..4) {
        0 => most,
        1 => random.usize(1..=most.min(9)),
        2 => random.usize(1..=most).next_multiple_of(4).min(most),
        _ => random.usize(1..=most),
    }
}

/// A place for `len` bytes among `total`, often at an end or aligned.
fn place(random: &mut Rng, len: usize, total: usize) -> Range<usize> {
    let any = random.usize(..=total - len);
    let start = [0, total - len, any / 4 * 4, any][random.usize(..4)];
    start..start + len
}

pub(super) fn take(workload: &mut Workload<'_>, random: &mut Rng) -> Result<()> {
    let Workload { tensors, trims, contexts, kernel } = workload;
    let first = random.usize(..tensors.len());
    let second = (first + random.usize(1..tensors.len())) % tensors.len();
    let [tensor, source] = tensors.get_disjoint_mut([first, second]).unwrap();
    let (context, driver, streams) =
        contexts.iter_mut().find(|(it, ..)| *it == tensor.context).unwrap();
    let stream = &streams[random.usize(..3)].clone();
    // Drawn before the tensor's length is used, which a resize changes.
    let (kind, fixed) = (random.u8(..30), &mut random.fork());
    let len = length(random, tensor.len());
    let range = place(random, len, tensor.len());
    match kind {
        0..3 => write_on_host(tensor, range, random),
        3..5 => {
            let value = random.u8(..);
            tensor.write(range.start, &vec![value; len], |view| view.on(stream).fill(value))
        }
        5..7 => {
            let unchanged = tensor.model[range.clone()].to_vec();
            tensor.write(range.start, &unchanged, |view| view.on(stream).device_mut().map(drop))
        }
        7..14 => combine(tensor, source, (kind >= 10).then_some(kernel), stream, random),
        14 => tensor.slice(range)?.prefetch(stream),
        15 => tensor.slice(range)?.prefetch_host(stream),
        16..18 => tensor.verify(range),
        18 => {
            let mut found = vec![0; len];
            tensor.slice(range.clone())?.on(stream).copy_to_slice(&mut found)?;
            tensor.compare(range.start, &found);
            Ok(())
        }
        19..21 => replace(tensor, fixed),
        21 => tensor.resize(fixed),
        22..24 => native::write(tensor, driver, stream, random),
        24..27 => {
            // The copy that goes may still have the program's own work on it.
            native::write(tensor, driver, stream, random)?;
            match kind {
                24 => native::lend_device(tensor, driver, fixed),
                25 => native::lend_host(tensor, fixed),
                _ => replace(tensor, fixed),
            }
        }
        27 => fail_half_way(tensor, range, random),
        _ => match fixed.u8(..6) {
            0 if *trims => context.trim(),
            0 | 1 => stream.synchronize(),
            2 => stream.is_idle().map(drop),
            3 => context.stream().map(|new| streams[1] = new),
            4 => time(stream),
            _ => use_raw_buffer(context, fixed),
        },
    }
}

fn write_on_host(tensor: &mut Tensor<'_>, range: Range<usize>, random: &mut Rng) -> Result<()> {
    let mut new = random_bytes(random, range.len());
    match random.u8(..3) {
        0 => tensor.write(range.start, &new, |mut view| view.copy_from_slice(&new)),
        1 => tensor.write(range.start, &new, |it| {
            it.host_overwrite().map(|mut to| to.copy_from_slice(&new))
        }),
        _ => {
            new[1..].copy_from_slice(&tensor.model[range.clone()][1..]);
            tensor.write(range.start, &new, |view| view.host_mut().map(|mut to| to[0] = new[0]))
        }
    }
}

/// Mixes a part of `from` into `to`. With no kernel, or between contexts, it copies.
fn combine(
    to: &mut Tensor<'_>,
    from: &Tensor<'_>,
    kernel: Option<&Kernel>,
    stream: &Stream,
    random: &mut Rng,
) -> Result<()> {
    let len = length(random, to.len().min(from.len()));
    let (target, source) = (place(random, len, to.len()), place(random, len, from.len()));
    let (x, bytes) = (from.slice(source.clone())?, &from.model[source]);
    let Some(kernel) = kernel.filter(|_| to.context == from.context) else {
        return to.write(target.start, bytes, |view| view.on(stream).copy_from(x));
    };
    let (mut new, key) = (to.model[target.clone()].to_vec(), random.u8(..));
    mix(&mut new, bytes, key);
    to.write(target.start, &new, |y| {
        let launch = stream.context().launch(kernel).on(stream).read(x).read_write(y);
        launch.scalar(u32::from_ne_bytes([key; 4])).run(len.div_ceil(4))
    })
}

/// Runs a host kernel that writes half of its output and fails, and then makes up for it.
fn fail_half_way(tensor: &mut Tensor<'_>, range: Range<usize>, random: &mut Rng) -> Result<()> {
    let (value, context, fetches) = (random.u8(..), tensor.context.clone(), random.bool());
    let kernel = Kernel::new(FAILING).host(move |call| {
        let output = call.write::<u8>(0)?;
        output[..call.grid()[0] / 2].fill(value);
        Err(Error::InvalidArgument("on purpose".into()))
    });
    let new = vec![value; range.len()];
    let launched = tensor.write(range.start, &new, |view| {
        let launch = context.launch(&kernel);
        if fetches { launch.read_write(view) } else { launch.write(view) }.run(range.len())
    });
    match launched {
        Err(Error::InvalidArgument(message)) if message.ends_with("on purpose") => {}
        other => return other,
    }
    tensor.verify(range.clone())?;
    tensor.write(range.start, &new, |mut view| view.copy_from_slice(&new))
}

/// Drops the memory, perhaps under queued work, for new memory of any origin.
fn replace(tensor: &mut Tensor<'_>, random: &mut Rng) -> Result<()> {
    let Storage::Owned(_) = tensor.storage else { return Ok(()) };
    let context = &tensor.context;
    let len = random.usize(1..=LONGEST).next_multiple_of(if random.bool() { 8 } else { 1 });
    let (data, zeros) = (random_bytes(random, len), vec![0; len]);
    let (memory, model) = match random.u8(..6) {
        0 => (SyncedMemory::pinned(context, len)?, zeros),
        1 => (SyncedMemory::from_slice(context, &data)?, data),
        2 => {
            let mut memory = SyncedMemory::from_vec(context, data.clone())?;
            memory.pin()?;
            (memory, data)
        }
        // A lease never spills, and so could fill a small device.
        3 if !context.options().spill => (Arena::new(context, len)?.lease(0, len)?, zeros),
        4 => {
            let mut buffer = DeviceBuffer::new(context, len)?;
            buffer.write(0, &data)?;
            (SyncedMemory::from_buffer(buffer)?, data)
        }
        _ => (SyncedMemory::new(context, len)?, zeros),
    };
    let on_device = memory.head() == Head::Device;
    *tensor = Tensor::new(context, Storage::Owned(memory), model.clone());
    if on_device {
        tensor.expect(model);
    }
    Ok(())
}

fn time(stream: &Stream) -> Result<()> {
    let start = stream.record_timed()?;
    stream.record_timed()?.elapsed_since(&start).map(drop)
}

fn use_raw_buffer(context: &Context, random: &mut Rng) -> Result<()> {
    let (mut buffer, mut found) = (DeviceBuffer::new(context, 301)?, vec![0; 301]);
    let data = random_bytes(random, 200);
    buffer.write(101, &data)?;
    buffer.read(0, &mut found)?;
    assert_eq!(found, [vec![0; 101], data].concat());
    Ok(())
}
