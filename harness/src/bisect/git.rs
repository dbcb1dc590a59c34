//! `git bisect`, in a work tree of our own.
//!
//! The work tree is a clone that shares the objects of the user's repository. Unlike `git worktree`,
//! such a clone writes nothing into that repository, even if the harness is killed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use strum::IntoStaticStr;
use xshell::{Shell, cmd};

use crate::util::exit::bad_input;
use crate::util::interrupt;

/// Git sets these when it runs a hook. If our commands inherited them, they would act on the user's
/// checkout.
pub const LOCATION_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
];

/// How `git bisect` begins the line that names the next commit to try, in the C locale.
const NEXT_COMMIT_PREFIX: &str = "Bisecting:";
/// The exit codes of `git bisect` when only skipped commits are left, and when the merge base is
/// already new.
const EXIT_ONLY_SKIPPED: i32 = 2;
const EXIT_MERGE_BASE_IS_NEW: i32 = 3;

/// Which side of the change a commit is on. Unlike good and bad, these terms suit a fix too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum BisectTerm {
    Old,
    New,
    Skip,
}

/// What `git bisect` says after each command.
pub enum BisectState {
    /// This commit is to be tried next.
    Try(String),
    Done,
    /// The ends are on different branches, and the change is not on the new one.
    MergeBaseIsNew,
}

/// The commits around the change when the search is done.
pub struct FinalRange {
    /// The first commit that is known to be new.
    pub new: String,
    /// The old commits that are parents of the new one or of a skipped one.
    pub old: Vec<String>,
    /// The skipped commits between them, oldest first.
    pub skipped: Vec<String>,
}

pub struct Repository {
    pub root: PathBuf,
}

struct GitOutput {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Repository {
    /// The user's repository that holds this folder. It is only ever read.
    pub fn find(dir: &Path) -> Result<Self> {
        let canonical = dir
            .canonicalize()
            .map_err(|error| bad_input(format!("--repo {}: {error}", dir.display())))?;
        let here = Self { root: canonical };
        let output = here.run_unchecked(&["rev-parse", "--is-inside-work-tree"])?;
        let root = match output.stdout.as_str() {
            "true" => here.run(&["rev-parse", "--show-toplevel"])?,
            "false" => here.run(&["rev-parse", "--absolute-git-dir"])?,
            _ => return Err(bad_input(format!("--repo {}: {}", dir.display(), output.stderr))),
        };
        Ok(Self { root: root.into() })
    }

    /// The full hash of the commit that a revision names.
    pub fn resolve_commit(&self, revision: &str) -> Result<String> {
        let commit = format!("{revision}^{{commit}}");
        let output =
            self.run_unchecked(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])?;
        match output.code {
            Some(0) => Ok(output.stdout),
            _ => Err(bad_input(format!("`{revision}` is no commit of {}", self.root.display()))),
        }
    }

    pub fn merge_base(&self, first: &str, second: &str) -> Result<String> {
        let output = self.run_unchecked(&["merge-base", first, second])?;
        match output.code {
            Some(0) => Ok(output.stdout),
            _ => {
                Err(bad_input("--good and --bad have no history in common; is the clone shallow?"))
            }
        }
    }

    pub fn subject(&self, commit: &str) -> Result<String> {
        self.run(&["log", "-1", "--no-show-signature", "--format=%s", commit, "--"])
    }

    /// Clones this repository to `root`. The files that an interrupted search built there are kept.
    pub fn work_tree_at(&self, root: PathBuf) -> Result<Self> {
        let shell = Shell::new()?;
        let git_dir = root.join(".git");
        // `.git` is always replaced, because a git that was killed leaves its locks behind.
        let draft = root.with_extension("draft");
        shell.remove_path(&draft)?;
        let [from, to] = [&self.root, &draft].map(|path| path.to_string_lossy());
        self.run(&["clone", "--quiet", "--shared", "--no-checkout", "--", &from, &to])?;
        shell.remove_path(&git_dir)?;
        shell.create_dir(&root)?;
        std::fs::rename(draft.join(".git"), &git_dir)?;
        shell.remove_path(&draft)?;
        Ok(Self { root })
    }

    /// Files that git does not track stay, so that builds are incremental.
    pub fn check_out(&self, commit: &str) -> Result<()> {
        self.run(&["checkout", "--quiet", "--force", "--detach", commit])?;
        Ok(())
    }

    pub fn start(&self, old: &str, new: &str) -> Result<BisectState> {
        // `git bisect` wants a HEAD to return to, and the user's branch may have no commit yet.
        self.check_out(new)?;
        self.bisect(&["start", "--no-checkout", "--term-old=old", "--term-new=new", new, old, "--"])
    }

    pub fn mark(&self, commit: &str, term: BisectTerm) -> Result<BisectState> {
        self.bisect(&[term.into(), commit])
    }

    pub fn final_range(&self) -> Result<FinalRange> {
        let new = self.run(&["rev-parse", "refs/bisect/new"])?;
        let listed =
            self.run(&["rev-list", "--boundary", &new, "--not", "--glob=refs/bisect/old-*"])?;
        // Git lists the newest commit first, and puts `-` before those on the boundary.
        let old =
            listed.lines().filter_map(|line| line.strip_prefix('-')).map(Into::into).collect();
        let skipped = listed.lines().rev().filter(|line| !line.starts_with('-') && *line != new);
        let skipped = skipped.map(Into::into).collect();
        Ok(FinalRange { new, old, skipped })
    }

    fn bisect(&self, args: &[&str]) -> Result<BisectState> {
        let output = self.run_unchecked(&[&["bisect"], args].concat())?;
        match output.code {
            Some(0) if output.stdout.lines().any(|line| line.starts_with(NEXT_COMMIT_PREFIX)) => {
                Ok(BisectState::Try(self.run(&["rev-parse", "BISECT_HEAD"])?))
            }
            Some(0 | EXIT_ONLY_SKIPPED) => Ok(BisectState::Done),
            Some(EXIT_MERGE_BASE_IS_NEW) => Ok(BisectState::MergeBaseIsNew),
            _ => Err(anyhow!("git bisect {} failed: {}", args[0], output.stderr)),
        }
    }

    /// Returns what git printed, or an error if it failed.
    fn run(&self, args: &[&str]) -> Result<String> {
        let output = self.run_unchecked(args)?;
        ensure!(output.code == Some(0), "git {} failed: {}", args[0], output.stderr);
        Ok(output.stdout)
    }

    fn run_unchecked(&self, args: &[&str]) -> Result<GitOutput> {
        let shell = Shell::new()?;
        let root = &self.root;
        let mut command = cmd!(shell, "git -C {root} -c core.hooksPath=/dev/null {args...}");
        for name in LOCATION_VARIABLES {
            command = command.env_remove(name);
        }
        let output =
            command.env("LC_ALL", "C").ignore_status().output().context("--repo needs git")?;
        interrupt::check()?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        Ok(GitOutput {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }
}
