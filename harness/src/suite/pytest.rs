//! pytest, through a plugin of ours that prints an event as each test starts and ends.
//!
//! The events share the pipe with the tests' own output, so that each test gets what it printed
//! even if it kills the process. The plugin is set up in the environment, which passes through
//! any script that starts pytest.

use std::path::Path;
use std::{fs, io, mem};

use itertools::Itertools;
use rocmatrix::amdgpu::messages::agent::{Heartbeat, ProcessSpec};
use serde::Deserialize;

use super::{Batch, Framework, TestEnd, TestReport, Transcript, program_name};
use crate::release::GLIBC_LAUNCHER;

const PLUGINS_VARIABLE: &str = "PYTEST_PLUGINS";
const SELECTION_VARIABLE: &str = "ROCMATRIX_PYTEST_SELECTION";
pub const PLUGIN: &str = "rocmatrix_pytest";
const PLUGIN_SOURCE: &str = include_str!("rocmatrix_pytest.py");
const MARKER: &str = "\x1erocmatrix:";
const USAGE_ERROR: &str = "ERROR: usage: ";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Collecting(String),
    Collected(()),
    Listed(String),
    ListEnded(()),
    Started(String),
    Finished {
        name: String,
        end: TestEnd,
        message: Option<String>,
        output: String,
        seconds: Option<f64>,
    },
}

pub struct Pytest;

impl Framework for Pytest {
    fn prepare(&self, step: &mut ProcessSpec, batch: &Batch) -> io::Result<()> {
        add_plugin(step, batch.dir)?;
        let selection = batch.dir.join("selection.json");
        fs::write(&selection, serde_json::to_vec(&batch.selection)?)?;
        step.env.insert(SELECTION_VARIABLE.into(), selection.display().to_string());
        step.heartbeat = Some(Heartbeat::Output(vec![MARKER.into()]));
        Ok(())
    }

    fn read(&self, output: &str, _: &Batch) -> Transcript {
        follow(output)
    }

    /// Each batch imports the files of its tests again, so a batch should not cover too many.
    fn max_batch_bytes(&self) -> usize {
        256 << 10
    }
}

/// Whether the command is plainly pytest, and so will find the plugin.
pub fn is_command(command: &[String]) -> bool {
    let is_prefix = |word: &&String| {
        [GLIBC_LAUNCHER, "env"].contains(&program_name(word)) || word.contains('=')
    };
    let names = command.iter().skip_while(is_prefix).map(|word| program_name(word)).collect_vec();
    match names[..] {
        [program, "-m", "pytest", ..] => program.starts_with("python"),
        [program, ..] => matches!(program, "pytest" | "pytest-3"),
        [] => false,
    }
}

/// By itself, the plugin only reports, and changes nothing about the run.
pub fn add_plugin(step: &mut ProcessSpec, dir: &Path) -> io::Result<()> {
    fs::write(dir.join(format!("{PLUGIN}.py")), PLUGIN_SOURCE)?;
    step.heartbeat = Some(Heartbeat::Never(vec![MARKER.into()]));
    let mut append = |name: &str, separator, item: String| {
        let list = step.env.remove(name).filter(|list| !list.is_empty());
        step.env.insert(name.into(), list.into_iter().chain([item]).join(separator));
    };
    append("PYTHONPATH", ":", dir.display().to_string());
    append(PLUGINS_VARIABLE, ",", PLUGIN.into());
    // `env PYTHONPATH=src pytest` would hide the plugin.
    let of_env = step.argv.iter_mut().skip_while(|word| program_name(word) != "env").skip(1);
    for word in of_env.take_while(|word| word.contains('=')) {
        if word.starts_with("PYTHONPATH=") {
            *word += &format!(":{}", dir.display());
        }
    }
    Ok(())
}

pub fn follow(output: &str) -> Transcript {
    let mut transcript = Transcript::default();
    let mut listed = Vec::new();
    let mut running: Option<TestReport> = None;
    for (printed, event) in output.lines().map(split_line) {
        if let Some(test) = &mut running {
            test.add_line(printed);
        }
        match event.and_then(|event| serde_json::from_str(event).ok()) {
            Some(Event::Collecting(name) | Event::Started(name)) => {
                running = Some(TestReport::named(&name));
            }
            Some(Event::Listed(name)) => listed.push(name),
            Some(Event::Collected(())) => running = None,
            Some(Event::ListEnded(())) => {
                transcript.listed.get_or_insert_default().extend(mem::take(&mut listed));
            }
            Some(Event::Finished { name, end, message, output, seconds }) => {
                let output = running.take().unwrap_or_default().output + &output;
                transcript.finished.push(TestReport { name, end, message, output, seconds });
            }
            None => {}
        }
    }
    transcript.running.extend(running);
    if transcript == Transcript::default() && output.contains(USAGE_ERROR) {
        transcript.listed = Some(Vec::new());
    }
    transcript
}

/// The output as pytest would have printed it without the plugin.
pub fn without_events(output: &str) -> String {
    output.split_inclusive('\n').map(|line| split_line(line).0).collect()
}

fn split_line(line: &str) -> (&str, Option<&str>) {
    line.split_once(MARKER).map_or((line, None), |(printed, event)| (printed, Some(event)))
}

/// The name that pytest's own XML gives to a test: `a.b.C.test[x]` for `a/b.py::C::test[x]`.
pub fn junit_name(node_id: &str) -> String {
    let (path, parameters) = node_id.split_at(node_id.find('[').unwrap_or(node_id.len()));
    let (file, rest) = path.split_at(path.find("::").unwrap_or(path.len()));
    let module = file.strip_suffix(".py").unwrap_or(file).replace('/', ".");
    format!("{module}{}{parameters}", rest.replace("::", "."))
}
