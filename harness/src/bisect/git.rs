//! `git bisect`, in a work tree of our own.
//!
//! It is a clone that borrows the user's objects. Unlike `git worktree`, that writes nothing into
//! their repository, even if we are killed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use xshell::{Shell, cmd};

use crate::util::exit::bad_input;
use crate::util::interrupt;

/// Git sets these for its hooks, and they would lead every command back to the user's checkout.
pub const LOCATION_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
];

/// How `git bisect` begins a line that offers a commit, in the C locale.
const OFFER: &str = "Bisecting:";
/// Its exit codes when only skipped commits are left, and when the merge base is already new.
const ONLY_SKIPPED: i32 = 2;
const MERGE_BASE_IS_NEW: i32 = 3;

/// Which side of the change a commit is on. These terms serve for a fix as for a regression.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Old,
    New,
    Skip,
}

pub enum Progress {
    Try(String),
    Over,
    /// The ends are on different branches, and the change is not on the new one.
    MergeBaseIsNew,
}

/// What is left when the search is over.
pub struct Remainder {
    pub new: String,
    /// The old commits that the new or the skipped ones grew from.
    pub old: Vec<String>,
    /// Oldest first.
    pub skipped: Vec<String>,
}

pub struct Repository {
    pub root: PathBuf,
}

struct Answer {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Repository {
    /// The user's repository that holds this folder. It is only ever read.
    pub fn find(dir: &Path) -> Result<Self> {
        let here = Self {
            root: dir
                .canonicalize()
                .map_err(|error| bad_input(format!("--repo {}: {error}", dir.display())))?,
        };
        let answer = here.ask(&["rev-parse", "--is-inside-work-tree"])?;
        let root = match answer.stdout.as_str() {
            "true" => here.git(&["rev-parse", "--show-toplevel"])?,
            "false" => here.git(&["rev-parse", "--absolute-git-dir"])?,
            _ => return Err(bad_input(format!("--repo {}: {}", dir.display(), answer.stderr))),
        };
        Ok(Self { root: root.into() })
    }

    pub fn commit(&self, revision: &str) -> Result<String> {
        let commit = format!("{revision}^{{commit}}");
        let answer =
            self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])?;
        match answer.code {
            Some(0) => Ok(answer.stdout),
            _ => Err(bad_input(format!("`{revision}` is no commit of {}", self.root.display()))),
        }
    }

    pub fn merge_base(&self, first: &str, second: &str) -> Result<String> {
        let answer = self.ask(&["merge-base", first, second])?;
        match answer.code {
            Some(0) => Ok(answer.stdout),
            _ => {
                Err(bad_input("--good and --bad have no history in common; is the clone shallow?"))
            }
        }
    }

    pub fn subject(&self, commit: &str) -> Result<String> {
        self.git(&["log", "-1", "--no-show-signature", "--format=%s", commit, "--"])
    }

    /// A work tree that an interrupted search left is used again, with what was built in it.
    pub fn work_tree_at(&self, root: PathBuf) -> Result<Self> {
        let (shell, git_dir) = (Shell::new()?, root.join(".git"));
        // Only the repository is made afresh, since a killed git leaves its locks behind.
        let draft = root.with_extension("draft");
        shell.remove_path(&draft)?;
        let [from, to] = [&self.root, &draft].map(|path| path.to_string_lossy());
        self.git(&["clone", "--quiet", "--shared", "--no-checkout", "--", &from, &to])?;
        shell.remove_path(&git_dir)?;
        std::fs::rename(draft.join(".git"), shell.create_dir(&root)?.join(".git"))?;
        shell.remove_path(&draft)?;
        Ok(Self { root })
    }

    /// Files that git does not track stay, so that each build can build on the last.
    pub fn check_out(&self, commit: &str) -> Result<()> {
        self.git(&["checkout", "--quiet", "--force", "--detach", commit]).map(drop)
    }

    pub fn start(&self, old: &str, new: &str) -> Result<Progress> {
        // `git bisect` wants a HEAD to return to, and the user's branch may have no commit yet.
        self.check_out(new)?;
        self.bisect(&["start", "--no-checkout", "--term-old=old", "--term-new=new", new, old, "--"])
    }

    pub fn mark(&self, commit: &str, mark: Mark) -> Result<Progress> {
        let term = match mark {
            Mark::Old => "old",
            Mark::New => "new",
            Mark::Skip => "skip",
        };
        self.bisect(&[term, commit])
    }

    pub fn remainder(&self) -> Result<Remainder> {
        let new = self.git(&["rev-parse", "refs/bisect/new"])?;
        let listed =
            self.git(&["rev-list", "--boundary", &new, "--not", "--glob=refs/bisect/old-*"])?;
        let old =
            listed.lines().filter_map(|line| line.strip_prefix('-')).map(Into::into).collect();
        let skipped = listed.lines().rev().filter(|line| !line.starts_with('-') && *line != new);
        Ok(Remainder { skipped: skipped.map(Into::into).collect(), old, new })
    }

    fn bisect(&self, args: &[&str]) -> Result<Progress> {
        let answer = self.ask(&[&["bisect"], args].concat())?;
        match answer.code {
            Some(0) if answer.stdout.lines().any(|line| line.starts_with(OFFER)) => {
                Ok(Progress::Try(self.git(&["rev-parse", "BISECT_HEAD"])?))
            }
            Some(0 | ONLY_SKIPPED) => Ok(Progress::Over),
            Some(MERGE_BASE_IS_NEW) => Ok(Progress::MergeBaseIsNew),
            _ => Err(anyhow!("git bisect {} failed: {}", args[0], answer.stderr)),
        }
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        let answer = self.ask(args)?;
        ensure!(answer.code == Some(0), "git {} failed: {}", args[0], answer.stderr);
        Ok(answer.stdout)
    }

    fn ask(&self, args: &[&str]) -> Result<Answer> {
        let (shell, root) = (Shell::new()?, &self.root);
        let command = cmd!(shell, "git -C {root} -c core.hooksPath=/dev/null {args...}");
        let command =
            LOCATION_VARIABLES.iter().fold(command, |command, name| command.env_remove(name));
        let output =
            command.env("LC_ALL", "C").ignore_status().output().context("--repo needs git")?;
        interrupt::check()?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        Ok(Answer {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }
}
