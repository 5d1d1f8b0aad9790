//! Compiling and launching.

use polydev::Language;
use polydev::vendor::{Arg, Code, DeviceErrorKind};
use polydev::wgpu::wgpu;
use polydev_test_support::skip;

use super::rig::{Rig, at, counting};

const ADD: &str = "
    @group(9) @binding(70000) var<uniform> amount: u32;
    @group(2) @binding(0) var<storage> unused: array<u32>;
    @group(0) @binding(5) var<storage> x: array<u32>;
    @group(3) @binding(1) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(1)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        let source = &x;
        y[id.x] += source[id.x] + amount + arrayLength(source);
    }";

#[test]
fn ranges_of_one_buffer_bind_for_reading_and_writing_with_any_numbering() {
    let Some(rig) = Rig::new() else { return };
    let (memory, add) = (rig.words(128), rig.compile(ADD).unwrap());
    rig.upload(at(&memory, 0, 128), &counting(128));
    let (x, y) = (at(&memory, 0, 3), at(&memory, 64, 2));
    for x in [x, y] {
        let args = [Arg::Read(x), Arg::Read(x), Arg::Write(y), Arg::Value(&[100, 0, 0, 0])];
        rig.launch(&add, &args, [2, 1, 1]).unwrap();
    }
    assert_eq!(rig.download(at(&memory, 64, 3)), [2 * 167 + 102, 2 * 169 + 102, 66]);
}

#[test]
fn launches_in_one_pass_share_a_binding_only_where_all_of_it_is_the_same() {
    let Some(rig) = Rig::new() else { return };
    let compile = |operator| {
        let source = format!(
            "@group(0) @binding(0) var<uniform> n: vec2u;
             @group(0) @binding(1) var<storage, read_write> y: array<u32>;
             @compute @workgroup_size(1) fn main() {{ y[0] = y[0] {operator} (n.x + n.y); }}"
        );
        rig.compile(&source).unwrap()
    };
    let (memory, add, multiply) = (rig.words(128), compile("+"), compile("*"));
    let (three, one) = (&[1, 0, 0, 0, 2, 0, 0, 0][..], &[1, 0, 0, 0][..]);
    for (program, value, word) in [
        (&add, three, 0),
        (&add, three, 0),
        (&multiply, three, 0),
        (&add, three, 64),
        (&add, one, 64),
    ] {
        rig.launch(program, &[Arg::Value(value), Arg::Write(at(&memory, word, 1))], [1; 3])
            .unwrap();
    }
    assert_eq!([0, 64].map(|word| rig.download(at(&memory, word, 1))[0]), [18, 4]);
}

#[test]
fn each_queued_launch_keeps_its_own_uniform_of_the_largest_size() {
    let Some(rig) = Rig::new() else { return };
    let source = "
        @group(0) @binding(0) var<uniform> table: array<vec4u, 4096>;
        @group(0) @binding(1) var<uniform> index: u32;
        @group(0) @binding(2) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() { y[index] = table[4095].w; }";
    let (memory, program) = (rig.words(200), rig.compile(source).unwrap());
    for index in 0..200_u32 {
        let (table, index) = (index.to_le_bytes().repeat(16384), index.to_le_bytes());
        let args = [Arg::Value(&table), Arg::Value(&index), Arg::Write(at(&memory, 0, 200))];
        rig.launch(&program, &args, [1; 3]).unwrap();
    }
    assert_eq!(rig.download(at(&memory, 0, 200)), counting(200));
}

#[test]
fn a_grid_split_along_every_axis_sees_the_built_ins_of_the_whole() {
    let limits = wgpu::Limits { max_compute_workgroups_per_dimension: 2, ..Default::default() };
    let Some(rig) = Rig::with_limits(limits) else { return };
    let source = "
        struct Ids { @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) own: vec3u }
        override width: u32;
        var<workgroup> arrived: atomic<u32>;
        @group(0) @binding(0) var<storage, read_write> y: array<vec4u>;
        fn pack(v: vec3u) -> u32 { return v.x + 100 * v.y + 10000 * v.z; }
        @compute @workgroup_size(width, 3)
        fn main(@builtin(global_invocation_id) id: vec3u, ids: Ids, @builtin(num_workgroups) n: vec3u) {
            atomicAdd(&arrived, 1u);
            workgroupBarrier();
            y[id.x + 10 * id.y + 90 * id.z] +=
                vec4(pack(ids.group), pack(ids.own), pack(n), atomicLoad(&arrived));
        }";
    let constants = [("width".into(), 2.0)];
    let language = Language::WGSL;
    let mut code = Code::new(&language, source, "main");
    code.constants = &constants;
    let (memory, program) = (rig.words(1440), rig.device.compile(&code).unwrap());
    rig.launch(&program, &[Arg::Write(at(&memory, 0, 1440))], [10, 9, 4]).unwrap();
    let expected = (0..360).flat_map(|index| {
        let (x, y, z) = (index % 10, index / 10 % 9, index / 90);
        [x / 2 + y / 3 * 100 + z * 10000, x % 2 + y % 3 * 100, 40305, 6]
    });
    assert_eq!(rig.download(at(&memory, 0, 1440)), expected.collect::<Vec<_>>());
}

#[test]
fn a_compile_error_names_the_fault_and_its_line() {
    let Some(rig) = Rig::new() else { return };
    let error =
        rig.compile("@compute @workgroup_size(1)\nfn main() {\n  let a = nope; }").unwrap_err();
    assert_eq!(error.kind, DeviceErrorKind::Compile);
    assert!(error.message.contains("nope") && error.message.contains("line 3"), "{error}");
}

#[test]
fn valid_wgsl_that_is_beyond_the_device_is_unsupported() {
    let Some(rig) = Rig::new() else { return };
    let half = "enable f16; @group(0) @binding(0) var<storage, read_write> y: f16;
        @compute @workgroup_size(1) fn main() { y += 1h; }";
    for (source, cause) in
        [(half, "FLOAT16"), ("@compute @workgroup_size(512) fn main() {}", "512")]
    {
        let error = rig.compile(source).unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::Unsupported);
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_refused_launch_leaves_the_rest_of_its_batch_to_run() {
    let Some(rig) = Rig::new() else { return };
    let source = "@group(0) @binding(0) var<storage, read_write> y: array<vec4u>;
        @compute @workgroup_size(1) fn main() { y[0] += vec4(1u); }";
    let (memory, program) = (rig.words(8), rig.compile(source).unwrap());
    rig.upload(at(&memory, 0, 4), &counting(4));
    let (short, unaligned) = (Arg::Write(at(&memory, 0, 3)), Arg::Write(at(&memory, 1, 4)));
    for args in [&[short][..], &[unaligned], &[Arg::Empty], &[]] {
        let error = rig.launch(&program, args, [1; 3]).unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::InvalidArgument, "{error}");
    }
    rig.launch(&program, &[Arg::Write(at(&memory, 0, 4))], [1; 3]).unwrap();
    assert_eq!(rig.download(at(&memory, 0, 4)), [1, 2, 3, 4]);
}

#[test]
fn a_cached_bind_group_does_not_keep_a_freed_buffer() {
    let Some(rig) = Rig::new() else { return };
    let (memory, add) = (rig.words(1 << 22), rig.compile(ADD).unwrap());
    let x = at(&memory, 0, 1);
    let args = [Arg::Read(x), Arg::Read(x), Arg::Write(x), Arg::Value(&[0; 4])];
    rig.launch(&add, &args, [1; 3]).unwrap();
    assert!(rig.finish().unwrap());
    let Some(before) = rig.allocated_bytes() else {
        return skip("wgpu allocations", "this graphics API does not report them");
    };
    drop(memory);
    assert!(rig.allocated_bytes().unwrap() <= before - (16 << 20));
}
