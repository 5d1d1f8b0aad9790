//! Lifetimes from steps.

use polydev_planner::{Error, Graph};

#[test]
fn a_buffer_lives_from_its_first_write_through_its_last_use() {
    let mut graph = Graph::new();
    let [late_input, skip, dead, result, _unused] =
        ["a", "b", "c", "d", "e"].map(|id| graph.buffer(id, 8));
    graph.step(&[], &[]);
    graph.step(&[], &[skip, dead]);
    graph.step(&[late_input], &[result]);
    assert_eq!(graph.step(&[skip, result], &[result]), 3);
    graph.step(&[], &[]);
    graph.keep(result);
    graph.align(skip, 64);
    let problem = graph.problem().unwrap();
    let lifetimes: Vec<_> = problem.buffers().iter().map(|b| b.lifetime.clone()).collect();
    assert_eq!(lifetimes, [0..3, 1..4, 1..2, 2..6, 0..1]);
    assert_eq!(problem.buffers()[skip].alignment, 64);
}

#[test]
fn a_buffer_that_is_kept_or_read_later_cannot_be_overwritten() {
    let mut graph = Graph::new();
    let [input, output] = ["input", "output"].map(|id| graph.buffer(id, 8));
    graph.step(&[input], &[output]);
    graph.in_place(input, output);
    assert_eq!(graph.problem().unwrap().lower_bound(), 8);

    let (mut kept, mut read) = (graph.clone(), graph);
    kept.keep(input);
    read.step(&[input], &[]);
    for graph in [kept, read] {
        assert!(graph.problem().unwrap_err().to_string().contains("still needed"));
    }
}

#[test]
fn an_undeclared_buffer_is_an_error() {
    let mut graph = Graph::new();
    graph.keep(3);
    assert!(matches!(graph.problem(), Err(Error::InvalidArgument(_))));
}
