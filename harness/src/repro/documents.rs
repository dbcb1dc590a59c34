//! Writes `run.sh`, the Containerfile and the README from their templates.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};
use tera::{Kwargs, State, Tera};

use super::folder::Folder;
use super::script::{self, Line};
use super::toolchain::Toolchain;
use super::trace::Trace;
use crate::pipeline::{OBJECT, RunContext};
use crate::results::{Cell, Device, Outcome, Stage};
use crate::util::text::escape;

const SCRIPT: &str = "run.sh";
const TEMPLATES: [(&str, &str); 3] = [
    (SCRIPT, include_str!("templates/run.sh")),
    ("Containerfile", include_str!("templates/Containerfile")),
    ("README.md", include_str!("templates/README.md")),
];

pub struct Documents<'a> {
    pub context: &'a RunContext,
    pub folder: &'a Folder,
    pub toolchain: &'a Toolchain,
    pub trace: &'a Trace,
    pub recorded: &'a Cell,
    /// The kernel's own folder, if the script has to work there.
    pub project: Option<&'a Path>,
    /// What stands in for it below `source`, on a machine that lacks it.
    pub project_copy: &'a Path,
}

impl Documents<'_> {
    pub fn write(&self) -> Result<()> {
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
        let releases =
            releases.map(|(axis, it)| format!("{axis}: {} ({})", it.version, it.packager));
        json!({
            "id": cell.id,
            "result": cell.brief().to_string(),
            "message": cell.message,
            "cause": cell.cause,
            "releases": releases.collect_vec(),
            "recorded": (!cell.ends_like(self.recorded)).then(|| self.recorded.brief().to_string()),
            "is_virtual": cell.device == Device::Virtual,
            "is_hardware": cell.device == Device::Hardware,
        })
    }

    fn commands(&self) -> Result<Value> {
        let Trace { cell, commands } = self.trace;
        let line = |(index, command)| {
            let hung = cell.outcome == Outcome::Timeout && index + 1 == commands.len();
            script::line(command, self.folder, hung)
        };
        let lines: Vec<Line> = commands.iter().enumerate().map(line).try_collect()?;
        let of = |stages: &dyn Fn(Stage) -> bool| {
            lines.iter().filter(|line| stages(line.stage)).collect_vec()
        };
        let build = of(&|stage| (Stage::Compile..=Stage::Link).contains(&stage));
        let on_gpu = of(&|stage| stage >= Stage::Init);
        let has_object = self.folder.dir.join(OBJECT).exists();
        let every_command_worked = cell.details.stages.iter().all(|record| record.status == "ok");
        let is_refused = cell.outcome.is_failure() && every_command_worked && on_gpu.is_empty();
        let in_images = commands.iter().any(|command| command.container.image.is_some());
        let engine = &self.context.engine;
        Ok(json!({
            "setup": of(&|stage| stage == Stage::Setup),
            "can_skip_build": has_object && !build.is_empty() && !on_gpu.is_empty(),
            "build": build,
            "on_gpu": on_gpu,
            "refusal": cell.message.as_ref().filter(|_| is_refused),
            "object": OBJECT,
            "has_object": has_object,
            "has_tools": self.folder.dir.join("tools").exists(),
            "has_users_commands": commands.iter().any(|command| command.inherited.is_some()),
            "prefixes": self.toolchain.prefixes,
            "project": self.project,
            "project_copy": self.project_copy,
            "engine": in_images.then(|| engine.kind().to_string()),
            "is_rootless": engine.is_rootless(),
        }))
    }

    fn image(&self) -> Result<Value> {
        let (base, has_all) = self.toolchain.base(self.context, self.trace, self.folder)?;
        let (own, conda): (Vec<_>, Vec<_>) =
            self.toolchain.prefixes.iter().partition(|prefix| prefix.packages.is_empty());
        let channel = self.context.plan.releases.settings.conda_channel.as_deref();
        let mounts = own.iter().map(|prefix| Path::new(&prefix.path)).chain(self.project);
        Ok(json!({
            "base": base,
            "can_build_in_image": has_all,
            "conda": conda,
            "channel": channel.unwrap_or("conda-forge"),
            "mounts": mounts.collect_vec(),
        }))
    }
}
