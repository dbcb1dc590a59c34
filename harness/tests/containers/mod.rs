//! Real Podman, Docker and Apptainer. `.ci/setup` starts them and makes the base images.

mod apptainer;
mod choice;
mod guarantees;
mod images;
mod repository;
mod verdicts;

use std::process::Command;

use crate::support::Output;

const ENGINES: [&str; 2] = ["podman", "docker"];

/// Runs a program that must succeed, and returns its stdout. `line` is split as a shell would.
fn call(line: &str) -> String {
    let words = shlex::split(line).unwrap();
    Output::of(Command::new(&words[0]).args(&words[1..])).expect(0).stdout.trim().to_owned()
}

/// Makes an image, without a registry, from the lines of a Containerfile and the files of `dir`.
fn build_image(engine: &str, tag: &str, dir: &std::path::Path, lines: &str) {
    std::fs::write(dir.join("Containerfile"), lines).unwrap();
    call(&format!("{engine} build --tag {tag} --file '{0}/Containerfile' '{0}'", dir.display()));
}
