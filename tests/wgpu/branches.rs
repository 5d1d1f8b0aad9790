//! lavapipe ignores the conditions of deeply nested branches, and cuts long loops short. Such a
//! shader must not reach it.

use polydev::{Error, Kernel, SyncedMemory};
use polydev_test_support::open;

/// Each way to write "element `k` becomes `k + 1000`" with `arms` branches that nest once lowered.
fn shaders(arms: u32) -> [String; 5] {
    let each =
        |form: &str| (0..arms).map(|k| form.replace('K', &k.to_string())).collect::<String>();
    let bodies = [
        each("if v == K { x[v] = 1000 + K; } else ") + "{}",
        format!("switch v {{ {} default: {{}} }}", each("case K: { x[v] = 1000 + K; }")),
        each("if v == K { x[v] = 1000 + K; return; }"),
        format!("loop {{ {} break; }}", each("if v == K { x[v] = 1000 + K; break; }")),
        format!(
            "for (var j = 0u; j <= v; j++) {{ {} }}",
            each("if v == K { x[v] = 1000 + K; continue; }")
        ),
    ];
    bodies.map(|body| {
        format!(
            "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
             @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{
                 let v = id.x;
                 {body}
             }}"
        )
    })
}

#[test]
fn many_branches_give_the_right_result_or_a_refusal() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    for arms in [77, 79, 81, 110] {
        for source in shaders(arms) {
            let mut x = SyncedMemory::<u32>::new(&ctx, arms as usize).unwrap();
            let kernel = Kernel::new("choose").wgsl(&source);
            match ctx.launch(&kernel).read_write(&mut x).run(arms as usize) {
                Ok(()) => {
                    assert!(x.to_vec().unwrap().into_iter().eq(1000..1000 + arms), "{source}")
                }
                Err(Error::Unsupported { reason, .. }) => {
                    assert!(arms > 77 && reason.contains("wrong results beyond 79"), "{reason}");
                }
                Err(error) => panic!("{error}"),
            }
        }
    }
}

#[test]
fn a_long_loop_gives_the_right_result_or_a_refusal() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    for (outer, inner) in [(1, 65_000), (1, 70_000), (300, 300)] {
        let kernel = Kernel::new("count").wgsl(format!(
            "@group(0) @binding(0) var<storage, read_write> x: atomic<u32>;
             @compute @workgroup_size(1) fn main() {{
                 for (var j = 0; j < {outer}; j++) {{
                     for (var k = 0; k < {inner}; k++) {{ atomicAdd(&x, 1); }}
                 }}
             }}"
        ));
        let mut x = SyncedMemory::<u32>::new(&ctx, 1).unwrap();
        match ctx.launch(&kernel).read_write(&mut x).run(1) {
            Ok(()) => assert_eq!(x.to_vec().unwrap(), [outer * inner]),
            Err(Error::Unsupported { reason, .. }) => {
                assert!(outer * inner > 65_535 && reason.contains("beyond 65535"), "{reason}");
            }
            Err(error) => panic!("{error}"),
        }
    }
}
