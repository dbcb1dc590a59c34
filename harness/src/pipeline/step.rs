//! One run of one of our build tools, through the cache.
//!
//! The tool works in a folder of its own, where its input and output have plain names. So the
//! recorded commands can be read, and run one after the other in a single folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rocmatrix::amdgpu::messages::agent::Step;

use super::cache::{Artifact, Ran, Record, Reuse};
use super::context::REQUEST;
use super::halt::{Flow, Halt};
use super::work::Work;
use super::{environment, mounts};
use crate::matrix::Source;
use crate::release::Installed;
use crate::results::Stage;
use crate::util::paths::without_dots;

/// The name of the file in which clang lists what it read.
pub const DEPENDENCY_FILE: &str = "kernel.d";

pub struct ToolStep<'a> {
    pub stage: Stage,
    pub release: &'a Installed,
    pub command: Vec<String>,
    /// The step's input, and its name in the command.
    pub input: Option<(&'a str, &'a Artifact)>,
    pub output: &'a str,
    /// What the probe is asked to do, where the probe is the tool.
    pub request: Option<String>,
    /// What else the result depends on, such as the identity of the device libraries.
    pub depends_on: Vec<String>,
    /// Host paths that the command names.
    pub mounts: Vec<PathBuf>,
    pub reads: Reads,
}

/// How the files that a step reads are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    /// The key covers them all.
    InKey,
    /// The tool lists them in [`DEPENDENCY_FILE`].
    Listed,
    Unknown,
}

impl<'a> ToolStep<'a> {
    pub fn new(
        stage: Stage,
        release: &'a Installed,
        command: Vec<String>,
        output: &'a str,
    ) -> Self {
        let (depends_on, mounts) = (Vec::new(), Vec::new());
        Self {
            stage,
            release,
            command,
            input: None,
            output,
            request: None,
            depends_on,
            mounts,
            reads: Reads::InKey,
        }
    }

    pub fn reading(self, name: &'a str, input: &'a Artifact) -> Self {
        Self { input: Some((name, input)), ..self }
    }

    /// Makes this the step that reads a kernel's source, and what the source includes.
    pub fn of_source(mut self, work: &Work, source: &Source, reads: Reads) -> Result<Self> {
        let context = work.context;
        for path in work.kernel.inputs.iter().flatten().chain([&source.file]) {
            self.depends_on.push(context.cache.tree_digest(path)?);
        }
        if self.release.container.image.is_some() && !work.kernel.is_shipped {
            let named = source.header_paths().chain([&source.file]).cloned();
            self.mounts.extend(mounts::of_kernel(work.kernel, named));
        }
        // The shipped kernels' folder is named by its content.
        let is_shipped = work.kernel.is_shipped;
        let is_declared = reads == Reads::Unknown && work.kernel.inputs.is_some();
        self.reads = if is_shipped || is_declared { Reads::InKey } else { reads };
        Ok(self)
    }

    pub fn run(self, work: &mut Work) -> Flow<Artifact> {
        let (record, cached) = self.record(work)?;
        conclude(work, self.stage, record, cached)
    }

    pub fn record(&self, work: &mut Work) -> Result<(Record, bool)> {
        work.enter(&self.release.container);
        let context = work.context;
        let input = self.input.map(|(_, input)| &input.sha256);
        let image = self.release.container.image.as_ref().map(|image| &image.id);
        let key =
            (&self.release.identity, image, &self.command, input, &self.request, &self.depends_on);
        let mut scratch = None;
        context.cache.step(context.cache.key(&key), reuse(work), || {
            let dir = scratch.insert(context.scratch()?).path();
            let mut container = self.release.container.clone();
            container.mounts.extend(self.mounts.iter().cloned());
            if let Some((name, input)) = self.input {
                symlink(&input.path, dir.join(name))?;
            }
            if let Some(request) = &self.request {
                fs::write(dir.join(REQUEST), request)?;
            }
            let step = Step {
                argv: self.command.clone(),
                env: environment::clean(&self.release.library_dirs, dir),
                dir: dir.to_owned(),
                timeout: context.options.stage_timeout(),
                heartbeat: None,
            };
            let finished = context.run(&container, &step)?;
            let reads = match self.reads {
                Reads::InKey => Some(Vec::new()),
                Reads::Listed => self.listed_reads(dir),
                Reads::Unknown => None,
            };
            Ok(Ran { command: step.argv, finished, output: dir.join(self.output), reads })
        })
    }

    /// Clang writes no list when a header is missing. Files that belong to an image or to the
    /// release are covered by its identity.
    fn listed_reads(&self, dir: &Path) -> Option<Vec<PathBuf>> {
        let listed = dependencies(&fs::read_to_string(dir.join(DEPENDENCY_FILE)).ok()?);
        let is_the_users = |path: &PathBuf| match self.release.container.image {
            Some(_) => self.mounts.iter().any(|mount| without_dots(path).starts_with(mount)),
            None => true,
        };
        let reads: Vec<_> = listed.into_iter().filter(is_the_users).collect();
        reads.iter().all(|path| path.is_file()).then_some(reads)
    }
}

pub fn reuse(work: &Work) -> Reuse {
    if work.is_retry { Reuse::OnlySuccess } else { Reuse::AnyResult }
}

/// Records a build step in the cell, and gives its output.
pub fn conclude(work: &mut Work, stage: Stage, record: Record, cached: bool) -> Flow<Artifact> {
    work.judge(stage, &record.command, &record.finished, cached)?;
    record.output.ok_or_else(|| Halt::fail(stage, "the command exited with 0 but wrote no output"))
}

/// The prerequisites of a Makefile rule as clang writes it.
fn dependencies(rule: &str) -> Vec<PathBuf> {
    const ESCAPED_SPACE: &str = "\0";
    let rule = rule.replace("\\\n", " ").replace("\\ ", ESCAPED_SPACE);
    let unescape =
        |word: &str| word.replace(ESCAPED_SPACE, " ").replace("\\#", "#").replace("$$", "$");
    rule.split_ascii_whitespace().skip(1).map(|word| unescape(word).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_may_have_awkward_names() {
        let rule = "kernel: /a\\ b/k.cl \\\n  /é/\\#1.h /$$x.h\n";
        assert_eq!(dependencies(rule), ["/a b/k.cl", "/é/#1.h", "/$x.h"].map(PathBuf::from));
    }
}
