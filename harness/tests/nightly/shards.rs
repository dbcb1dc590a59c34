//! Runs that are split with `--shard`.

use super::{TWELVE_CELLS, four_scripts, interrupt_in, start, verdicts};
use crate::support::{Project, assert_contains};

#[test]
fn three_shards_merged_equal_one_whole_run() {
    let project = Project::new();
    let whole = verdicts(&project.run(TWELVE_CELLS));
    let shard = |index| start(&project, &format!("{TWELVE_CELLS} --shard {index}/3 --out {index}"));
    for mut run in [1, 2, 3].map(shard) {
        assert!(run.wait().unwrap().success());
    }
    let merged = project.rocmatrix("report --format json 1 2 3").expect(0).json();
    assert_eq!(verdicts(merged["cells"].as_array().unwrap()), whole);
    assert_eq!(merged["run"]["complete"], true);

    let lacking = project.rocmatrix("report --format json 1 3");
    assert_eq!(lacking.json()["run"]["complete"], false);
    assert_contains(&lacking.stderr, "2/3");
}

#[test]
fn an_interrupted_shard_has_lost_its_own_cells_and_no_others() {
    let project = four_scripts();
    project.rocmatrix("run --device virtual --out whole").expect(0);
    interrupt_in("b", &project, "--shard 1/2");
    let diff = project.rocmatrix("diff whole reports/latest --format json").expect(1);
    assert_contains(&diff.stderr, "now: The results are incomplete");
    let lost = diff.json()["lost"].as_array().unwrap().clone();
    assert_eq!(lost.iter().map(|cell| &cell["kernel"]).collect::<Vec<_>>(), ["b"]);
}
