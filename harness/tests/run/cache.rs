//! What is rebuilt, and what is not.

use serde_json::Value;

use super::PASSING;
use crate::support::{Project, assert_verdict};

const TWICE: &str = r#"
[kernel.twice]
source = "twice.cl"
grid = [4]
workgroup = [4]
args = [{ buffer = "u32", data = [1, 2, 3, 4], expect = [2, 4, 6, 8] }]
"#;

fn twice() -> Project {
    let project = Project::with_matrix(TWICE);
    project.write(
        "twice.cl",
        "#include \"factor.h\"\n\
         __kernel void twice(__global unsigned *x) { x[__builtin_amdgcn_workitem_id_x()] *= FACTOR; }",
    );
    project
}

/// The stages of the commands that really ran.
fn ran(cell: &Value) -> Vec<&str> {
    let stages = cell["stages"].as_array().unwrap().iter();
    let ran = stages.filter(|stage| stage["cached"] != true && stage["command"][0].is_string());
    ran.map(|stage| stage["stage"].as_str().unwrap()).collect()
}

#[test]
fn a_build_is_reused_until_an_input_changes_but_a_load_never_is() {
    let (project, flags) = (twice(), format!("{PASSING} --kernel twice"));
    assert_verdict(&project.run_one(&flags), "fail compile");

    project.write("factor.h", "#define FACTOR 2");
    assert_verdict(&project.run_one(&flags), "pass shutdown");
    assert_eq!(ran(&project.run_one(&flags)), ["init"]);

    // The bitcode comes out the same, so the rebuild stops there.
    project.write("factor.h", "#define FACTOR 2 // unchanged");
    assert_eq!(ran(&project.run_one(&flags)), ["compile", "init"]);

    project.write("factor.h", "#define FACTOR 3");
    assert_verdict(&project.run_one(&flags), "fail verify");

    let afresh = project.run_one(&format!("{flags} --no-cache"));
    assert_eq!(ran(&afresh), ["compile", "codegen", "codegen", "link", "init"]);
}

#[test]
fn a_step_that_cells_share_runs_once() {
    let flags = "--rocm 6.1,6.3 --llvm 19 --target gfx900 --kernel saxpy --no-cache";
    let cells = Project::new().run(flags);
    assert_eq!(cells.iter().flat_map(ran).filter(|stage| *stage == "compile").count(), 1);
}

#[test]
fn a_failure_is_cached_too() {
    let (project, flags) = (Project::new(), "--rocm 6.3 --llvm 17 --target gfx900 --kernel math");
    let first = project.run_one(&format!("{flags} --no-cache"));
    let second = project.run_one(flags);
    assert_verdict(&second, "fail bitcode");
    assert_eq!((ran(&second), &second["message"]), (vec![], &first["message"]));
}

#[test]
fn a_users_compiler_is_an_input_wherever_it_is_and_the_report_is_none() {
    let tools = Project::new();
    tools.write_program("cc", "#!/bin/sh\necho no code object > \"$1\"");
    let compile = format!("compile = [{:?}, '{{{{ output }}}}']", tools.path("cc"));
    let project = Project::with_matrix(&format!("[kernel.k]\n{compile}\ninputs = ['.']"));
    let run = || {
        project.rocmatrix(&format!("run {PASSING} --kernel k --device none")).expect(0);
        project.cells().remove(0)
    };
    // The first run adds matrix.lock to the inputs.
    run();
    assert_verdict(&run(), "partial compile");
    assert_eq!(ran(&run()), [""; 0]);
    tools.write_program("cc", "#!/bin/sh\nexit 1");
    assert_verdict(&run(), "fail compile");
}
