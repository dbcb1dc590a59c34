//! The commands of `run.sh`, as text for the shell.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::messages::vgpu::NOTICES_VARIABLE;
use serde::Serialize;

use super::folder::Folder;
use super::places::Places;
use super::trace::{self, Command};
use crate::pipeline::REQUEST;
use crate::results::Stage;
use crate::util::text::escape;

const LINE_WIDTH: usize = 92;
/// Deep enough for the inside of a function. Indenting afterwards would change a word of two lines.
const NEXT_LINE: &str = " \\\n        ";
/// They served the harness, and change nothing.
const LEFT_OUT: [&str; 3] = [NOTICES_VARIABLE, "TMPDIR", "HOSTNAME"];

#[derive(Serialize)]
pub struct Line {
    pub stage: Stage,
    pub text: String,
}

/// Writes the probe's request into the folder too, if there is one. With `has_deadline`, the
/// command is ended when the harness would have ended it.
pub fn line(command: &Command, folder: &Folder, has_deadline: bool) -> Result<Line> {
    let (places, step) = (&folder.places, &command.step);
    let mut words = step.argv.iter().map(|word| places.shell_word(word)).collect_vec();
    if let Some(request) = &command.request {
        let name = if command.uses_gpu() { "launch.json" } else { "comgr.json" };
        let mut request = request.clone();
        trace::for_each_text(&mut request, &mut |text| *text = places.relative(text));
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
    if command.inherited.is_some() {
        start.extend(["in_folder".into(), places.shell_word(&step.dir.to_string_lossy())]);
    }
    if let Some(image) = &command.container.image {
        start.extend(["in_image".into(), escape::shell(&image.reference)]);
    }
    start.push(if command.inherited.is_some() { "env" } else { "env -i" }.into());
    start.extend(assignments(command, places));
    Ok(Line { stage: command.stage, text: wrap(&start) + NEXT_LINE + &wrap(&words) })
}

/// What the harness set, and nothing that was inherited: that may be a secret.
fn assignments(command: &Command, places: &Places) -> Vec<String> {
    let nothing = BTreeMap::new();
    let inherited = command.inherited.as_ref().unwrap_or(&nothing);
    let assignment = |(name, value): (&String, &String)| {
        let before = inherited.get(name);
        if before == Some(value) || LEFT_OUT.contains(&name.as_str()) {
            return None;
        }
        // An image's own variables are no secret, and this shell does not have them.
        let on_host = before.filter(|_| command.container.image.is_none());
        Some(match on_host.and_then(|before| value.strip_suffix(before)?.strip_suffix(':')) {
            Some(ours) => format!("{name}={}\"${{{name}:+:${name}}}\"", places.shell_word(ours)),
            None => format!("{}={}", escape::shell(name), places.shell_word(value)),
        })
    };
    command.step.env.iter().filter_map(assignment).collect()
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
