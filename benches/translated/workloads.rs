//! The kernels, and the sizes that they are timed at.

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) wgsl: &'static str,
    pub(crate) opencl: &'static str,
    pub(crate) workgroup: [u32; 3],
    pub(crate) grid: [usize; 3],
    /// The lengths of the buffers that it reads.
    pub(crate) inputs: &'static [usize],
    /// The length of the buffer that it writes.
    pub(crate) output: usize,
    pub(crate) factor: Option<f32>,
    pub(crate) n: u32,
}

const VECTOR: usize = 1 << 22;
const SIDE: usize = 384;
const IMAGE: usize = 1024;
const WEIGHTS: usize = 2304;

pub(crate) const WORKLOADS: &[Workload] = &[
    Workload {
        name: "saxpy",
        wgsl: include_str!("saxpy.wgsl"),
        opencl: include_str!("saxpy.cl"),
        workgroup: [256, 1, 1],
        grid: [VECTOR, 1, 1],
        inputs: &[VECTOR],
        output: VECTOR,
        factor: Some(2.0),
        n: VECTOR as u32,
    },
    Workload {
        name: "reduction",
        wgsl: include_str!("reduction.wgsl"),
        opencl: include_str!("reduction.cl"),
        workgroup: [256, 1, 1],
        grid: [VECTOR, 1, 1],
        inputs: &[VECTOR],
        output: VECTOR / 256,
        factor: None,
        n: VECTOR as u32,
    },
    Workload {
        name: "matmul",
        wgsl: include_str!("matmul.wgsl"),
        opencl: include_str!("matmul.cl"),
        workgroup: [16, 16, 1],
        grid: [SIDE, SIDE, 1],
        inputs: &[SIDE * SIDE; 2],
        output: SIDE * SIDE,
        factor: None,
        n: SIDE as u32,
    },
    Workload {
        name: "tile",
        wgsl: include_str!("tile.wgsl"),
        opencl: include_str!("tile.cl"),
        workgroup: [4, 4, 1],
        grid: [SIDE / 8, SIDE / 4, 1],
        inputs: &[SIDE * SIDE; 2],
        output: SIDE * SIDE,
        factor: None,
        n: SIDE as u32,
    },
    Workload {
        name: "stencil",
        wgsl: include_str!("stencil.wgsl"),
        opencl: include_str!("stencil.cl"),
        workgroup: [32, 4, 1],
        grid: [IMAGE, IMAGE, 1],
        inputs: &[4 * IMAGE * IMAGE],
        output: 4 * IMAGE * IMAGE,
        factor: None,
        n: IMAGE as u32,
    },
    Workload {
        name: "matvec",
        wgsl: include_str!("matvec.wgsl"),
        opencl: include_str!("matvec.cl"),
        workgroup: [64, 1, 1],
        grid: [WEIGHTS, 1, 1],
        inputs: &[WEIGHTS * WEIGHTS, WEIGHTS],
        output: WEIGHTS,
        factor: None,
        n: WEIGHTS as u32,
    },
];
