//! Runs a small network with a skip connection from one planned arena, and again without a plan.
//!
//! `cargo run --example planned_network -- wgpu`

use polydev::planner::{Graph, Options};
use polydev::{Context, DevicePlan, Kernel, SyncedMemory};

type Tensor = SyncedMemory<f32>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const WIDTH: usize = 1000;

/// `y = f(a, b)` for each element, where `a` can also be read one place to the left.
fn layer(name: &str, wgsl: &str, host: fn(f32, f32, f32) -> f32) -> Kernel {
    let source = format!(
        "@group(0) @binding(0) var<storage, read> input: array<f32>;
         @group(0) @binding(1) var<storage, read> other: array<f32>;
         @group(0) @binding(2) var<storage, read_write> y: array<f32>;
         @compute @workgroup_size(64)
         fn main(@builtin(global_invocation_id) id: vec3u) {{
             if id.x >= arrayLength(&y) {{ return; }}
             let left = input[max(id.x, 1u) - 1u];
             let a = input[id.x];
             let b = other[id.x];
             y[id.x] = {wgsl};
         }}"
    );
    Kernel::new(name).wgsl(source).host(move |call| {
        let (a, b) = (call.read::<f32>(0)?, call.read::<f32>(1)?);
        for (i, y) in call.write::<f32>(2)?.iter_mut().enumerate() {
            *y = host(a[i.saturating_sub(1)], a[i], b[i]);
        }
        Ok(())
    })
}

fn relu() -> Kernel {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x < arrayLength(&x) { x[id.x] = max(x[id.x], 0.0); }
        }";
    Kernel::new("relu").wgsl(source).host(|call| {
        call.write::<f32>(0)?.iter_mut().for_each(|x| *x = x.max(0.0));
        Ok(())
    })
}

/// The network's buffers, by their index in the plan.
const NAMES: [&str; 6] = ["input", "conv1", "relu", "conv2", "conv3", "output"];
const INPUT: usize = 0;
const CONV1: usize = 1;
const RELU: usize = 2;
const CONV2: usize = 3;
const CONV3: usize = 4;
const OUTPUT: usize = 5;

fn graph() -> Graph {
    let mut graph = Graph::new();
    for name in NAMES {
        graph.buffer(name, (WIDTH * size_of::<f32>()) as u64);
    }
    graph.step(&[INPUT], &[CONV1]);
    graph.step(&[CONV1], &[RELU]);
    graph.in_place(CONV1, RELU);
    graph.step(&[RELU], &[CONV2]);
    graph.step(&[CONV2], &[CONV3]);
    graph.step(&[CONV3, INPUT], &[OUTPUT]);
    graph.keep(OUTPUT);
    graph
}

/// The same steps as the graph's. Each tensor is dropped after its last use.
fn forward(
    ctx: &Context,
    fresh: impl Fn(usize) -> polydev::Result<Tensor>,
    in_place: impl Fn(Tensor, usize) -> polydev::Result<Tensor>,
) -> Result<Vec<f32>> {
    let conv = layer("conv", "a - 0.5 * left", |left, a, _| a - 0.5 * left);
    let add = layer("add", "a + b", |_, a, b| a + b);
    let apply = |kernel: &Kernel, a: &Tensor, b: &Tensor, output: usize| {
        let mut y = fresh(output)?;
        ctx.launch(kernel).read(a).read(b).write(&mut y).run(WIDTH).map(|()| y)
    };

    let mut input = fresh(INPUT)?;
    input.host_overwrite()?.iter_mut().zip(0u16..).for_each(|(x, i)| *x = f32::from(i % 17) - 8.0);
    let mut x = in_place(apply(&conv, &input, &input, CONV1)?, RELU)?;
    ctx.launch(&relu()).read_write(&mut x).run(WIDTH)?;
    x = apply(&conv, &x, &x, CONV2)?;
    x = apply(&conv, &x, &x, CONV3)?;
    Ok(apply(&add, &x, &input, OUTPUT)?.to_vec()?)
}

pub(crate) fn run(ctx: &Context) -> Result<Vec<f32>> {
    let unplanned = forward(ctx, |_| Tensor::new(ctx, WIDTH), |input, _| Ok(input))?;

    let plan = DevicePlan::new(ctx, graph().problem()?, &Options::new())?;
    let apart = NAMES.len() * WIDTH * size_of::<f32>();
    println!(
        "{}: {} bytes in place of {apart}; fits: {:?}",
        ctx.info().id(),
        plan.bytes(),
        plan.fits()
    );
    let arena = plan.allocate()?;
    let lease = |buffer| arena.lease(buffer, WIDTH);
    let planned = forward(ctx, lease, |input, buffer| arena.lease_in_place(input, buffer, WIDTH))?;

    assert_eq!(planned, unplanned);
    Ok(planned)
}

fn main() -> Result<()> {
    let output = run(&polydev::open(&std::env::args().nth(1).unwrap_or_default())?)?;
    println!("the same with and without the plan: {:?}...", &output[..6]);
    Ok(())
}
