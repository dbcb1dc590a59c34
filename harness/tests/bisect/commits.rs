//! `bisect --repo`, on the history of a small compiler wrapper.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use walkdir::WalkDir;

use super::{assert_boundary, bisect, steps};
use crate::support::{Output, Project, assert_contains};

const MATRIX: &str = r#"
[matrix]
rocm = ["6.3"]
llvm = ["19"]
target = ["gfx900"]
kernel = ["twice"]

[kernel.twice]
compile = ["COMPILER", "{{ llvm_path }}", "{{ target }}", "twice.cl", "{{ output }}"]
inputs = ["twice.cl"]
grid = [1]
workgroup = [1]
args = [{ buffer = "u32", data = [21], expect = [42] }]
"#;
const KERNEL: &str = "__kernel void twice(__global uint *x) { *x *= FACTOR; }";
const BUILD: &str = "--build 'sh -n cc.sh && mkdir -p out && install cc.sh out/cc'";

/// A project with a repository in `repo`, and the matrix beside it.
struct History {
    project: Project,
    commits: Vec<String>,
}

impl History {
    /// `factor` gives each commit's constant, or `None` for one that does not build.
    fn of_compiler(count: usize, factor: impl Fn(usize) -> Option<u32>) -> Self {
        let history = Self::new(count, |number| {
            let mistake = if factor(number).is_none() { "fi" } else { "" };
            let factor = factor(number).unwrap_or(2);
            let flags =
                format!("-target amdgcn-amd-amdhsa -mcpu=$2 -nogpulib -O2 -DFACTOR={factor}");
            (
                "cc.sh",
                format!(
                    "#!/bin/sh\n{mistake}\nexec \"$1/bin/clang-19\" {flags} \"$3\" -o \"$4\"\n"
                ),
            )
        });
        history.project.write("matrix.toml", MATRIX.replace("COMPILER", "repo/out/cc"));
        history.project.write("twice.cl", KERNEL);
        history
    }

    fn new(count: usize, file: impl Fn(usize) -> (&'static str, String)) -> Self {
        let mut history = Self { project: Project::new(), commits: Vec::new() };
        history.project.write("repo/.gitignore", "out\n");
        history.git("init");
        for number in 0..count {
            let (name, content) = file(number);
            history.project.write(&format!("repo/{name}"), content);
            history.git("add .");
            history
                .git(&format!("commit --allow-empty --message 'Change {number} | *of* {count}'"));
            history.commits.push(history.git("rev-parse HEAD"));
        }
        history
    }

    fn git(&self, args: &str) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        git.args(shlex::split(args).unwrap()).current_dir(self.project.path("repo"));
        // The tests may be run from a hook, or by someone who signs commits.
        git.env_clear().envs(std::env::vars().filter(|(name, _)| name == "PATH"));
        Output::of(&mut git).expect(0).stdout.trim().into()
    }

    fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = WalkDir::new(self.project.path("repo"))
            .into_iter()
            .map(|entry| entry.unwrap().into_path());
        paths.map(|path| (path.clone(), std::fs::read(path).ok())).collect()
    }
}

#[test]
fn the_commit_that_broke_the_result_is_found_among_30_and_the_checkout_is_untouched() {
    let history = History::of_compiler(30, |number| match number {
        5 | 13..=16 | 22 => None,
        ..19 => Some(2),
        _ => Some(3),
    });
    history.project.write("repo/cc.sh", "work in progress").write_program("repo/out/cc", "stale");
    let before = history.files();

    let result =
        bisect(&history.project, &format!("--repo repo --good HEAD~29 --bad HEAD {BUILD}"), 0);
    assert_boundary(&result, &history.commits[18], &history.commits[19], &[]);
    assert_eq!(result["cause"]["id"], "wrong-result");
    assert!(steps(&result, "search").iter().any(|step| step.ends_with("unknown")));
    assert_eq!(history.files(), before);
}

#[test]
fn a_fix_beside_commits_that_do_not_build_is_an_interval() {
    let history = History::of_compiler(6, |number| {
        [3, 3, 0, 0, 2, 2].get(number).copied().filter(|&factor| factor > 0)
    });
    let args = format!("--repo repo --good HEAD --bad HEAD~5 {BUILD}");
    let [_, bad, first, second, good, _] = history.commits.as_slice() else { unreachable!() };
    assert_boundary(&bisect(&history.project, &args, 0), good, bad, &[first, second]);
}

#[test]
fn a_matrix_inside_the_checkout_uses_each_commits_compiler_and_an_untracked_kernel() {
    let history = History::of_compiler(2, |number| Some(2 + number as u32));
    history.project.write("repo/matrix.toml", MATRIX.replace("COMPILER", "./out/cc"));
    history.project.write("repo/twice.cl", KERNEL);
    let args = format!(
        "bisect --device virtual --matrix repo --repo repo --good HEAD~ --bad HEAD {BUILD}"
    );
    let report = history.project.rocmatrix(&args).expect(0).stdout;
    let culprit = &history.commits[1][..12];
    assert_contains(
        &report,
        &format!(r"The first commit that fails is {culprit} (Change 1 \| \*of\* 2)"),
    );
}

#[test]
fn a_build_stands_in_as_the_release_of_an_axis() {
    let history = History::new(5, |number| ("status", (number / 3).to_string()));
    history.project.write(
        "matrix.toml",
        r#"
        [matrix]
        target = ["gfx900"]
        kernel = ["script"]
        [kernel.script]
        run = ["sh", "-c", "exit $(cat \"$0/status\")", "{{ rocm_path }}"]"#,
    );
    let build =
        "mkdir -p install/lib && cp status install && touch install/lib/libhsa-runtime64.so";
    let args = format!("--repo repo --axis rocm --good HEAD~4 --bad HEAD --build '{build}'");
    assert_boundary(
        &bisect(&history.project, &args, 0),
        &history.commits[2],
        &history.commits[3],
        &[],
    );
}

#[test]
fn what_cannot_be_bisected_says_why() {
    let history = History::of_compiler(2, |_| Some(2));
    for (args, exit_code, message) in [
        ("--repo missing --good HEAD~ --bad HEAD --build true", 2, "--repo missing"),
        ("--repo repo --good v9 --bad HEAD --build true", 2, "`v9` is no commit"),
        (
            "--repo repo --good HEAD~ --bad HEAD --build false --kernel saxpy",
            2,
            "uses nothing from",
        ),
        ("--repo repo --good HEAD~ --bad HEAD --build false", 3, "the commit does not build"),
    ] {
        let output = history.project.rocmatrix(&format!("bisect --device virtual {args}"));
        assert_contains(&output.expect(exit_code).stderr, message);
    }
}

#[test]
fn a_header_that_a_flag_names_is_the_commits() {
    let factor = |number| ("inc/factor.h", format!("#define FACTOR {}", 2 + number / 2));
    let history = History::new(4, factor);
    let source = "source = 'twice.cl'\nflags = '-I repo/inc'\n#";
    history.project.write("matrix.toml", MATRIX.replace("compile = ", source));
    history.project.write("twice.cl", format!("#include <factor.h>\n{KERNEL}"));
    let result = bisect(&history.project, "--repo repo --good HEAD~3 --bad HEAD --build true", 0);
    assert_boundary(&result, &history.commits[1], &history.commits[2], &[]);
}
