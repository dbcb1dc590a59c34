//! A scratch folder to run `rocmatrix` in, and ways to read what it left.
//!
//! Tests use the user's own store, so that each release is downloaded once.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub struct Project {
    dir: TempDir,
}

impl Project {
    pub fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap() }
    }

    pub fn with_matrix(matrix: &str) -> Self {
        let project = Self::new();
        project.write("matrix.toml", matrix);
        project
    }

    /// A copy of the files in a folder of the repository, which a test must not change.
    pub fn copy_of(folder: &str) -> Self {
        let project = Self::new();
        for entry in repository(folder).read_dir().unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                fs::copy(entry.path(), project.dir.path().join(entry.file_name())).unwrap();
            }
        }
        project
    }

    /// One cell whose kernel is only a shell script, in which `$1` is the template's `variable`.
    pub fn with_script(variable: &str, script: &str) -> Self {
        let project = Self::with_matrix(&format!(
            "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\n\
             [kernel.script]\nrun = ['sh', 'script.sh', '{{{{ {variable} }}}}']"
        ));
        project.write("script.sh", script);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn write_program(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.write(name, content);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Runs the machine's C compiler in the project's folder.
    pub fn cc(&self, args: &[&str]) -> &Self {
        Output::of(Command::new("cc").args(args).current_dir(self.dir.path())).expect(0);
        self
    }

    /// Builds `./start`, a program that only starts the HSA runtime.
    pub fn write_runtime_starter(&self) -> &Self {
        self.write("start.c", include_str!("start_runtime.c"));
        self.cc(&["start.c", "-o", "start", "-ldl"])
    }

    /// `args` is split as a shell would split it.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rocmatrix"));
        command.args(shlex::split(args).unwrap()).current_dir(self.dir.path());
        // Whether an engine happens to be running must not change what a test covers.
        command.env("ROCMATRIX_ENGINE", "host");
        command
    }

    pub fn rocmatrix(&self, args: &str) -> Output {
        Output::of(&mut self.command(args))
    }

    /// Runs the cells on the virtual GPU, expecting exit code 0.
    pub fn run(&self, args: &str) -> Vec<Value> {
        self.rocmatrix(&format!("run --device virtual {args}")).expect(0);
        self.cells()
    }

    pub fn run_one(&self, args: &str) -> Value {
        let mut cells = self.run(args);
        assert_eq!(cells.len(), 1);
        cells.remove(0)
    }

    pub fn results(&self) -> Value {
        serde_json::from_str(&self.read("reports/latest/results.json")).unwrap()
    }

    pub fn cells(&self) -> Vec<Value> {
        self.results()["cells"].as_array().unwrap().clone()
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Such as `pass shutdown` or `fail load 0x1010`.
pub fn verdict(cell: &Value) -> String {
    let words = ["outcome", "stage"].map(|field| cell[field].as_str().map(String::from));
    let status = cell["hsa_status"]["code"].as_u64().map(|code| format!("{code:#x}"));
    words.into_iter().chain([status]).flatten().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_verdict(cell: &Value, expected: &str) {
    assert_eq!(verdict(cell), expected, "{cell:#}");
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The bound only keeps a broken test from hanging, and is no measure of speed.
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(300), "it never happened");
        thread::sleep(Duration::from_millis(2).max(started.elapsed() / 50));
    }
}
