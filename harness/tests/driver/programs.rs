//! The virtual driver inside a user's own program.

use crate::support::{Project, assert_verdict};

#[test]
#[ignore = "needs python3"]
fn a_python_program_may_use_threads_signals_fork_and_subprocesses() {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = ["6.0", "6.3"]
        target = ["gfx900", "gfx1030"]
        kernel = ["busy"]

        [kernel.busy]
        run = ["python3", "busy_program.py"]
        "#,
    );
    project.write("busy_program.py", include_str!("busy_program.py"));
    let cells = project.run("");
    assert_eq!(cells.len(), 4);
    for cell in cells {
        assert_verdict(&cell, "pass run");
        assert_eq!(cell["device"], "virtual");
    }
}
