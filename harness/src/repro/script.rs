//! The commands of `run.sh`, as text for the shell.

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::messages::vgpu::NOTICES_VARIABLE;
use rocmatrix::vgpu::isa::threads::CPUS_VARIABLE;
use serde::Serialize;

use super::folder::ReproFolder;
use super::path_map::PathMap;
use super::trace::{self, TracedCommand};
use crate::pipeline::REQUEST;
use crate::results::Stage;
use crate::util::text::escape;

const LINE_WIDTH: usize = 92;
/// Continues a command, indented for a function's body. The template cannot indent the command
/// itself, because that would change an argument that contains a line break.
const NEXT_LINE: &str = " \\\n        ";
/// Only the harness needs these variables. They do not affect the result.
const LEFT_OUT: [&str; 4] = [NOTICES_VARIABLE, CPUS_VARIABLE, "TMPDIR", "HOSTNAME"];

#[derive(Serialize)]
pub struct ScriptLine {
    pub stage: Stage,
    pub text: String,
}

/// Writes the probe's request into the folder too, if there is one. With `has_deadline`, the
/// command is ended when the harness would have ended it.
pub fn line(
    command: &TracedCommand,
    folder: &ReproFolder,
    has_deadline: bool,
) -> Result<ScriptLine> {
    let paths = &folder.paths;
    let step = &command.step;
    let mut words = step.argv.iter().map(|word| paths.shell_word(word)).collect_vec();
    if let Some(request) = &command.request {
        let name = if command.uses_gpu() { "launch.json" } else { "comgr.json" };
        let mut request = request.clone();
        trace::for_each_string(&mut request, &mut |text| *text = paths.relative(text));
        folder.write(name, serde_json::to_string_pretty(&request)? + "\n")?;
        if let [.., subcommand, file] = words.as_mut_slice()
            && file == REQUEST
        {
            *file = format!("\"$HERE/{name}\"");
            *subcommand = if command.uses_gpu() { "replay" } else { "comgr" }.into();
        }
    }
    if has_deadline {
        words.splice(..0, ["timeout".into(), step.timeout.as_secs_f64().ceil().to_string()]);
    }

    let mut start = Vec::new();
    if command.is_user_command() {
        start.extend(["in_folder".into(), paths.shell_word(&step.dir.to_string_lossy())]);
    }
    if let Some(image) = &command.container.image {
        let file = image.file.as_ref().map(|file| file.to_string_lossy());
        start.extend([
            "in_image".into(),
            escape::shell(file.as_deref().unwrap_or(&image.reference)),
        ]);
    }
    start.push(if command.is_user_command() { "env" } else { "env -i" }.into());
    start.extend(assignments(command, paths));
    Ok(ScriptLine { stage: command.stage, text: wrap(&start) + NEXT_LINE + &wrap(&words) })
}

/// The variables that the harness set. Inherited ones are left out, because they may hold secrets.
fn assignments(command: &TracedCommand, paths: &PathMap) -> Vec<String> {
    let mut words = Vec::new();
    for (name, value) in &command.step.env {
        let inherited = command.inherited.as_ref().and_then(|variables| variables.get(name));
        if inherited == Some(value) || LEFT_OUT.contains(&name.as_str()) {
            continue;
        }
        // If the harness prepended to one of the host's lists, the script prepends too. A list from an
        // image is written in full, because it is not secret and the script's shell does not have it.
        if command.container.image.is_none()
            && let Some(added) =
                inherited.and_then(|list| value.strip_suffix(list)?.strip_suffix(':'))
        {
            words.push(format!("{name}={}\"${{{name}:+:${name}}}\"", paths.shell_word(added)));
        } else {
            words.push(format!("{}={}", escape::shell(name), paths.shell_word(value)));
        }
    }
    words
}

fn wrap(words: &[String]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < LINE_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.clone()),
        }
    }
    lines.join(NEXT_LINE)
}
