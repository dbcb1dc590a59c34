//! Points a plan at the commit under test: what it takes from the user's checkout, it takes from
//! the bisection's work tree instead.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::axis::{Axes, Axis, ReleaseKind};
use crate::matrix::{Build, CommandTemplate, Kernel, Plan};
use crate::release::Source;

pub struct Redirect<'a> {
    pub checkout: &'a Path,
    pub work_tree: &'a Path,
    /// Whether the work tree has a file. Before the first build, any file may yet appear.
    pub has: fn(&Path) -> bool,
}

impl Redirect<'_> {
    /// Returns whether the cell takes anything from the repository.
    pub fn apply(&self, plan: &mut Plan, axes: &Axes) -> Result<bool> {
        let mut uses_repository = false;
        for axis in Axis::all() {
            let sources = match axis.release_kind() {
                Some(ReleaseKind::Rocm) => &mut plan.releases.definitions.rocm,
                Some(ReleaseKind::Llvm) => &mut plan.releases.definitions.llvm,
                None => continue,
            };
            if let Some(Source::Path(path)) = sources.get_mut(axes.name(axis))
                && let Some(moved) = self.moved(path)
            {
                *path = moved;
                uses_repository = true;
            }
        }
        if let Some(kernel) = plan.kernels.get_mut(axes.name(Axis::Kernel)) {
            let before = format!("{kernel:?}");
            self.kernel(kernel)?;
            uses_repository |= format!("{kernel:?}") != before;
        }
        Ok(uses_repository)
    }

    fn kernel(&self, kernel: &mut Kernel) -> Result<()> {
        let mut files: Vec<&mut PathBuf> = kernel.inputs.iter_mut().flatten().collect();
        let mut commands: Vec<_> = kernel.setup.iter_mut().chain(&mut kernel.run).collect();
        match &mut kernel.build {
            Some(Build::Source(source)) => source.relocate(|path| self.file(path)),
            Some(Build::Object(file)) => files.push(file),
            Some(Build::Command(command)) => commands.push(command),
            None => {}
        }
        for file in files {
            *file = self.file(file);
        }
        let has_commands = !commands.is_empty();
        for command in commands {
            *command = self.command(command, &kernel.dir)?;
        }
        if has_commands {
            kernel.dir = self.file(&kernel.dir);
        }
        Ok(())
    }

    fn command(&self, command: &CommandTemplate, dir: &Path) -> Result<CommandTemplate> {
        let mut is_program = true;
        command.map_words(|word| self.word(word, dir, std::mem::take(&mut is_program)))
    }

    fn word(&self, word: &str, dir: &Path, is_program: bool) -> String {
        let path = dir.join(word);
        let names_file = word.contains('/') || (!is_program && path.is_file());
        let is_path = names_file && !word.starts_with("{{");
        let fixed = dir.join(fixed_part(word));
        let is_in_commit = self.moved(&fixed).is_some_and(|moved| (self.has)(&moved));
        let chosen = match self.moved(&path) {
            // A program never falls back on the checkout, where a build of another commit may lie.
            Some(moved) if is_path && (is_program || is_in_commit) => moved,
            // The command's folder moves, so a path that stays behind is spelled out.
            _ if is_path && fixed.exists() && self.moved(dir).is_some() => path,
            // Such as `-I/checkout/include`, or a script for `sh -c`.
            _ => {
                return word.replace(
                    &format!("{}/", self.checkout.display()),
                    &format!("{}/", self.work_tree.display()),
                );
            }
        };
        chosen.to_string_lossy().into_owned()
    }

    /// A file that the commit lacks, such as a new test kernel, stays the user's.
    fn file(&self, path: &Path) -> PathBuf {
        self.moved(path).filter(|moved| (self.has)(moved)).unwrap_or_else(|| path.to_owned())
    }

    fn moved(&self, path: &Path) -> Option<PathBuf> {
        let path = resolved(path, self.checkout);
        // The store, and so the work tree, may itself lie inside the checkout.
        let inside =
            path.strip_prefix(self.checkout).ok().filter(|_| !path.starts_with(self.work_tree))?;
        Some(self.work_tree.join(inside))
    }
}

/// The folder of a path such as `tests/{{ target }}.sh`, and any other word as it is.
fn fixed_part(word: &str) -> &str {
    let before = word.split_once("{{").map(|(before, _)| before).filter(|it| !it.contains(' '));
    before.and_then(|before| before.rsplit_once('/')).map_or(word, |(folder, _)| folder)
}

/// Follows `..` and links as far as the checkout, and no further: the rest of the path may not
/// exist yet, and a link there is one commit's.
fn resolved(path: &Path, checkout: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(component),
        }
        if !resolved.starts_with(checkout) {
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_lead_to_the_work_tree_if_they_led_to_the_checkout() {
        let shell = xshell::Shell::new().unwrap();
        let temp = shell.create_temp_dir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        for file in ["repo/cc", "repo/new.cl", "repo/lib.py", "tree/lib.py", "tree/t/a", "ci/k.cl"]
        {
            shell.write_file(root.join(file), "").unwrap();
        }
        let redirect = Redirect {
            checkout: &root.join("repo"),
            work_tree: &root.join("tree"),
            has: Path::exists,
        };
        let root = root.to_str().unwrap();
        for (dir, word, is_program, expected) in [
            ("repo", "./cc", true, "ROOT/tree/cc"),
            ("repo", "cc", true, "cc"),
            ("repo", "lib.py", false, "ROOT/tree/lib.py"),
            ("repo", "new.cl", false, "ROOT/repo/new.cl"),
            ("repo", "{{ output }}", false, "{{ output }}"),
            ("repo", "{{ llvm_path }}/bin/clang", true, "{{ llvm_path }}/bin/clang"),
            ("ci", "../repo/build/cc", true, "ROOT/tree/build/cc"),
            ("ci", "../repo/t/{{ target }}.sh", false, "ROOT/tree/t/{{ target }}.sh"),
            ("repo", "../ci/{{ kernel }}.cl", false, "ROOT/repo/../ci/{{ kernel }}.cl"),
            ("repo", "-I{{ llvm_path }}/include", false, "-I{{ llvm_path }}/include"),
            ("repo", "t/a {{ target }}", false, "t/a {{ target }}"),
            ("ci", "k.cl", false, "k.cl"),
            ("ci", "-IROOT/repo/include", false, "-IROOT/tree/include"),
            ("ci", "ROOT/repository/cc", true, "ROOT/repository/cc"),
        ] {
            let found =
                redirect.word(&word.replace("ROOT", root), &Path::new(root).join(dir), is_program);
            assert_eq!(found.replace(root, "ROOT"), expected);
        }
    }
}
