//! What a cell says of its program's use of the GPU.

use serde_json::{Value, json};

use crate::support::Project;

fn use_of_gpu(cell: &Value) -> Value {
    json!([cell["outcome"], cell["device"], cell["dispatches"]])
}

/// Runs a shell script in which `launch` stands for `launches.py` with a code object.
fn run_script(script: &str, flags: &str) -> Vec<Value> {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = "6.3"
        llvm = "19"
        target = "gfx1030"

        [kernel.program]
        source = "idle.cl"
        run = ["sh", "-e", "script.sh", "{{ object }}"]
        "#,
    );
    let launch = r#"object=$1; launch() { python3 launches.py "$object" "$@"; }"#;
    project
        .write("idle.cl", "__kernel void idle() {}")
        .write("hip_program.py", include_str!("hip_program.py"))
        .write("launches.py", include_str!("launches.py"))
        .write("script.sh", format!("{launch}\n{script}"));
    project.run(flags).iter().map(use_of_gpu).collect()
}

/// A framework that falls back to the CPU looks just like this.
#[test]
fn a_program_that_never_opens_the_gpu_keeps_its_outcome_and_has_no_device() {
    assert_eq!(run_script("true", ""), [json!(["pass", "none", 0])]);
    assert_eq!(run_script("false", ""), [json!(["fail", "none", 0])]);
}

#[test]
fn the_copies_of_the_runtime_are_not_counted() {
    let flags = "--rocm 6.3 --llvm 19 --target gfx803,gfx942 --kernel saxpy --loader hsa,hip";
    let cells: Vec<_> = Project::new().run(flags).iter().map(use_of_gpu).collect();
    assert_eq!(cells, vec![json!(["pass", "virtual", 1]); 4]);
}

#[test]
#[ignore = "needs python3"]
fn the_kernels_of_every_process_are_counted_and_those_of_hip_are_not() {
    assert_eq!(run_script("launch 0", ""), [json!(["pass", "virtual", 0])]);
    let cells = run_script("launch 3; launch 4 first; exit 1", "--rocm 6.0,6.3");
    assert_eq!(cells, vec![json!(["fail", "virtual", 7]); 2]);
}
