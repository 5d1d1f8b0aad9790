//! The kernels that people write, against plain Rust. No size is a multiple of its workgroup's.

use super::{numbers, quarters};
use crate::case::{Case, Word, exactly};

pub(super) fn cases() -> Vec<Case> {
    vec![
        saxpy(),
        reduction(),
        scan(),
        histogram(),
        matmul(),
        softmax(),
        transpose(),
        sort(),
        stencil(),
    ]
}

fn floats(values: impl IntoIterator<Item = f32>) -> Vec<Word> {
    values.into_iter().map(Word::Float).collect()
}

fn saxpy() -> Case {
    let source = "
        @group(0) @binding(0) var<uniform> a: f32;
        @group(0) @binding(1) var<storage, read> x: array<f32>;
        @group(0) @binding(2) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x < arrayLength(&y) { y[id.x] += a * x[id.x]; }
        }";
    let (x, y) = (quarters(151), quarters(150));
    let expected = floats(x.iter().zip(&y).map(|(x, y)| 2.5 * x + y));
    Case::new("saxpy", source, 150).input(&[2.5_f32]).input(&x).update(&y, expected)
}

fn reduction() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> sums: array<f32>;
        var<workgroup> partial: array<f32, 64>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32) {
            if id.x < arrayLength(&x) { partial[i] = x[id.x]; }
            for (var stride = 32u; stride > 0; stride /= 2) {
                workgroupBarrier();
                if i < stride { partial[i] += partial[i + stride]; }
            }
            if i == 0 { sums[id.x / 64] = partial[0]; }
        }";
    let x = quarters(200);
    Case::new("reduction", source, 200)
        .input(&x)
        .output(floats(x.chunks(64).map(|c| c.iter().sum())))
}

fn scan() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        var<workgroup> sums: array<u32, 64>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            let inside = i < arrayLength(&x);
            if inside { sums[i] = x[i]; }
            for (var reach = 1u; reach < 64; reach <<= 1) {
                workgroupBarrier();
                var earlier = 0u;
                if i >= reach { earlier = sums[i - reach]; }
                workgroupBarrier();
                sums[i] += earlier;
            }
            if inside { x[i] = sums[i]; }
        }";
    let x = numbers(53, 100);
    let sums: Vec<u32> = (1..=x.len()).map(|end| x[..end].iter().sum()).collect();
    Case::new("scan", source, 53).update(&x, exactly(&sums))
}

fn histogram() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 10>;
        var<workgroup> ours: array<atomic<u32>, 10>;
        @compute @workgroup_size(32) fn main(
            @builtin(global_invocation_id) id: vec3u,
            @builtin(local_invocation_index) i: u32,
            @builtin(num_workgroups) groups: vec3u,
        ) {
            for (var at = id.x; at < arrayLength(&x); at += 32 * groups.x) { atomicAdd(&ours[x[at]], 1); }
            workgroupBarrier();
            if i < 10 { atomicAdd(&bins[i], atomicLoad(&ours[i])); }
        }";
    let x = numbers(333, 10);
    let bins: Vec<_> = (0..10).map(|bin| x.iter().filter(|&&x| x == bin).count() as u32).collect();
    Case::new("histogram", source, 96).input(&x).update(&[0_u32; 10], exactly(&bins))
}

fn matmul() -> Case {
    let source = "
        struct Sizes { m: u32, n: u32, k: u32 }
        @group(0) @binding(0) var<uniform> size: Sizes;
        @group(0) @binding(1) var<storage, read> a: array<f32>;
        @group(0) @binding(2) var<storage, read> b: array<f32>;
        @group(0) @binding(3) var<storage, read_write> c: array<f32>;
        var<workgroup> tile_a: array<array<f32, 8>, 8>;
        var<workgroup> tile_b: array<array<f32, 8>, 8>;
        @compute @workgroup_size(8, 8)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) at: vec3u) {
            var sum = 0.0;
            for (var start = 0u; start < size.k; start += 8) {
                let k = start + at.xy;
                tile_a[at.y][at.x] = select(0.0, a[id.y * size.k + k.x], k.x < size.k);
                tile_b[at.y][at.x] = select(0.0, b[k.y * size.n + id.x], k.y < size.k);
                workgroupBarrier();
                for (var j = 0; j < 8; j++) { sum = fma(tile_a[at.y][j], tile_b[j][at.x], sum); }
                workgroupBarrier();
            }
            if id.y < size.m && id.x < size.n { c[id.y * size.n + id.x] = sum; }
        }";
    let (m, n, k) = (11, 13, 19);
    let (a, b) = (quarters(m * k), quarters(k * n));
    let c = (0..m * n).map(|at| (0..k).map(|j| a[at / n * k + j] * b[j * n + at % n]).sum());
    let sizes = [m, n, k].map(|size| size as u32);
    Case::new("matmul", source, 1)
        .grid([n, m, 1])
        .input(&sizes)
        .input(&a)
        .input(&b)
        .output(floats(c))
}

fn softmax() -> Case {
    let source = "
        const WIDTH = 37u;
        @group(0) @binding(0) var<storage, read_write> x: array<array<f32, WIDTH>>;
        var<workgroup> partial: array<f32, 16>;
        fn combine(i: u32, own: f32, greatest: bool) -> f32 {
            partial[i] = own;
            for (var stride = 8u; stride > 0; stride >>= 1) {
                workgroupBarrier();
                if i < stride {
                    let other = partial[i + stride];
                    partial[i] = select(partial[i] + other, max(partial[i], other), greatest);
                }
            }
            return workgroupUniformLoad(&partial[0]);
        }
        @compute @workgroup_size(16)
        fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
            let row = &x[group.x];
            var top = -3e38;
            for (var j = i; j < WIDTH; j += 16) { top = max(top, row[j]); }
            top = combine(i, top, true);
            var sum = 0.0;
            for (var j = i; j < WIDTH; j += 16) { sum += exp(row[j] - top); }
            sum = combine(i, sum, false);
            for (var j = i; j < WIDTH; j += 16) { row[j] = exp(row[j] - top) / sum; }
        }";
    let x = quarters(3 * 37);
    let expected = x.chunks(37).flat_map(|row| {
        let sum: f32 = row.iter().map(|x| x.exp()).sum();
        row.iter().map(move |x| Word::Near(x.exp() / sum))
    });
    // Without the shift by the greatest, these would overflow.
    let shifted: Vec<_> = x.iter().map(|x| x + 500.0).collect();
    Case::new("softmax", source, 48).update(&shifted, expected.collect())
}

fn transpose() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read> wide: array<array<u32, 13>, 6>;
        @group(0) @binding(1) var<storage, read_write> tall: array<array<u32, 6>, 13>;
        var<workgroup> tile: array<array<u32, 5>, 4>;
        @compute @workgroup_size(4, 4)
        fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) at: vec3u) {
            let source = group.xy * 4 + at.xy;
            if all(source < vec2(13, 6)) { tile[at.y][at.x] = wide[source.y][source.x]; }
            workgroupBarrier();
            let to = group.yx * 4 + at.xy;
            if all(to < vec2(6, 13)) { tall[to.y][to.x] = tile[at.x][at.y]; }
        }";
    let wide = numbers(78, 1000);
    let tall: Vec<_> = (0..78).map(|at| wide[at % 6 * 13 + at / 6]).collect();
    Case::new("transpose", source, 1).grid([13, 6, 1]).input(&wide).output(exactly(&tall))
}

fn sort() -> Case {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        var<workgroup> keys: array<u32, 32>;
        @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) i: u32) {
            keys[i] = 0xffffffffu;
            if i < arrayLength(&x) { keys[i] = x[i]; }
            for (var run = 2u; run <= 32; run *= 2) {
                for (var gap = run / 2; gap > 0; gap /= 2) {
                    workgroupBarrier();
                    let other = i ^ gap;
                    if other > i && (keys[i] > keys[other]) == ((i & run) == 0) {
                        let held = keys[i];
                        keys[i] = keys[other];
                        keys[other] = held;
                    }
                }
            }
            workgroupBarrier();
            if i < arrayLength(&x) { x[i] = keys[i]; }
        }";
    let x = numbers(27, 1000);
    let mut sorted = x.clone();
    sorted.sort_unstable();
    Case::new("sort", source, 27).update(&x, exactly(&sorted))
}

fn stencil() -> Case {
    let source = "
        const WEIGHTS = array(0.25, 0.5, 1.0, -0.5, 2.0);
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {
            let last = i32(arrayLength(&x)) - 1;
            if i32(id.x) > last { return; }
            var sum = 0.0;
            for (var k = -2; k <= 2; k++) { sum += WEIGHTS[k + 2] * x[clamp(i32(id.x) + k, 0, last)]; }
            y[id.x] = sum;
        }";
    let x = quarters(45);
    let y = (0..45_usize).map(|i| {
        let weights = [0.25, 0.5, 1.0, -0.5, 2.0].into_iter().enumerate();
        weights.map(|(k, weight)| weight * x[(i + k).saturating_sub(2).min(44)]).sum()
    });
    Case::new("stencil", source, 45).input(&x).output(floats(y))
}
