//! Writes `run.sh`, the Containerfile and the README from their templates.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};
use tera::{Kwargs, State, Tera};

use super::folder::ReproFolder;
use super::releases::UsedReleases;
use super::script::{self, ScriptLine};
use super::trace::CellTrace;
use crate::pipeline::{RunContext, object_name};
use crate::results::{Cell, Device, Outcome, Stage};
use crate::util::text::escape;

const SCRIPT: &str = "run.sh";
const TEMPLATES: [(&str, &str); 3] = [
    (SCRIPT, include_str!("templates/run.sh")),
    ("Containerfile", include_str!("templates/Containerfile")),
    ("README.md", include_str!("templates/README.md")),
];

pub struct TemplateInputs<'a> {
    pub context: &'a RunContext,
    pub folder: &'a ReproFolder,
    pub releases: &'a UsedReleases,
    pub trace: &'a CellTrace,
    pub recorded: &'a Cell,
    /// The kernel's original folder, if the script has to run there.
    pub project: Option<&'a Path>,
    /// Where that folder's copy is under `source`. The script uses it if the original is missing.
    pub project_copy: &'a Path,
}

impl TemplateInputs<'_> {
    pub fn write_files(&self) -> Result<()> {
        let mut tera = Tera::default();
        tera.register_filter("quote", |text: &str, _: Kwargs, _: &State| escape::shell(text));
        tera.register_filter("text", |text: &str, _: Kwargs, _: &State| escape::markdown(text));
        tera.add_raw_templates(TEMPLATES)?;
        let parts = [self.verdict(), self.commands()?, self.image()?];
        let values: serde_json::Map<_, _> =
            parts.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect();
        let context = tera::Context::from_serialize(&values)?;
        for (name, _) in TEMPLATES {
            self.folder.write(name, format!("{}\n", tera.render(name, &context)?.trim_end()))?;
        }
        Ok(fs::set_permissions(self.folder.dir.join(SCRIPT), Permissions::from_mode(0o755))?)
    }

    fn verdict(&self) -> Value {
        let cell = &self.trace.cell;
        let releases = cell.details.versions.iter();
        let releases = releases
            .map(|(axis, release)| format!("{axis}: {} ({})", release.version, release.packager));
        json!({
            "id": cell.id,
            "result": cell.summary().to_string(),
            "message": cell.message,
            "cause": cell.cause,
            "releases": releases.collect_vec(),
            "recorded": (!cell.ends_like(self.recorded)).then(|| self.recorded.summary().to_string()),
            "is_virtual": cell.was_given_virtual_gpu(),
            "is_hardware": cell.device == Device::Hardware,
        })
    }

    fn commands(&self) -> Result<Value> {
        let CellTrace { cell, commands } = self.trace;
        let line = |(index, command)| {
            let hung = cell.outcome == Outcome::Timeout && index + 1 == commands.len();
            script::line(command, self.folder, hung)
        };
        let lines: Vec<ScriptLine> = commands.iter().enumerate().map(line).try_collect()?;
        let lines_of = |stages: &dyn Fn(Stage) -> bool| {
            lines.iter().filter(|line| stages(line.stage)).collect_vec()
        };
        let build = lines_of(&|stage| (Stage::Compile..=Stage::Link).contains(&stage));
        let on_gpu = lines_of(&|stage| stage >= Stage::Init);
        let object = object_name(self.context.plan.kernel_of(&cell.axes));
        let has_object = self.folder.dir.join(object).exists();
        let every_command_worked = cell.details.stages.iter().all(|record| record.status == "ok");
        // The harness itself rejected what was built. No command fails, so the script has to say so.
        let is_refused = cell.outcome.is_failure() && every_command_worked && on_gpu.is_empty();
        let refusal = if is_refused { cell.message.as_ref() } else { None };
        let in_images = commands.iter().any(|command| command.container.image.is_some());
        let engine = &self.context.engine;
        Ok(json!({
            "setup": lines_of(&|stage| stage == Stage::Setup),
            "can_skip_build": has_object && !build.is_empty() && !on_gpu.is_empty(),
            "build": build,
            "on_gpu": on_gpu,
            "refusal": refusal,
            "object": object,
            "has_object": has_object,
            "has_tools": self.folder.dir.join("tools").exists(),
            "has_users_commands": commands.iter().any(|command| command.is_user_command()),
            "prefixes": self.releases.on_host,
            "project": self.project,
            "project_copy": self.project_copy,
            "engine": in_images.then(|| engine.kind().to_string()),
            "is_rootless": engine.is_rootless(),
        }))
    }

    fn image(&self) -> Result<Value> {
        let base = self.releases.base_image(self.context, self.trace, self.folder)?;
        let (own, conda): (Vec<_>, Vec<_>) =
            self.releases.on_host.iter().partition(|release| release.packages.is_empty());
        let channel = self.context.plan.releases.settings.conda_channel.as_deref();
        let mounts = own.iter().map(|release| release.root.as_path()).chain(self.project);
        Ok(json!({
            "base": base.instructions,
            "can_build_in_image": base.has_every_release,
            "conda": conda,
            "channel": channel.unwrap_or("conda-forge"),
            "mounts": mounts.collect_vec(),
        }))
    }
}
