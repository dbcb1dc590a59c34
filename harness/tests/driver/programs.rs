//! The virtual driver inside a user's own program.

use crate::support::{Project, assert_verdict};

/// Runs a program of this folder on these two GPUs.
fn passes(source: &str, axes: &str) {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = ["6.3"]
        target = ["gfx900"]
        kernel = ["program"]

        [kernel.program]
        run = ["python3", "program.py"]
        "#,
    );
    let cells = project.write("program.py", source).run(axes);
    assert_eq!(cells.len(), 2);
    for cell in cells {
        assert_verdict(&cell, "pass run");
        assert_eq!(cell["device"], "virtual");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_python_program_may_use_threads_signals_fork_and_subprocesses() {
    // On gfx900, ROCr 6.0 ends its DMA submissions with a NOP that is too long, and no trap.
    passes(include_str!("busy_program.py"), "--rocm 6.0 --target gfx900,gfx1030");
}

#[test]
#[ignore = "needs python3"]
fn hip_streams_events_and_rectangular_copies_work() {
    passes(include_str!("hip_program.py"), "--loader hip --target gfx90a,gfx1201");
}
