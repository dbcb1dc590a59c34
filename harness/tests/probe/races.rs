//! A verdict does not depend on how a race within the runtime ends.

use crate::support::{Project, verdict};

/// The real call fails only if the thread ends just before it, and the crash may come much later.
const LOST_RACE: &str = "#include <stdlib.h>\nint pthread_setaffinity_np(void) { abort(); }";

/// The verdicts of the probe and of a user's program, with these further entries in `env`.
fn verdicts_if_the_race_is_lost(env: &str) -> Vec<String> {
    let project = Project::new();
    project.write_runtime_starter();
    project.write("lost.c", LOST_RACE).cc(&["-shared", "-fPIC", "lost.c", "-o", "lost.so"]);
    let library = project.path("lost.so");
    let matrix = format!(
        "[matrix]
        rocm = '6.1'
        llvm = '19'
        target = 'gfx900'
        kernel = ['saxpy', 'program']
        env = {{ LD_PRELOAD = {library:?}, {env} }}

        [kernel.program]
        run = ['./start']"
    );
    project.write("matrix.toml", matrix).run("").iter().map(verdict).collect()
}

#[test]
fn rocm_6_1_does_not_race_to_set_the_affinity_of_its_threads() {
    assert_eq!(verdicts_if_the_race_is_lost(""), ["pass shutdown", "pass run"]);
}

#[test]
fn the_matrix_can_bring_the_race_back() {
    let verdicts = verdicts_if_the_race_is_lost("HSA_OVERRIDE_CPU_AFFINITY_DEBUG = '1'");
    assert_eq!(verdicts, ["crash init", "crash run"]);
}
