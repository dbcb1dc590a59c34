//! Turns this machine's paths into ones that hold wherever the reproducer is taken.

use std::path::Path;

use crate::util::text::escape;

/// The folder of the reproducer, and the temporary one in which its commands work.
pub const HERE: &str = "HERE";
pub const WORK: &str = "WORK";

#[derive(Default)]
pub struct Places {
    /// The longest path first.
    known: Vec<Place>,
}

struct Place {
    path: String,
    variable: &'static str,
    /// What follows the variable.
    below: String,
    /// Whether each folder in `path` is the variable, and not `path` itself.
    merges_children: bool,
}

#[derive(Debug, PartialEq)]
enum Piece {
    Text(String),
    Variable(&'static str),
}

impl Places {
    /// `path` becomes the variable, followed by `below` unless that is empty.
    pub fn add(&mut self, path: &Path, variable: &'static str, below: impl AsRef<Path>) {
        let below = below.as_ref().to_string_lossy();
        let below = if below.is_empty() { String::new() } else { format!("/{below}") };
        self.insert(Place {
            path: path.to_string_lossy().into(),
            variable,
            below,
            merges_children: false,
        });
    }

    /// Each step had a folder of its own in here. The script runs them all in one.
    pub fn add_scratch(&mut self, root: &Path) {
        let path = root.to_string_lossy().into();
        self.insert(Place { path, variable: WORK, below: String::new(), merges_children: true });
    }

    fn insert(&mut self, mut place: Place) {
        place.path.truncate(place.path.trim_end_matches('/').len());
        if !place.path.is_empty() {
            let position = self.known.partition_point(|other| other.path.len() >= place.path.len());
            self.known.insert(position, place);
        }
    }

    /// One word for the shell, in which only our variables are expanded.
    pub fn shell_word(&self, text: &str) -> String {
        let pieces = self.pieces(text);
        if !pieces.iter().any(|piece| matches!(piece, Piece::Variable(_))) {
            return escape::shell(text);
        }
        let render = |piece| match piece {
            Piece::Text(text) => text.chars().flat_map(escaped_in_double_quotes).collect(),
            Piece::Variable(name) => format!("${name}"),
        };
        format!("\"{}\"", pieces.into_iter().map(render).collect::<String>())
    }

    /// For a file that no shell reads. The script links each variable into its working folder,
    /// under the name that [`link_name`] gives.
    pub fn relative(&self, text: &str) -> String {
        let render = |piece| match piece {
            Piece::Text(text) => text,
            Piece::Variable(WORK) => ".".into(),
            Piece::Variable(name) => link_name(name),
        };
        self.pieces(text).into_iter().map(render).collect()
    }

    fn pieces(&self, text: &str) -> Vec<Piece> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some(slash) = rest.find('/') {
            let (before, path) = rest.split_at(slash);
            pieces.push(Piece::Text(before.into()));
            let found = self.known.iter().find_map(|place| Some((place, place.strip_from(path)?)));
            if let Some((place, _)) = found {
                pieces.extend([Piece::Variable(place.variable), Piece::Text(place.below.clone())]);
            }
            // No other place can begin in the middle of this path.
            let tail = found.map_or(path, |(_, tail)| tail);
            let (tail, after) = tail.split_at(tail.find(ends_path).unwrap_or(tail.len()));
            pieces.push(Piece::Text(tail.into()));
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        pieces
    }
}

impl Place {
    fn strip_from<'a>(&self, text: &'a str) -> Option<&'a str> {
        let ends_name = |c: char| c == '/' || ends_path(c);
        let rest = text.strip_prefix(&self.path)?;
        if self.merges_children {
            let child = rest.strip_prefix('/')?;
            return Some(&child[child.find(ends_name).unwrap_or(child.len())..]);
        }
        rest.chars().next().is_none_or(ends_name).then_some(rest)
    }
}

fn ends_path(c: char) -> bool {
    c.is_whitespace() || ":,;=\"'".contains(c)
}

fn escaped_in_double_quotes(c: char) -> impl Iterator<Item = char> {
    "\"$`\\".contains(c).then_some('\\').into_iter().chain([c])
}

pub fn link_name(variable: &str) -> String {
    variable.to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places() -> Places {
        let mut places = Places::default();
        places.add(Path::new("/my kernels"), "SOURCE", "");
        places.add(Path::new("/my kernels/store/llvm"), "LLVM", "");
        places.add_scratch(Path::new("/scratch"));
        places.add(Path::new("/scratch/a/x.bin"), HERE, "data/x.bin");
        places
    }

    #[test]
    fn the_longest_place_wins_and_only_at_the_start_of_a_path() {
        for (text, word) in [
            ("-I/my kernels/include", r#""-I$SOURCE/include""#),
            ("/my kernels/store/llvm/lib:/usr/lib:/my kernels", r#""$LLVM/lib:/usr/lib:$SOURCE""#),
            ("/scratch/b/kernel.hsaco", r#""$WORK/kernel.hsaco""#),
            ("/scratch/a/x.bin", r#""$HERE/data/x.bin""#),
            ("/usr/scratch/a", "/usr/scratch/a"),
            ("/my kernels2", "'/my kernels2'"),
        ] {
            assert_eq!(places().shell_word(text), word);
        }
        assert_eq!(places().relative("/scratch/a/x.bin"), "here/data/x.bin");
    }

    #[test]
    fn the_shell_reads_back_what_the_user_wrote() {
        let shell = xshell::Shell::new().unwrap();
        for text in ["", "it's $HOME `id` \"\\\n*", "/my kernels/$(id) `id` \"\\\n'*"] {
            let script =
                format!("SOURCE='/my kernels'; printf '<%s>' {}", places().shell_word(text));
            assert_eq!(xshell::cmd!(shell, "sh -c {script}").read().unwrap(), format!("<{text}>"));
        }
    }
}
