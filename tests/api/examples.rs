//! The examples, as they are written.

#[path = "../../examples/load_weights.rs"]
#[expect(dead_code, reason = "`main` is not called")]
mod load_weights;
#[path = "../../examples/pipeline.rs"]
#[expect(dead_code, reason = "`main` is not called")]
mod pipeline;
#[path = "../../examples/planned_network.rs"]
#[expect(dead_code, reason = "`main` is not called")]
mod planned_network;
#[path = "../../examples/scale.rs"]
#[expect(dead_code, reason = "`main` is not called")]
mod scale;

use polydev_test_support::{BACKENDS, for_each_backend, open};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

#[test]
fn the_first_example_needs_only_another_spec_for_each_backend() {
    for backend in BACKENDS.into_iter().filter(|backend| open(backend, &[]).is_some()) {
        scale::run(backend).unwrap();
    }
    scale::run("cuda, opencl:1, host").unwrap();
}

#[test]
fn a_planned_network_gives_the_unplanned_result_on_every_backend() {
    let conv =
        |x: Vec<f32>| (0..x.len()).map(|i| x[i] - 0.5 * x[i.saturating_sub(1)]).collect::<Vec<_>>();
    let input: Vec<f32> = (0..1000u16).map(|i| f32::from(i % 17) - 8.0).collect();
    let hidden = conv(conv(conv(input.clone()).into_iter().map(|x| x.max(0.0)).collect()));
    let expected: Vec<f32> = hidden.iter().zip(&input).map(|(a, b)| a + b).collect();
    for_each_backend(&[], |ctx| assert_eq!(planned_network::run(ctx).unwrap(), expected));
}

#[test]
fn the_pipeline_counts_every_byte_of_a_file_whose_last_chunk_is_short() {
    let mut file = vec![0; 1_000_003];
    fastrand::Rng::with_seed(5).fill(&mut file);
    let mut expected = vec![0; 256];
    file.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
    for_each_backend(&[], |ctx| {
        assert_eq!(pipeline::count_bytes(ctx, &file[..], 300_000).unwrap(), expected);
    });
}

#[test]
fn the_loader_holds_a_model_once() {
    // The tensors of MiniLM-L6.
    let layer = [[384 * 384; 4].as_slice(), &[384 * 1536; 2], &[384; 9], &[1536]].concat();
    let lengths = [vec![30_522 * 384, 512 * 384], layer.repeat(6)].concat();
    let mut bytes = vec![0; 4 * lengths[0]];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    let of = |index: usize| &bytes[index..][..4 * lengths[index]];
    let tensors = (0..lengths.len()).map(|index| {
        (index.to_string(), TensorView::new(Dtype::F32, vec![lengths[index]], of(index)).unwrap())
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    safetensors::serialize_to_file(tensors, None, &path).unwrap();
    let size = path.metadata().unwrap().len();
    for_each_backend(&[], |ctx| {
        let weights = load_weights::load(ctx, &path).unwrap();
        let mapped = 4 * lengths.iter().sum::<usize>() as u64 - ctx.stats().bytes_uploaded;
        let ratio = (load_weights::held_bytes(ctx) + mapped) as f64 / size as f64;
        assert!((0.99..=1.1).contains(&ratio), "{ratio}");
        assert_eq!(weights.len(), lengths.len());
        for (name, memory) in &weights {
            assert!(memory.to_vec().unwrap() == of(name.parse().unwrap()), "{name}");
        }
    });
}
