//! What a regression says after the user has edited a kernel.

use crate::support::{Project, assert_contains};

const MATRIX: &str = "
[matrix]
rocm = '6.3'
llvm = '19'
target = 'gfx900'
[kernel.twice]
source = 'twice.cl'
grid = [1]
workgroup = [1]
args = [{ buffer = 'u32', data = [3], expect = [6] }]";

const SOURCE: &str = "#include \"factor.h\"\nkernel void twice(global uint *x) { *x *= FACTOR; }";
const AGAIN: &str = "run --device virtual --baseline first.json";

fn after_a_pass(project: Project) -> Project {
    project.run("");
    project.write("first.json", project.read("reports/latest/results.json"));
    project
}

/// `first.json` has the pass, and `reports/latest` the failure of the edited source.
pub fn edited_between_two_runs() -> Project {
    let project = Project::with_matrix(MATRIX);
    project.write("twice.cl", SOURCE).write("factor.h", "#define FACTOR 2");
    let project = after_a_pass(project);
    project.write("twice.cl", SOURCE.replace("*=", "+=")).rocmatrix(AGAIN).expect(1);
    project
}

fn differences(project: &Project) -> Vec<String> {
    let diff = project.rocmatrix("diff first.json reports/latest --format json").expect(1).json();
    let differences = diff["regressions"][0]["differences"].as_array().unwrap().iter();
    differences.map(|difference| difference["what"].as_str().unwrap().into()).collect()
}

#[test]
fn the_edited_source_or_header_is_named_with_the_code_object() {
    let project = edited_between_two_runs();
    assert_eq!(differences(&project), ["source twice.cl", "code object"]);

    project.write("twice.cl", SOURCE).write("factor.h", "#define FACTOR 3");
    assert_contains(&project.rocmatrix(AGAIN).expect(1).stdout, "      source factor.h: ");
    assert_eq!(differences(&project), ["source factor.h", "code object"]);
}

#[test]
fn so_is_a_script_that_a_command_names() {
    let project = after_a_pass(Project::with_script("rocm", "true"));
    project.write("script.sh", "false").rocmatrix(AGAIN).expect(1);
    assert_eq!(differences(&project), ["source script.sh"]);
}
