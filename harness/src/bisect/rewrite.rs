//! Points a plan at the commit under test. Paths that lead into the user's checkout are rewritten
//! to lead into the bisection's work tree.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::axis::{Axes, Axis, ReleaseKind};
use crate::matrix::{CommandTemplate, Kernel, KernelBuild, Plan};
use crate::release::Source;

pub struct PathRewriter<'a> {
    pub checkout: &'a Path,
    pub work_tree: &'a Path,
    /// Says whether a path in the work tree exists.
    pub exists: fn(&Path) -> bool,
}

impl PathRewriter<'_> {
    /// Rewrites the releases and the kernel of this cell, and returns whether anything changed.
    pub fn rewrite_plan(&self, plan: &mut Plan, axes: &Axes) -> Result<bool> {
        let mut has_changed = false;
        for axis in Axis::built_in() {
            let Some(kind) = axis.release_kind() else { continue };
            if let Some(Source::Path(path)) = release_sources(plan, kind).get_mut(axes.name(axis))
                && let Some(rewritten) = self.in_work_tree(path)
            {
                *path = rewritten;
                has_changed = true;
            }
        }
        if let Some(kernel) = plan.kernels.get_mut(axes.name(Axis::Kernel)) {
            let original = kernel.clone();
            self.rewrite_kernel(kernel)?;
            has_changed |= *kernel != original;
        }
        Ok(has_changed)
    }

    fn rewrite_kernel(&self, kernel: &mut Kernel) -> Result<()> {
        let mut files: Vec<&mut PathBuf> = kernel.inputs.iter_mut().flatten().collect();
        let mut commands: Vec<_> = kernel.setup.iter_mut().chain(&mut kernel.run).collect();
        match &mut kernel.build {
            Some(KernelBuild::Source(source)) => source.relocate(|path| self.rewrite_file(path)),
            Some(KernelBuild::Program { main, others }) => {
                main.relocate(|path| self.rewrite_file(path));
                files.extend(others);
            }
            Some(KernelBuild::Object(file)) => files.push(file),
            Some(KernelBuild::Command(command)) => commands.push(command),
            Some(KernelBuild::Library(_)) | None => {}
        }
        for file in files {
            *file = self.rewrite_file(file);
        }
        let has_commands = !commands.is_empty();
        for command in commands {
            *command = self.rewrite_command(command, &kernel.dir)?;
        }
        if has_commands {
            kernel.dir = self.rewrite_file(&kernel.dir);
        }
        Ok(())
    }

    /// `dir` is the folder in which the command starts.
    fn rewrite_command(&self, command: &CommandTemplate, dir: &Path) -> Result<CommandTemplate> {
        command.map_words(|position, word| self.rewrite_word(word, dir, position == 0))
    }

    fn rewrite_word(&self, word: &str, dir: &Path, is_program: bool) -> String {
        let path = dir.join(word);
        let names_file = word.contains('/') || (!is_program && path.is_file());
        if names_file && !word.starts_with("{{") {
            let fixed = dir.join(fixed_part(word));
            // A program always comes from the work tree, even if it is missing there. The one in
            // the checkout may be a build of another commit.
            if let Some(rewritten) = self.in_work_tree(&path)
                && (is_program || self.existing_in_work_tree(&fixed).is_some())
            {
                return rewritten.to_string_lossy().into_owned();
            }
            // The file stays where it is while the command's folder moves, so it needs a full path.
            if fixed.exists() && self.in_work_tree(dir).is_some() {
                return path.to_string_lossy().into_owned();
            }
        }
        // A path may also be part of a word, as in `-I/checkout/include` or a script for `sh -c`.
        let checkout = format!("{}/", self.checkout.display());
        let work_tree = format!("{}/", self.work_tree.display());
        word.replace(&checkout, &work_tree)
    }

    /// A file that the commit lacks, such as a new test kernel, is still taken from the checkout.
    fn rewrite_file(&self, path: &Path) -> PathBuf {
        self.existing_in_work_tree(path).unwrap_or_else(|| path.to_owned())
    }

    fn existing_in_work_tree(&self, path: &Path) -> Option<PathBuf> {
        self.in_work_tree(path).filter(|rewritten| (self.exists)(rewritten))
    }

    /// The same path in the work tree, or `None` if it does not lead into the checkout.
    fn in_work_tree(&self, path: &Path) -> Option<PathBuf> {
        let path = resolve_up_to_checkout(path, self.checkout);
        // The store, and so the work tree, may itself lie inside the checkout.
        if path.starts_with(self.work_tree) {
            return None;
        }
        let relative = path.strip_prefix(self.checkout).ok()?;
        Some(self.work_tree.join(relative))
    }
}

/// The plan's `[rocm.NAME]` or `[llvm.NAME]` tables.
pub fn release_sources(plan: &mut Plan, kind: ReleaseKind) -> &mut BTreeMap<String, Source> {
    match kind {
        ReleaseKind::Rocm => &mut plan.releases.definitions.rocm,
        ReleaseKind::Llvm => &mut plan.releases.definitions.llvm,
    }
}

/// The folder of a path such as `tests/{{ target }}.sh`. Any other word is returned whole.
fn fixed_part(word: &str) -> &str {
    if let Some((before_variable, _)) = word.split_once("{{")
        && !before_variable.contains(' ')
        && let Some((folder, _)) = before_variable.rsplit_once('/')
    {
        return folder;
    }
    word
}

/// Resolves `..`, and the symbolic links outside the checkout. Inside it, the path may not exist
/// yet, and a link may lead elsewhere in another commit.
fn resolve_up_to_checkout(path: &Path, checkout: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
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
        let rewriter = PathRewriter {
            checkout: &root.join("repo"),
            work_tree: &root.join("tree"),
            exists: Path::exists,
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
            let found = rewriter.rewrite_word(
                &word.replace("ROOT", root),
                &Path::new(root).join(dir),
                is_program,
            );
            assert_eq!(found.replace(root, "ROOT"), expected);
        }
    }
}
