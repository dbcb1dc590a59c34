//! The limits that clusters set never cause a verdict.

use std::process::Command;

use crate::support::{Output, Project, assert_verdict, verdict};

const MIB: u64 = 1024;
const GIB: u64 = 1024 * MIB;

/// Its source is new, so that every tool runs, and so that a cached failure would show.
fn project() -> Project {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx90a'
        [kernel.k]\nsource = 'k.cl'\ngrid = [1]\nworkgroup = [1]
        args = [{ buffer = 'u32', expect = [7] }]",
    );
    let unique = project.path("").display().to_string().replace(['/', '.', '-'], "_");
    project.write("k.cl", format!("kernel void k{unique}(global uint *out) {{ *out = 7; }}"));
    project.rocmatrix("fetch").expect(0);
    project
}

fn run_under(project: &Project, limit: &str) -> Output {
    let mut shell = Command::new("bash");
    shell
        .args(["-c", &format!("ulimit {limit} && exec \"$0\" run --device virtual --engine host")]);
    Output::of(shell.arg(env!("CARGO_BIN_EXE_rocmatrix")).current_dir(project.path("")))
}

#[test]
fn the_virtual_gpu_works_under_the_usual_limits() {
    let project = project();
    for (flag, limit) in [('v', 4 * GIB), ('d', 2 * GIB), ('f', GIB), ('n', 256), ('s', 2 * MIB)] {
        run_under(&project, &format!("-{flag} {limit}")).expect(0);
        assert_verdict(&project.cells()[0], "pass shutdown");
    }
}

#[test]
fn a_limit_that_is_too_tight_is_never_blamed_on_the_cell_and_leaves_no_trace() {
    let ranges: [(char, &[u64]); 5] = [
        ('v', &[200 * MIB, 400 * MIB, GIB, 2 * GIB]),
        ('d', &[20 * MIB, 45 * MIB, 100 * MIB, 400 * MIB]),
        ('f', &[2, 64, MIB, 4 * MIB, 32 * MIB]),
        ('n', &[12, 20, 32]),
        ('s', &[64, 256]),
    ];
    for (flag, limits) in ranges {
        let project = project();
        for limit in limits {
            let output = run_under(&project, &format!("-{flag} {limit}"));
            // The harness itself may not get far enough to write any results.
            if project.path("reports/latest/results.json").exists() {
                let verdict = verdict(&project.cells()[0]);
                let is_blameless = verdict.starts_with("pass") || verdict.starts_with("error");
                assert!(is_blameless, "ulimit -{flag} {limit}: {verdict}\n{}", output.stdout);
            }
        }
        assert_verdict(&project.run_one(""), "pass shutdown");
    }
}
