//! A kernel that the harness compiles itself.

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use rocmatrix::amdgpu::messages::probe::Language;

use crate::util::document::{Node, Table};

const OPTIMIZATION_LEVELS: [&str; 5] = ["0", "1", "2", "3", "s"];
const DEFAULT_OPTIMIZATION: &str = "2";

#[derive(Debug, Clone)]
pub struct Source {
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    /// The cell's LLVM and lld.
    Llvm,
    /// The comgr of the cell's ROCm.
    Comgr,
}

impl Source {
    /// Where the project's headers are: the folders to search, and the files that a flag includes.
    pub fn header_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.includes.iter().chain(&self.flag_paths)
    }

    /// Puts each file and folder that it names in the place that `moved` gives.
    pub fn relocate(&mut self, moved: impl Fn(&Path) -> PathBuf) {
        for path in self.includes.iter_mut().chain([&mut self.file]) {
            *path = moved(path);
        }
        for path in &mut self.flag_paths {
            let old = path.display().to_string();
            *path = moved(path);
            for flag in &mut self.flags {
                if let Some(option) = flag.strip_suffix(&old).filter(|it| !it.contains('/')) {
                    *flag = format!("{option}{}", path.display());
                }
            }
        }
    }

    pub(super) fn read(table: &Table, node: Node, file: PathBuf) -> Result<Self> {
        let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let language = match extension.as_str() {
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
        };
        let compiler = match table.read("compiler", |node| node.choice(&["llvm", "comgr"]))? {
            Some("comgr") => Compiler::Comgr,
            _ => Compiler::Llvm,
        };
        let mut flags = table.read("flags", read_flags)?.unwrap_or_default();
        let flag_paths = anchor_paths(&node.document.dir, &mut flags);
        Ok(Self {
            file,
            language,
            includes: table.list("includes", read_include)?,
            flags,
            flag_paths,
            libraries: table.list("libraries", read_library)?,
            optimize: table.read("optimize", read_level)?.unwrap_or(DEFAULT_OPTIMIZATION).into(),
            compiler,
        })
    }
}

/// A header stands for its folder.
fn read_include(node: Node) -> Result<PathBuf> {
    let mut path = node.existing_path()?.canonicalize()?;
    if !path.is_dir() {
        path.pop();
    }
    Ok(path)
}

/// A list, or one string as in `CFLAGS`.
fn read_flags(node: Node) -> Result<Vec<String>> {
    match node.value().as_str() {
        Some(_) => shlex::split(node.text()?).ok_or_else(|| node.error("a quote is not closed")),
        None => node.each(Node::string),
    }
}

/// The compiler runs in another folder, but paths are relative to the file that names them.
/// Returns the paths that were relative.
fn anchor_paths(dir: &Path, flags: &mut [String]) -> Vec<PathBuf> {
    const TAKE_A_PATH: [&str; 5] = ["-I", "-isystem", "-iquote", "-include", "-imacros"];
    // What is not there may be a header on the search path.
    let found =
        |path: &str| Some(dir.join(path)).filter(|it| !path.starts_with('/') && it.exists());
    let (mut is_operand, mut anchored) = (false, Vec::new());
    for flag in flags {
        let option = TAKE_A_PATH.into_iter().find(|option| flag.starts_with(option));
        let option = if is_operand { Some("") } else { option };
        is_operand = option == Some(flag.as_str());
        if let Some(option) = option.filter(|_| !is_operand)
            && let Some(path) = found(&flag[option.len()..])
        {
            *flag = format!("{option}{}", path.display());
            anchored.push(path);
        }
    }
    anchored
}

fn read_library(node: Node) -> Result<String> {
    let name = node.text()?.trim().trim_end_matches(".bc").trim_end_matches(".amdgcn");
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(node.wrong_type("names of device libraries, such as \"ocml\""));
    }
    Ok(name.to_lowercase())
}

fn read_level(node: Node) -> Result<&'static str> {
    let level = node.text()?.trim_start_matches(['-', 'O']);
    let known = OPTIMIZATION_LEVELS.into_iter().find(|&known| known == level);
    known.ok_or_else(|| node.wrong_type("0, 1, 2, 3 or \"s\""))
}
