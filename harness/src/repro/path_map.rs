//! Replaces this machine's paths with shell variables, so that the reproducer works anywhere.

use std::path::Path;

use crate::util::text::escape;

/// The variable for the reproducer's folder.
pub const HERE: &str = "HERE";
/// The variable for the temporary folder in which the commands run.
pub const WORK: &str = "WORK";

#[derive(Default)]
pub struct PathMap {
    /// The longest path first.
    mappings: Vec<PathMapping>,
}

struct PathMapping {
    path: String,
    variable: &'static str,
    /// What follows the variable.
    suffix: String,
    /// Whether the variable replaces each subfolder of `path`, instead of `path` itself.
    maps_subfolders: bool,
}

#[derive(Debug, PartialEq)]
enum WordPart {
    Text(String),
    Variable(&'static str),
}

impl PathMap {
    /// `path` becomes the variable, followed by `suffix` unless that is empty.
    pub fn add(&mut self, path: &Path, variable: &'static str, suffix: impl AsRef<Path>) {
        let suffix = suffix.as_ref().to_string_lossy();
        let suffix = if suffix.is_empty() { String::new() } else { format!("/{suffix}") };
        self.insert(PathMapping {
            path: path.to_string_lossy().into(),
            variable,
            suffix,
            maps_subfolders: false,
        });
    }

    /// Each step ran in its own subfolder of `root`. The script runs them all in `$WORK`.
    pub fn add_scratch(&mut self, root: &Path) {
        let path = root.to_string_lossy().into();
        self.insert(PathMapping {
            path,
            variable: WORK,
            suffix: String::new(),
            maps_subfolders: true,
        });
    }

    fn insert(&mut self, mut mapping: PathMapping) {
        mapping.path.truncate(mapping.path.trim_end_matches('/').len());
        if !mapping.path.is_empty() {
            let position =
                self.mappings.partition_point(|other| other.path.len() >= mapping.path.len());
            self.mappings.insert(position, mapping);
        }
    }

    /// One word for the shell, in which only our variables are expanded.
    pub fn shell_word(&self, text: &str) -> String {
        let parts = self.parts(text);
        if !parts.iter().any(|part| matches!(part, WordPart::Variable(_))) {
            return escape::shell(text);
        }
        let render = |part| match part {
            WordPart::Text(text) => escaped_for_double_quotes(&text),
            WordPart::Variable(name) => format!("${name}"),
        };
        format!("\"{}\"", parts.into_iter().map(render).collect::<String>())
    }

    /// Rewrites paths for a file that no shell expands. The script links each variable into its
    /// working folder, under the name that [`link_name`] gives.
    pub fn relative(&self, text: &str) -> String {
        let render = |part| match part {
            WordPart::Text(text) => text,
            WordPart::Variable(WORK) => ".".into(),
            WordPart::Variable(name) => link_name(name),
        };
        self.parts(text).into_iter().map(render).collect()
    }

    fn parts(&self, text: &str) -> Vec<WordPart> {
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some(slash) = rest.find('/') {
            let (before, path) = rest.split_at(slash);
            parts.push(WordPart::Text(before.into()));
            let found =
                self.mappings.iter().find_map(|mapping| Some((mapping, mapping.strip_from(path)?)));
            if let Some((mapping, _)) = found {
                parts.extend([
                    WordPart::Variable(mapping.variable),
                    WordPart::Text(mapping.suffix.clone()),
                ]);
            }
            // A mapping applies only at the start of a path, so the rest of this one is copied.
            let tail = found.map_or(path, |(_, tail)| tail);
            let (tail, after) = tail.split_at(tail.find(ends_path).unwrap_or(tail.len()));
            parts.push(WordPart::Text(tail.into()));
            rest = after;
        }
        parts.push(WordPart::Text(rest.into()));
        parts
    }
}

impl PathMapping {
    fn strip_from<'a>(&self, text: &'a str) -> Option<&'a str> {
        let ends_name = |c: char| c == '/' || ends_path(c);
        let rest = text.strip_prefix(&self.path)?;
        if self.maps_subfolders {
            let child = rest.strip_prefix('/')?;
            return Some(&child[child.find(ends_name).unwrap_or(child.len())..]);
        }
        rest.chars().next().is_none_or(ends_name).then_some(rest)
    }
}

fn ends_path(c: char) -> bool {
    c.is_whitespace() || ":,;=\"'".contains(c)
}

fn escaped_for_double_quotes(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "\"$`\\".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

pub fn link_name(variable: &str) -> String {
    variable.to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths() -> PathMap {
        let mut paths = PathMap::default();
        paths.add(Path::new("/my kernels"), "SOURCE", "");
        paths.add(Path::new("/my kernels/store/llvm"), "LLVM", "");
        paths.add_scratch(Path::new("/scratch"));
        paths.add(Path::new("/scratch/a/x.bin"), HERE, "data/x.bin");
        paths
    }

    #[test]
    fn the_longest_mapping_wins_and_only_at_the_start_of_a_path() {
        for (text, word) in [
            ("-I/my kernels/include", r#""-I$SOURCE/include""#),
            ("/my kernels/store/llvm/lib:/usr/lib:/my kernels", r#""$LLVM/lib:/usr/lib:$SOURCE""#),
            ("/scratch/b/kernel.hsaco", r#""$WORK/kernel.hsaco""#),
            ("/scratch/a/x.bin", r#""$HERE/data/x.bin""#),
            ("/usr/scratch/a", "/usr/scratch/a"),
            ("/my kernels2", "'/my kernels2'"),
        ] {
            assert_eq!(paths().shell_word(text), word);
        }
        assert_eq!(paths().relative("/scratch/a/x.bin"), "here/data/x.bin");
    }

    #[test]
    fn the_shell_reads_back_what_the_user_wrote() {
        let shell = xshell::Shell::new().unwrap();
        for text in ["", "it's $HOME `id` \"\\\n*", "/my kernels/$(id) `id` \"\\\n'*"] {
            let script =
                format!("SOURCE='/my kernels'; printf '<%s>' {}", paths().shell_word(text));
            assert_eq!(xshell::cmd!(shell, "sh -c {script}").read().unwrap(), format!("<{text}>"));
        }
    }
}
