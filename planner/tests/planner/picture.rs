//! The SVG.

use polydev_planner::{Buffer, Options, Problem, svg};

use crate::problems::problem;

fn draw(problem: &Problem, options: &Options) -> String {
    let mut picture = Vec::new();
    svg::write(problem, &problem.plan(options).unwrap(), &mut picture).unwrap();
    String::from_utf8(picture).unwrap()
}

#[test]
fn an_id_stays_text() {
    let problem = Problem::new(vec![Buffer::new("</title><b>&\u{1}", 0..1, 1)]).unwrap();
    let picture = draw(&problem, &Options::new());
    assert!(picture.contains("<title>&lt;/title&gt;&lt;b&gt;&amp;\u{fffd}: 1 bytes"), "{picture}");
    assert!(!picture.contains("<b>"));
}

#[test]
fn arenas_are_stacked() {
    let picture = draw(&problem(&[(0, 1, 6); 2]), &Options::new().largest_arena(10));
    for y in ["50.000", "350.000"] {
        assert!(picture.contains(&format!(r#"y="{y}" width="1070.000" height="300.000""#)));
    }
    assert!(picture.contains(">arena 1<"));
}

#[test]
fn empty_and_extreme_problems_have_finite_coordinates() {
    for rows in [&[][..], &[(i64::MIN, i64::MAX, 1 << 62)]] {
        let picture = draw(&problem(rows), &Options::new());
        assert!(
            picture.ends_with("</svg>\n") && !picture.contains("NaN") && !picture.contains("inf")
        );
    }
}

#[test]
fn the_plan_of_another_problem_is_refused() {
    let plan = problem(&[]).plan(&Options::new()).unwrap();
    assert!(svg::write(&problem(&[(0, 1, 1)]), &plan, Vec::new()).is_err());
}
