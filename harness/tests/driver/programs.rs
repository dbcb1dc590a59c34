//! The virtual driver inside a user's own program.

use crate::support::{Project, assert_verdict};

/// Runs a program of this folder on the two GPUs that `axes` names.
fn assert_passes(source: &str, axes: &str) {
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
    assert_passes(include_str!("busy_program.py"), "--target gfx900,gfx1030");
}

/// On gfx900, ROCm 6.0 ends each DMA submission with no trap, and with a NOP that is too long. That
/// works for one copy at a time. The NOP would skip the start of a submission queued behind it.
#[test]
fn copies_work_with_rocm_6_0_on_gfx900() {
    let flags = "--rocm 6.0 --llvm 19 --target gfx900 --kernel saxpy --loader hip";
    assert_verdict(&Project::new().run_one(flags), "pass shutdown");
}

#[test]
#[ignore = "needs python3"]
fn hip_streams_events_and_rectangular_copies_work() {
    assert_passes(include_str!("hip_program.py"), "--loader hip --target gfx90a,gfx1201");
}
