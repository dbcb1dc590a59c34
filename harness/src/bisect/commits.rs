//! A bisection through a repository's history. Git chooses the commits; each is built and tried.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use rocmatrix::amdgpu::messages::agent::{End, Step};

use super::cell::{OpenCell, only_cell};
use super::finding::{Finding, Span};
use super::git::{self, Mark, Progress, Remainder, Repository};
use super::inquiry::{self, Inquiry, Question, Subject};
use super::redirect::Redirect;
use super::search::Verdict;
use super::trial::Trial;
use crate::axis::{Axes, Axis, ReleaseKind};
use crate::diagnose;
use crate::engine::{ContainerSpec, Engine, EngineChoice};
use crate::matrix::{MatrixFlags, Plan};
use crate::release::Source;
use crate::schedule::Session;
use crate::util::exit::bad_input;
use crate::util::files;

/// The build's name on the axis where it stands in.
const STAND_IN: &str = "bisected";
/// Where a release is looked for in the work tree, if the user does not say.
const USUAL_PREFIXES: [&str; 2] = ["install", "build"];
/// Not `--timeout`, which may be seconds when a hang is hunted.
const BUILD_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

pub struct Project {
    pub repo: PathBuf,
    /// For `sh -c`, at the top of the work tree.
    pub build: String,
    /// The axis on which the build's output is the release.
    pub axis: Option<Axis>,
    /// Where in the work tree that release is.
    pub prefix: Option<PathBuf>,
}

struct Commits<'a> {
    question: &'a Question,
    project: &'a Project,
    plan: Plan,
    axes: Axes,
    checkout: Repository,
    work_tree: Repository,
    logs: PathBuf,
}

pub fn over_commits(
    question: &Question,
    selection: &MatrixFlags,
    project: &Project,
) -> Result<Finding> {
    let checkout = Repository::find(&project.repo)?;
    let (good, bad) = (checkout.commit(&question.good)?, checkout.commit(&question.bad)?);
    if good == bad {
        return Err(bad_input(format!("--good and --bad are both {good}")));
    }
    let is_fix = checkout.merge_base(&good, &bad)? == bad;
    let (mut plan, axes) = load_cell(question, selection, project.axis)?;

    let output = format!("{:?} {:?}", checkout.root, project.prefix);
    let notebook = inquiry::open_notebook(
        question,
        &mut plan,
        &axes,
        &[&good, &bad, &project.build, &output],
    )?;
    let logs = notebook.dir().to_owned();
    let work_tree = checkout.work_tree_at(logs.join("tree"))?;
    let commits = Commits { question, project, plan, axes, checkout, work_tree, logs };
    if commits.plan_for_work_tree(|_| true)?.is_none() {
        return Err(bad_input(format!(
            "the cell uses nothing from {}, so no commit can change it; pass --axis to make the \
             build a release, or name the build's compiler in the kernel's `compile`",
            commits.checkout.root.display()
        )));
    }

    let mut inquiry = Inquiry::begin(&commits, notebook, [&good, &bad], question.any_failure)?;
    let span = match inquiry.finding.problem {
        Some(_) => None,
        None => commits.search(&mut inquiry, [&good, &bad], is_fix)?,
    };
    // With LLVM built in it, the work tree takes many gigabytes.
    xshell::Shell::new()?.remove_path(&commits.work_tree.root)?;
    inquiry.conclude(span.into_iter().collect())
}

fn load_cell(
    question: &Question,
    selection: &MatrixFlags,
    axis: Option<Axis>,
) -> Result<(Plan, Axes)> {
    let Some(axis) = axis else { return only_cell(selection, &question.store, None) };
    if axis.release_kind().is_none() {
        return Err(bad_input(format!(
            "a build can stand in on rocm, llvm, lld or device_libs, not on {axis}"
        )));
    }
    // Any two values show which other axis follows this one. Neither is installed.
    let (plan, cell, _) = OpenCell::load(selection, &question.store, axis, ["1", "2"])?;
    Ok((plan, cell.at(STAND_IN)))
}

impl Subject for Commits<'_> {
    fn noun(&self) -> String {
        "commit".into()
    }

    fn title(&self, commit: &str) -> Option<String> {
        self.checkout.subject(commit).ok()
    }

    fn try_value(&self, commit: &str) -> Result<Trial> {
        let out = self.logs.join(commit);
        self.work_tree.check_out(commit)?;
        if let Some(failure) = self.build(&out.join("build.txt"))? {
            return Ok(Trial::skipped(&self.axes, failure));
        }
        let Some(plan) = self.plan_for_work_tree(Path::exists)? else {
            return Ok(Trial::skipped(
                &self.axes,
                "the commit has none of the cell's files".into(),
            ));
        };
        let mut options = self.question.options.clone();
        // Every commit is built at the same path, and `inputs` need not list all that it changes.
        options.pipeline.no_cache = true;
        let session = Session::open(plan, self.question.store.clone(), &options, &out)?;
        Trial::run(&session, &self.axes)
    }
}

impl Commits<'_> {
    /// `None` if the history has no boundary, and then the finding says why.
    fn search(
        &self,
        inquiry: &mut Inquiry,
        [good, bad]: [&str; 2],
        is_fix: bool,
    ) -> Result<Option<Span>> {
        let (old, new) = if is_fix { (bad, good) } else { (good, bad) };
        let mut progress = self.work_tree.start(old, new)?;
        while let Progress::Try(commit) = &progress {
            let mark = match (inquiry.test(commit)?, is_fix) {
                (Verdict::Good, false) | (Verdict::Bad, true) => Mark::Old,
                (Verdict::Bad, false) | (Verdict::Good, true) => Mark::New,
                (Verdict::Unknown, _) => Mark::Skip,
            };
            progress = self.work_tree.mark(commit, mark)?;
        }
        if let Progress::MergeBaseIsNew = progress {
            let base = self.checkout.merge_base(good, bad)?;
            inquiry.finding.problem = Some(format!(
                "the ends are on different branches, and their merge base fails too; to find what \
                 fixed the good one, pass --bad {base}"
            ));
            return Ok(None);
        }
        let Remainder { new, old: parents, skipped } = self.work_tree.remainder()?;
        // Git takes a parent for old if one of its descendants is. One that was seen is better.
        let parent = parents.iter().find(|parent| inquiry.has_tried(parent)).or(parents.first());
        let old = parent.map_or(old, String::as_str).to_owned();
        let (good, bad) = if is_fix { (new, old) } else { (old, new) };
        Ok(Some(Span { good, bad, untested: skipped, is_fix }))
    }

    /// Says why the commit does not build, if it does not. The agent runs the command, so that
    /// nothing it starts outlives us.
    fn build(&self, log: &Path) -> Result<Option<String>> {
        let engine =
            Engine::open(EngineChoice::Host, &self.question.store, self.plan.engine.clone())?;
        let mut env = engine.environment(&ContainerSpec::default())?;
        env.retain(|name, _| !git::LOCATION_VARIABLES.contains(&name.as_str()));
        let step = Step {
            argv: ["sh", "-c", &self.project.build].map(String::from).into(),
            env,
            dir: self.work_tree.root.clone(),
            timeout: BUILD_TIMEOUT,
            heartbeat: None,
        };
        let finished = engine.run(&ContainerSpec::default(), &step)?;
        files::replace(log, &finished.output)?;
        let how = match finished.end {
            End::Exited(0) => return Ok(None),
            End::Exited(code) => format!("exit {code}"),
            End::Signalled(signal) => format!("signal {signal}"),
            End::TimedOut => "it took more than a day".into(),
            End::NotStarted(reason) => bail!("cannot start `sh`: {reason}"),
        };
        let reason = diagnose::first_error_line(&finished.output).unwrap_or(how);
        Ok(Some(format!("the commit does not build: {reason}")))
    }

    /// `None` if the cell would take nothing from the work tree.
    fn plan_for_work_tree(&self, has: fn(&Path) -> bool) -> Result<Option<Plan>> {
        let mut plan = self.plan.clone();
        let (checkout, work_tree) = (&self.checkout.root, &self.work_tree.root);
        let uses_repository = Redirect { checkout, work_tree, has }.apply(&mut plan, &self.axes)?;
        let releases = match self.project.axis.and_then(Axis::release_kind) {
            Some(ReleaseKind::Llvm) => &mut plan.releases.definitions.llvm,
            Some(ReleaseKind::Rocm) => &mut plan.releases.definitions.rocm,
            None => return Ok(uses_repository.then_some(plan)),
        };
        releases.insert(STAND_IN.into(), Source::Path(self.prefix()));
        Ok(Some(plan))
    }

    fn prefix(&self) -> PathBuf {
        let root = &self.work_tree.root;
        let holds_release =
            |dir: &PathBuf| ["bin", "lib", "amdgcn"].iter().any(|it| dir.join(it).is_dir());
        let usual = || USUAL_PREFIXES.iter().map(|name| root.join(name)).find(holds_release);
        let given = self.project.prefix.as_ref().map(|prefix| root.join(prefix));
        given.or_else(usual).unwrap_or_else(|| root.clone())
    }
}
