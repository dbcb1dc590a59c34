//! A bisection through a repository's history. Git chooses the commits; each is built and tried.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;
use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessSpec};

use super::BisectRequest;
use super::bisection::{Bisection, SearchSpace};
use super::cell::{VariedCell, load_single_cell};
use super::git::{self, BisectState, BisectTerm, FinalRange, Repository};
use super::result::{BisectResult, Transition};
use super::rewrite::{self, PathRewriter};
use super::search::BisectSide;
use super::trial::Trial;
use super::trial_log::{SearchRange, TrialLog};
use crate::axis::{Axes, Axis};
use crate::diagnose;
use crate::engine::{ContainerSpec, Engine, EngineChoice};
use crate::matrix::{MatrixFlags, Plan};
use crate::release::Source;
use crate::schedule::Session;
use crate::util::exit::bad_input;
use crate::util::files;

/// With `--axis`, each commit's build is a release of this name.
const BUILT_RELEASE_NAME: &str = "bisected";
/// Where a release is looked for in the work tree, if the user does not say.
const USUAL_PREFIXES: [&str; 2] = ["install", "build"];
/// Builds ignore `--timeout`, because a user who looks for a hang may set it to a few seconds.
const BUILD_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// The repository to search, and ending to build one of its commits.
pub struct RepoOptions {
    pub dir: PathBuf,
    /// `sh -c` runs this at the top of the work tree.
    pub build_command: String,
    /// The axis on which the build's output is the release.
    pub axis: Option<Axis>,
    /// Where in the work tree that release is.
    pub prefix: Option<PathBuf>,
}

struct CommitSearch<'a> {
    request: &'a BisectRequest,
    repo: &'a RepoOptions,
    plan: Plan,
    axes: Axes,
    /// The user's repository, which is only read.
    checkout: Repository,
    /// Our clone, in which each commit is checked out and built.
    work_tree: Repository,
    log_dir: PathBuf,
}

pub fn along_commits(
    request: &BisectRequest,
    selection: &MatrixFlags,
    repo: &RepoOptions,
) -> Result<BisectResult> {
    let checkout = Repository::find(&repo.dir)?;
    let good = checkout.resolve_commit(&request.good)?;
    let bad = checkout.resolve_commit(&request.bad)?;
    if good == bad {
        return Err(bad_input(format!("--good and --bad are both {good}")));
    }
    let is_fix = checkout.merge_base(&good, &bad)? == bad;
    let (mut plan, axes) = load_cell(request, selection, repo.axis)?;

    let range = SearchRange::Commits {
        repo: &checkout.root,
        good: &good,
        bad: &bad,
        build_command: &repo.build_command,
        prefix: repo.prefix.as_deref(),
    };
    let log = TrialLog::open(request, &mut plan, &axes, &range)?;
    let log_dir = log.dir().to_owned();
    let work_tree = checkout.work_tree_at(log_dir.join("tree"))?;
    let commits = CommitSearch { request, repo, plan, axes, checkout, work_tree, log_dir };
    // Nothing has been built yet, so any file may still appear in the work tree.
    if commits.plan_for_work_tree(|_| true)?.is_none() {
        return Err(bad_input(format!(
            "the cell uses nothing from {}, so no commit can change it; pass --axis to make the \
             build a release, or name the build's compiler in the kernel's `compile`",
            commits.checkout.root.display()
        )));
    }

    let mut bisection = Bisection::begin(&commits, log, [&good, &bad], request)?;
    let transition = match bisection.result.problem {
        Some(_) => None,
        None => commits.search(&mut bisection, [&good, &bad], is_fix)?,
    };
    // With LLVM built in it, the work tree takes many gigabytes.
    xshell::Shell::new()?.remove_path(&commits.work_tree.root)?;
    bisection.finish(transition.into_iter().collect())
}

fn load_cell(
    request: &BisectRequest,
    selection: &MatrixFlags,
    axis: Option<Axis>,
) -> Result<(Plan, Axes)> {
    let Some(axis) = axis else { return load_single_cell(selection, &request.store, None) };
    if axis.release_kind().is_none() {
        let mut release_axes = Axis::built_in().filter(|axis| axis.release_kind().is_some());
        let last = release_axes.next_back().expect("some axes hold releases");
        return Err(bad_input(format!(
            "a build can stand in on {} or {last}, not on {axis}",
            release_axes.format(", ")
        )));
    }
    // Planning the cell at any two values shows which axis follows this one. They are never
    // installed.
    let (plan, cell, _) = VariedCell::load(selection, &request.store, axis, ["1", "2"])?;
    Ok((plan, cell.at(BUILT_RELEASE_NAME)))
}

impl SearchSpace for CommitSearch<'_> {
    fn name(&self) -> String {
        "commit".into()
    }

    fn title(&self, commit: &str) -> Option<String> {
        self.checkout.subject(commit).ok()
    }

    fn run_trial(&self, commit: &str) -> Result<Trial> {
        let out = self.log_dir.join(commit);
        self.work_tree.check_out(commit)?;
        if let Some(failure) = self.build(&out.join("build.txt"))? {
            return Ok(Trial::skipped(&self.axes, failure));
        }
        let Some(plan) = self.plan_for_work_tree(Path::exists)? else {
            let reason = "the commit has none of the cell's files".into();
            return Ok(Trial::skipped(&self.axes, reason));
        };
        let mut options = self.request.options.clone();
        // The cache could mistake one commit for another: all are built at the same path, and the
        // kernel's `inputs` need not list every file that a commit changes.
        options.pipeline.no_cache = true;
        let session = Session::open(plan, self.request.store.clone(), &options, &out)?;
        Trial::run(&session, &self.axes)
    }
}

impl CommitSearch<'_> {
    /// Runs `git bisect`. If the history has no boundary, this sets the `problem` of the result and
    /// returns `None`.
    fn search(
        &self,
        bisection: &mut Bisection,
        [good, bad]: [&str; 2],
        is_fix: bool,
    ) -> Result<Option<Transition>> {
        let (old, new) = if is_fix { (bad, good) } else { (good, bad) };
        let mut state = self.work_tree.start(old, new)?;
        while let BisectState::Try(commit) = &state {
            let term = match (bisection.test(commit)?, is_fix) {
                (BisectSide::Good, false) | (BisectSide::Bad, true) => BisectTerm::Old,
                (BisectSide::Bad, false) | (BisectSide::Good, true) => BisectTerm::New,
                (BisectSide::Unknown, _) => BisectTerm::Skip,
            };
            state = self.work_tree.mark(commit, term)?;
        }
        if let BisectState::MergeBaseIsNew = state {
            let base = self.checkout.merge_base(good, bad)?;
            bisection.result.problem = Some(format!(
                "the ends are on different branches, and their merge base fails too; to find what \
                 fixed the good one, pass --bad {base}"
            ));
            return Ok(None);
        }
        let FinalRange { new, old: parents, skipped } = self.work_tree.final_range()?;
        // Git assumes that the ancestors of an old commit are old too. Prefer one that was tried.
        let parent = parents.iter().find(|parent| bisection.has_tried(parent)).or(parents.first());
        let old = parent.map_or(old, String::as_str).to_owned();
        let (good, bad) = if is_fix { (new, old) } else { (old, new) };
        Ok(Some(Transition { good, bad, untested: skipped, is_fix }))
    }

    /// Builds the commit that is checked out, and returns the reason if that fails. The resident
    /// agent runs the command, so that no process of the build outlives the harness.
    fn build(&self, log: &Path) -> Result<Option<String>> {
        let engine = Engine::open(
            EngineChoice::Host,
            &self.request.store,
            self.plan.engine.clone(),
            &self.plan.dir,
            || false,
        )?;
        let mut env = engine.environment(&ContainerSpec::default())?;
        env.retain(|name, _| !git::LOCATION_VARIABLES.contains(&name.as_str()));
        let step = ProcessSpec {
            argv: ["sh", "-c", &self.repo.build_command].map(String::from).into(),
            env,
            dir: self.work_tree.root.clone(),
            timeout: BUILD_TIMEOUT,
            heartbeat: None,
            watched_device: None,
        };
        let finished = engine.run(&ContainerSpec::default(), &step)?;
        files::replace(log, &finished.output)?;
        let ending = match finished.end {
            ProcessEnd::Exited(0) => return Ok(None),
            ProcessEnd::Exited(code) => format!("exit {code}"),
            ProcessEnd::Signalled(signal) => format!("signal {signal}"),
            ProcessEnd::TimedOut => "it took more than a day".into(),
            ProcessEnd::NotStarted(reason) => bail!("cannot start `sh`: {reason}"),
        };
        let reason = diagnose::first_error_line(&finished.output).unwrap_or(ending);
        Ok(Some(format!("the commit does not build: {reason}")))
    }

    /// The plan with its paths leading into the work tree, or `None` if the cell would use nothing
    /// from there.
    fn plan_for_work_tree(&self, exists: fn(&Path) -> bool) -> Result<Option<Plan>> {
        let mut plan = self.plan.clone();
        let rewriter =
            PathRewriter { checkout: &self.checkout.root, work_tree: &self.work_tree.root, exists };
        let uses_repository = rewriter.rewrite_plan(&mut plan, &self.axes)?;
        let Some(kind) = self.repo.axis.and_then(Axis::release_kind) else {
            return Ok(uses_repository.then_some(plan));
        };
        let built_release = Source::Path(self.release_prefix());
        rewrite::release_sources(&mut plan, kind).insert(BUILT_RELEASE_NAME.into(), built_release);
        Ok(Some(plan))
    }

    /// The folder in which the build left its release.
    fn release_prefix(&self) -> PathBuf {
        let root = &self.work_tree.root;
        if let Some(prefix) = &self.repo.prefix {
            return root.join(prefix);
        }
        let mut candidates = USUAL_PREFIXES.iter().map(|name| root.join(name));
        candidates.find(|dir| looks_like_release(dir)).unwrap_or_else(|| root.clone())
    }
}

fn looks_like_release(dir: &Path) -> bool {
    ["bin", "lib", "amdgcn"].iter().any(|name| dir.join(name).is_dir())
}
