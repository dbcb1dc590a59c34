//! A marker stands in each place that can hold a credential, and must reach no output.

use walkdir::WalkDir;

use crate::releases::server::Server;
use crate::support::{Output, Project, assert_contains};

const MARKER: &str = "s3cret";

#[test]
fn a_download_that_fails_shows_no_credential() {
    let project = Project::new();
    let server = Server::start(&project.path("nothing"));
    let address = server.address.replace("://", &format!("://me:{MARKER}@")) + "/t/" + MARKER;
    project.write(
        "matrix.toml",
        format!(
            "[matrix]\nrocm = ['6.3', '7.2', 'whl', 'tar']\ntarget = 'gfx900'\n\
             env = {{ INDEX = '{address}' }}\n\
             [rocm.whl]\nwheel = 'a==1'\nindex = '{address}/simple'\n\
             [rocm.tar]\ntarball = '{address}/a.tar.gz?key={MARKER}'\n\
             [kernel.a]\nsetup = ['echo', '{address}']\nrun = 'true'"
        ),
    );
    let mut outputs = Vec::new();
    for (args, code) in [("plan", 0), ("fetch", 3), ("run --device virtual", 3)] {
        let mut command = project.command(args);
        command.env("ROCMATRIX_HOME", project.path("store")).env("AMD_LICENCE", MARKER);
        let mirrors = ["CONDA_CHANNEL", "DEBIAN_MIRROR", "DEBIAN_SNAPSHOT"];
        command.envs(mirrors.map(|name| (format!("ROCMATRIX_{name}"), &address)));
        let Output { stdout, stderr, .. } = Output::of(&mut command).expect(code);
        outputs.extend([stdout, stderr]);
    }
    assert!(project.cells().iter().all(|cell| cell["outcome"] == "error"));
    assert_contains(&project.read("reports/latest/results.json"), "AMD_LICENCE");

    let files = WalkDir::new(project.path("reports")).into_iter().flatten();
    outputs.extend(files.filter_map(|file| std::fs::read_to_string(file.path()).ok()));
    outputs.push(project.read("matrix.lock"));
    for output in outputs {
        assert_eq!(output.lines().find(|line| line.contains(MARKER)), None);
    }
}

#[test]
fn a_reproducer_keeps_a_commands_query_but_not_its_password() {
    let project = Project::with_matrix(&format!(
        "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\n\
         [kernel.a]\nenv = {{ INDEX = 'https://a.example/?key={MARKER}' }}\n\
         run = ['false', 'https://me:{MARKER}@a.example/x?rev=3', 'https://{MARKER}@a.example']"
    ));
    let id = project.run_one("")["id"].as_str().unwrap().to_owned();
    project.rocmatrix(&format!("repro reports/latest {id} --out repro")).expect(0);
    assert_contains(&project.read("repro/run.sh"), "https://a.example/x?rev=3");
    for file in WalkDir::new(project.path("repro")).into_iter().flatten() {
        let text = std::fs::read_to_string(file.path()).unwrap_or_default();
        assert!(!text.contains(MARKER), "{}", file.path().display());
    }
}

#[test]
fn a_mistake_in_the_matrix_is_shown_without_the_credentials_on_its_line() {
    // A long line is shown only around the mistake, and so without the start of its address.
    let address = format!("https://me:{MARKER}@{}.example/t/{MARKER}/x", "a".repeat(300));
    let matrix = format!("[settings]\nconda_channel = '{address}' oops");
    let stderr = Project::with_matrix(&matrix).rocmatrix("plan").expect(2).stderr;
    assert_contains(&stderr, "oops");
    assert!(!stderr.contains(MARKER), "{stderr}");
}

#[test]
fn a_value_of_an_axis_cannot_hold_a_password() {
    let matrix = format!("[matrix.axes]\nwheel = ['https://me:{MARKER}@a.example/a.whl']");
    let stderr = Project::with_matrix(&matrix).rocmatrix("plan").expect(2).stderr;
    assert_contains(&stderr, "cannot hold a password");
    assert!(!stderr.contains(MARKER), "{stderr}");
}
