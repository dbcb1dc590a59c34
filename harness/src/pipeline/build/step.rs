//! One run of one of our build tools, through the cache.
//!
//! The tool works in a folder of its own, where its input and output have plain names. So the
//! recorded commands can be read, and run one after the other in a single folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessSpec};

use super::cache::{Artifact, CachedStep, FreshStep};
use super::{BuildError, BuildResult};
use crate::matrix::KernelSource;
use crate::pipeline::cell_run::CellRun;
use crate::pipeline::command::mounts;
use crate::pipeline::context::REQUEST;
use crate::pipeline::environment;
use crate::pipeline::hip_toolchain::Lack;
use crate::release::Installed;
use crate::results::Stage;
use crate::util::paths::without_dots;
use crate::verdict::Failure;

/// The name of the file in which clang lists what it read.
pub const DEPENDENCY_FILE: &str = "kernel.d";

pub struct ToolStep<'a> {
    pub stage: Stage,
    pub release: &'a Installed,
    pub command: Vec<String>,
    /// The step's input, and its name in the command.
    pub input: Option<(&'a str, &'a Artifact)>,
    pub output: &'static str,
    /// What the probe is asked to do, where the probe is the tool.
    pub request: Option<String>,
    /// What else the result depends on, such as the identity of the device libraries.
    pub depends_on: Vec<String>,
    /// Host paths that the command names.
    pub mounts: Vec<PathBuf>,
    pub reads: ReadFiles,
}

/// How the files that a step reads are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadFiles {
    /// The key covers them all.
    InKey,
    /// The tool lists them in [`DEPENDENCY_FILE`].
    Listed,
    /// The tool writes one of them on each line of [`DEPENDENCY_FILE`], even if it then fails.
    Headers,
    Unknown,
}

impl<'a> ToolStep<'a> {
    pub fn new(
        stage: Stage,
        release: &'a Installed,
        command: Vec<String>,
        output: &'static str,
    ) -> Self {
        Self {
            stage,
            release,
            command,
            input: None,
            output,
            request: None,
            depends_on: Vec::new(),
            mounts: Vec::new(),
            reads: ReadFiles::InKey,
        }
    }

    pub fn reading(self, name: &'a str, input: &'a Artifact) -> Self {
        Self { input: Some((name, input)), ..self }
    }

    /// Makes this the step that reads a kernel's source, and what the source includes.
    pub fn of_source(
        mut self,
        run: &CellRun,
        source: &KernelSource,
        reads: ReadFiles,
    ) -> Result<Self> {
        let context = run.context;
        for path in run.kernel.inputs.iter().flatten().chain([&source.file]) {
            self.depends_on.push(context.cache.tree_digest(path)?);
        }
        if self.release.container.image.is_some() && !run.kernel.is_shipped {
            let named = source.header_paths().chain([&source.file]).cloned();
            self.mounts.extend(mounts::of_kernel(run.kernel, named));
        }
        // The shipped kernels' folder is named by its content, so the key covers all of it.
        let key_covers_reads =
            run.kernel.is_shipped || (reads == ReadFiles::Unknown && run.kernel.inputs.is_some());
        self.reads = if key_covers_reads { ReadFiles::InKey } else { reads };
        Ok(self)
    }

    pub fn run(self, run: &mut CellRun) -> BuildResult<Artifact> {
        let result = self.try_run(run)?;
        output_of(run, self.stage, result)
    }

    /// Runs the step without making it one of the cell's stages, so that it can be done over.
    pub fn try_run(&self, run: &mut CellRun) -> Result<CachedStep> {
        run.use_container(&self.release.container);
        let context = run.context;
        let input = self.input.map(|(_, input)| &input.sha256);
        let image = self.release.container.image.as_ref().map(|image| &image.id);
        let key =
            (&self.release.identity, image, &self.command, input, &self.request, &self.depends_on);
        let key = context.cache.key(&key);
        let result = context.cache.get_or_run(&key, run.attempt, || {
            let scratch = context.scratch()?;
            let dir = scratch.path();
            let mut container = self.release.container.clone();
            container.mounts.extend(self.mounts.iter().cloned());
            if let Some((name, input)) = self.input {
                symlink(&input.path, dir.join(name))?;
            }
            if let Some(request) = &self.request {
                fs::write(dir.join(REQUEST), request)?;
            }
            let mut step = ProcessSpec {
                argv: self.command.clone(),
                env: environment::clean(&self.release.library_dirs, dir),
                dir: dir.to_owned(),
                timeout: context.options.stage_timeout(),
                heartbeat: None,
                watched_device: None,
            };
            if let (Some(glibc), Some(_)) = (&self.release.own_glibc, &self.request) {
                glibc.apply_to_probe(&mut step);
            }
            let finished = context.run(&container, &step)?;
            let reads = match self.reads {
                ReadFiles::InKey => Some(Vec::new()),
                ReadFiles::Listed => self.listed_reads(dir, dependencies),
                ReadFiles::Headers if finished.end == ProcessEnd::Exited(0) => {
                    self.listed_reads(dir, headers)
                }
                ReadFiles::Headers | ReadFiles::Unknown => None,
            };
            Ok(FreshStep { command: step.argv, finished, scratch, output: self.output, reads })
        })?;
        run.reliance.add_step(&key, result.made);
        Ok(result)
    }

    /// `None` if clang wrote no list, as happens when a header is missing. An image's own files are
    /// left out, because the key has the image's id.
    fn listed_reads(&self, dir: &Path, parse: fn(&str) -> Vec<PathBuf>) -> Option<Vec<PathBuf>> {
        let listed = parse(&fs::read_to_string(dir.join(DEPENDENCY_FILE)).ok()?);
        let is_the_users = |path: &PathBuf| match self.release.container.image {
            Some(_) => self.mounts.iter().any(|mount| without_dots(path).starts_with(mount)),
            None => true,
        };
        let reads: Vec<_> = listed.into_iter().filter(is_the_users).collect();
        reads.iter().all(|path| path.is_file()).then_some(reads)
    }
}

/// Adds the step to the cell's stages, and returns the file that it made.
pub fn output_of(run: &mut CellRun, stage: Stage, result: CachedStep) -> BuildResult<Artifact> {
    let CachedStep { command, finished, output, reads, cached, .. } = result;
    run.used.headers.extend(reads.into_keys());
    if let Some(failure) = run.add_process(stage, &command, &finished, cached) {
        return Err(BuildError::failed(failure));
    }
    let no_output = || Failure::bad_output(stage, "the command exited with 0 but wrote no output");
    output.ok_or_else(|| BuildError::failed(no_output()))
}

/// The same, except that a step which failed for want of something is the harness's error.
pub fn output_unless_lacking(
    run: &mut CellRun,
    stage: Stage,
    result: CachedStep,
    lack: Option<Lack>,
) -> BuildResult<Artifact> {
    output_of(run, stage, result).map_err(|failure| lack.map_or(failure, |it| it.error(run).into()))
}

/// The prerequisites of a Makefile rule as clang writes it.
fn dependencies(rule: &str) -> Vec<PathBuf> {
    const ESCAPED_SPACE: &str = "\0";
    let rule = rule.replace("\\\n", " ").replace("\\ ", ESCAPED_SPACE);
    let unescape =
        |word: &str| word.replace(ESCAPED_SPACE, " ").replace("\\#", "#").replace("$$", "$");
    rule.split_ascii_whitespace().skip(1).map(|word| unescape(word).into()).collect()
}

fn headers(lines: &str) -> Vec<PathBuf> {
    lines.lines().unique().map(PathBuf::from).collect()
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
