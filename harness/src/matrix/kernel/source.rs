//! A kernel that the harness compiles itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::{Captures, Regex};
pub use rocmatrix::amdgpu::messages::probe::Language;
use serde::Serialize;
use strum::{Display, VariantArray};

use super::setting;
use super::template::TemplateVariables;
use crate::axis::{Axes, Axis, OPTIMIZATION_LEVELS};
use crate::util::document::{Table, TomlEntry};

pub const DEFAULT_OPTIMIZATION: &str = "2";

/// A kernel's source file, and how to compile it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct KernelSource {
    pub file: PathBuf,
    pub language: Language,
    /// Folders to search for headers.
    pub includes: Vec<PathBuf>,
    pub flags: Vec<String>,
    /// The project's folders and headers that `flags` name, spelled as they are there.
    pub flag_paths: Vec<PathBuf>,
    /// Device libraries to link, such as `ocml`.
    pub libraries: Vec<String>,
    /// What follows `-O`.
    pub optimize: String,
    pub compiler: Compiler,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Compiler {
    /// The cell's LLVM and lld.
    Llvm,
    /// The comgr of the cell's ROCm.
    Comgr,
}

impl KernelSource {
    /// Where the project's headers are: the folders to search, and the files that a flag includes.
    pub fn header_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.includes.iter().chain(&self.flag_paths)
    }

    /// The source with its flags expanded, and at the cell's optimization level if that has one.
    pub fn for_cell(&self, axes: &Axes, values: &BTreeMap<&str, String>) -> Result<Self> {
        let mut source = Self { flags: Vec::new(), ..self.clone() };
        for flag in &self.flags {
            // A template that gives nothing stands for no flag.
            source.flags.extend(setting::expand(flag, values)?.filter(|flag| !flag.is_empty()));
        }
        if let Some(level) = axes.get(Axis::Optimize) {
            source.optimize = level.to_owned();
            // The user's flags come last, so a level among them would win over the cell's.
            source.flags.retain(|flag| !is_optimization_flag(flag));
        }
        Ok(source)
    }

    /// Replaces the path of each file and folder, also within the flags.
    pub fn relocate(&mut self, new_path_of: impl Fn(&Path) -> PathBuf) {
        for path in self.includes.iter_mut().chain([&mut self.file]) {
            *path = new_path_of(path);
        }
        for path in &mut self.flag_paths {
            let old = path.display().to_string();
            *path = new_path_of(path);
            for flag in &mut self.flags {
                // A slash before the match means that it is only the end of another path.
                if let Some(option) = flag.strip_suffix(&old)
                    && !option.contains('/')
                {
                    *flag = format!("{option}{}", path.display());
                }
            }
        }
    }

    pub(super) fn read(
        table: &Table,
        file: PathBuf,
        language: Language,
        known: &TemplateVariables,
    ) -> Result<Self> {
        let compiler = table.read("compiler", |node| node.choice(Compiler::VARIANTS))?;
        let mut flags = table.read("flags", |node| read_flags(node, known))?.unwrap_or_default();
        let flag_paths = make_paths_absolute(&table.node.document.dir, &mut flags);
        Ok(Self {
            file,
            language,
            includes: table.list("includes", read_include)?,
            flags,
            flag_paths,
            libraries: table.list("libraries", read_library)?,
            optimize: table.read("optimize", read_level)?.unwrap_or(DEFAULT_OPTIMIZATION).into(),
            compiler: compiler.unwrap_or(Compiler::Llvm),
        })
    }
}

/// The language of a `source`.
pub fn read_language(node: TomlEntry, file: &Path) -> Result<Language> {
    Ok(match extension(file).as_str() {
        "cl" => Language::OpenCl,
        "hip" => Language::Hip,
        "ll" => Language::Ir,
        "bc" => Language::Bitcode,
        "s" => Language::Assembly,
        _ => {
            return Err(node.error(
                "a `source` ends in .cl, .hip, .ll, .bc or .s; a finished code object is an \
                 `object`, and anything else needs `compile`",
            ));
        }
    })
}

pub fn extension(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// An entry of `includes` may name a header, which means the folder that holds it.
fn read_include(node: TomlEntry) -> Result<PathBuf> {
    let mut path = node.existing_path()?.canonicalize()?;
    if !path.is_dir() {
        path.pop();
    }
    Ok(path)
}

fn is_optimization_flag(flag: &str) -> bool {
    flag.strip_prefix("-O").is_some_and(|level| level.len() <= 1 || level == "fast")
}

/// A list, or one string as in `CFLAGS`.
fn read_flags(node: TomlEntry, known: &TemplateVariables) -> Result<Vec<String>> {
    let flags = match node.value().as_str() {
        Some(_) => split_flags(node.text()?).ok_or_else(|| node.error("a quote is not closed"))?,
        None => node.each(TomlEntry::string)?,
    };
    flags.iter().try_for_each(|flag| setting::check(node, flag, known))?;
    Ok(flags)
}

/// The spaces in `{{ block }}` do not end a flag.
fn split_flags(text: &str) -> Option<Vec<String>> {
    let expression = Regex::new(r"\{\{ +[A-Za-z][\w +*/%-]*\}\}").expect("it is ours");
    shlex::split(&expression.replace_all(text, |found: &Captures| found[0].replace(' ', "")))
}

/// Paths in flags are relative to `dir`, the matrix's folder, but the compiler runs in another one.
/// Returns the paths that were made absolute.
fn make_paths_absolute(dir: &Path, flags: &mut [String]) -> Vec<PathBuf> {
    const PATH_OPTIONS: [&str; 6] = ["-I", "-L", "-isystem", "-iquote", "-include", "-imacros"];
    let mut absolute_paths = Vec::new();
    let mut flags = flags.iter_mut();
    while let Some(mut flag) = flags.next() {
        let Some(mut option) = PATH_OPTIONS.into_iter().find(|option| flag.starts_with(option))
        else {
            continue;
        };
        // The path is either joined to its option, as in `-Iinclude`, or it is the next flag.
        if flag == option {
            let Some(next) = flags.find(|next| !next.is_empty()) else { break };
            flag = next;
            option = "";
        }
        let written = &flag[option.len()..];
        let path = dir.join(written);
        // A path that does not exist here may name a header on the compiler's search path.
        if !written.starts_with('/') && path.exists() {
            *flag = format!("{option}{}", path.display());
            absolute_paths.push(path);
        }
    }
    absolute_paths
}

fn read_library(node: TomlEntry) -> Result<String> {
    let name = node.text()?.trim().trim_end_matches(".bc").trim_end_matches(".amdgcn");
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(node.wrong_type("names of device libraries, such as \"ocml\""));
    }
    Ok(name.to_lowercase())
}

fn read_level(node: TomlEntry) -> Result<&'static str> {
    let level = node.text()?.trim_start_matches(['-', 'O']);
    let known = OPTIMIZATION_LEVELS.into_iter().find(|&known| known == level);
    known.ok_or_else(|| node.wrong_type("0, 1, 2, 3 or \"s\""))
}
