//! A TOML file whose values know their place in it, so that every error can show the line.
//!
//! Values are read from the parser's own tree. Serde would turn the bare `6.10` into 6.1.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Error, Result};
use itertools::Itertools;
use regex::{Captures, Regex};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::util::exit::bad_input;
use crate::util::text::{self, DecodeError};
use crate::util::{input, suggest};

const MAX_MIB: u64 = 8;

/// The text of a TOML file, with its name and its folder.
pub struct Document {
    /// What messages call the file.
    pub name: String,
    /// The absolute folder that its paths are relative to.
    pub dir: PathBuf,
    pub text: String,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let unreadable = |error: io::Error| {
            let advice = match error.kind() {
                ErrorKind::FileTooLarge => "; put long lists of values in raw or .npy files",
                _ => "",
            };
            bad_input(format!("cannot read {name}: {error}{advice}"))
        };
        let bytes = input::read_file(path, MAX_MIB).map_err(unreadable)?;
        let text = text::decode(bytes).map_err(|error| match error {
            DecodeError::StrayByte { line } => {
                bad_input(format!("{name}:{line}: this line is not UTF-8; save the file as UTF-8"))
            }
            DecodeError::Utf16WithoutMark => bad_input(format!("cannot read {name}: {error}")),
        })?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let dir = folder.unwrap_or(Path::new(".")).canonicalize().map_err(unreadable)?;
        Ok(Self { name, dir, text })
    }

    /// Parses the text, and passes its top-level table to `reader`.
    pub fn read<T>(&self, reader: impl FnOnce(TomlEntry) -> Result<T>) -> Result<T> {
        let table = DeTable::parse(&self.text).map_err(|error| self.syntax_error(&error))?;
        let value = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        reader(TomlEntry { document: self, key: &self.name, key_span: (0, 0), value: &value })
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let span = error.span().unwrap_or_default();
        let line = self.text.lines().nth(self.line_of(span.start) - 1).unwrap_or_default();
        let hint = if line.contains(['“', '”', '‘', '’']) {
            "; use straight quotes"
        } else if line.starts_with("```") {
            "; remove the Markdown fences"
        } else if line.contains('\u{a0}') {
            "; this line has a no-break space in place of a plain one"
        } else if error.message().contains("float") || error.message().contains("number") {
            "; a range, or a version with two dots, needs quotes"
        } else {
            ""
        };
        bad_input(self.show(span, format!("{}{hint}", error.message())))
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }

    /// The message, and below it the first line of the span with the span underlined.
    fn show(&self, span: Range<usize>, message: impl Display) -> String {
        let start = self.text.floor_char_boundary(span.start);
        let line_end = self.text[start..].find(['\r', '\n']).map_or(self.text.len(), |n| start + n);
        let end = self.text.ceil_char_boundary(span.end.clamp(start, line_end));
        let text = with_secrets_hidden(&self.text);
        let snippet = Snippet::source(text.as_ref())
            .path(&self.name)
            .annotation(AnnotationKind::Primary.span(start..end));
        let report = Level::ERROR.no_name().primary_title(message.to_string()).element(snippet);
        Renderer::plain().render(&[report])
    }
}

/// Puts stars in place of the user, password, token and query of each address. Every offset stays valid.
fn with_secrets_hidden(text: &str) -> Cow<'_, str> {
    let address =
        Regex::new(r#"://([^\s"']*@)?(?:([^\s"'?]*?/t/)([^\s"'?/]+))?([^\s"'?]*)(\?[^\s"']*)?"#)
            .expect("it is ours");
    address.replace_all(text, |parts: &Captures| {
        let stars = |part| "*".repeat(parts.get(part).map_or(0, |found| found.len()));
        let kept = |part| parts.get(part).map_or("", |found| found.as_str());
        format!("://{}{}{}{}{}", stars(1), kept(2), stars(3), kept(4), stars(5))
    })
}

/// A value, with the key that it stands under.
#[derive(Clone, Copy)]
pub struct TomlEntry<'a> {
    pub document: &'a Document,
    pub key: &'a str,
    key_span: (usize, usize),
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> TomlEntry<'a> {
    pub fn value(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn show(self, message: impl Display) -> String {
        self.document.show(self.value.span(), message)
    }

    pub fn error(self, message: impl Display) -> Error {
        bad_input(self.show(message))
    }

    pub fn key_error(self, message: impl Display) -> Error {
        bad_input(self.document.show(self.key_span.0..self.key_span.1, message))
    }

    /// The file and the line, such as `matrix.toml:12`.
    pub fn place(self) -> String {
        format!("{}:{}", self.document.name, self.document.line_of(self.value.span().start))
    }

    pub fn wrong_type(self, expected: &str) -> Error {
        let found = match self.value() {
            DeValue::Array(_) => "a list".into(),
            DeValue::Table(_) => "a table".into(),
            _ => self.written().to_owned(),
        };
        self.error(format!("`{}` takes {expected}, not {found}", self.key))
    }

    fn written(self) -> &'a str {
        &self.document.text[self.value.span()]
    }

    /// The items of a list. One value stands for a list of one.
    pub fn items(self) -> Vec<Self> {
        match self.value() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// Reads each item of a list.
    pub fn each<T>(self, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        self.items().into_iter().map(read).collect()
    }

    /// A string, or a bare number as it was written.
    pub fn text(self) -> Result<&'a str> {
        match self.value() {
            DeValue::String(text) if text.contains('\0') => {
                Err(self.wrong_type("text with no NUL"))
            }
            DeValue::String(text) => Ok(text),
            DeValue::Integer(_) | DeValue::Float(_) => Ok(self.written()),
            _ => Err(self.wrong_type("a string")),
        }
    }

    /// As [`Self::text`], but `true` and `false` are words too.
    pub fn value_as_text(self) -> Result<&'a str> {
        if self.value().is_bool() { Ok(self.written()) } else { self.text() }
    }

    pub fn string(self) -> Result<String> {
        self.text().map(String::from)
    }

    pub fn whole_number<T>(self, allowed: RangeInclusive<T>) -> Result<T>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        let number = match self.value() {
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix()).ok(),
            DeValue::String(text) => text.trim().parse().ok(),
            DeValue::Float(number) => {
                let float = number.as_str().parse::<f64>().ok();
                float.filter(|float| float.fract() == 0.0).map(|float| float as i128)
            }
            _ => None,
        };
        let number = number.and_then(|number| T::try_from(number).ok());
        number.filter(|number| allowed.contains(number)).ok_or_else(|| {
            self.wrong_type(&format!(
                "a whole number from {} to {}",
                allowed.start(),
                allowed.end()
            ))
        })
    }

    /// Reads one of these words, in upper or lower case.
    pub fn choice<T: Copy + Display>(self, choices: &[T]) -> Result<T> {
        let word = self.text()?.trim();
        let names = choices.iter().map(T::to_string).collect_vec();
        let found = names.iter().position(|name| name.eq_ignore_ascii_case(word));
        let unknown = || self.error(suggest::unknown(self.key, word, &names));
        found.map(|position| choices[position]).ok_or_else(unknown)
    }

    /// An absolute path. What was written is relative to the file, or starts with `~`.
    pub fn path(self) -> Result<PathBuf> {
        match self.text()? {
            "" => Err(self.wrong_type("a path")),
            text => Ok(self.document.dir.join(expand_home(text)).components().collect()),
        }
    }

    pub fn existing_path(self) -> Result<PathBuf> {
        let path = self.path()?;
        match path.metadata() {
            Ok(_) => Ok(path),
            Err(error) => Err(self.error(format!(
                "cannot read {}: {error}; a path is relative to the file that names it",
                path.display()
            ))),
        }
    }

    /// Reads a table of environment variables.
    pub fn variables(self) -> Result<BTreeMap<String, String>> {
        let variable = |entry: TomlEntry| {
            if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
                return Err(entry.key_error("this cannot be the name of an environment variable"));
            }
            Ok((entry.key.to_owned(), entry.string()?))
        };
        self.entries()?.into_iter().map(variable).collect()
    }

    /// The entries of a table whose keys are the user's own, in the order of the file.
    pub fn entries(self) -> Result<Vec<Self>> {
        let table = self.value().as_table().ok_or_else(|| self.wrong_type("a table"))?;
        let entries = table.iter().map(|(key, value)| Self {
            document: self.document,
            key: key.get_ref(),
            key_span: (key.span().start, key.span().end),
            value,
        });
        Ok(entries.sorted_by_key(|entry| entry.key_span).collect())
    }

    /// A table that may hold only these keys. Flags have hyphens, so keys may have them too.
    pub fn table<S: AsRef<str>>(self, keys: &[S]) -> Result<Table<'a>> {
        let mut entries = BTreeMap::new();
        for entry in self.entries()? {
            let key = entry.key.replace('-', "_");
            if !keys.iter().any(|known| known.as_ref() == key) {
                return Err(entry.key_error(suggest::unknown("key", entry.key, keys)));
            }
            if entries.insert(key, entry).is_some() {
                return Err(entry.key_error("this key is given twice"));
            }
        }
        Ok(Table { node: self, entries })
    }
}

/// Replaces a leading `~` with the home folder, as a shell would.
pub fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// A table whose keys have been checked against those that it may have.
#[derive(Clone)]
pub struct Table<'a> {
    pub node: TomlEntry<'a>,
    entries: BTreeMap<String, TomlEntry<'a>>,
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<TomlEntry<'a>> {
        self.entries.get(key).copied()
    }

    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(TomlEntry<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Reads each item of a list that may be left out.
    pub fn list<T>(
        &self,
        key: &str,
        read: impl FnMut(TomlEntry<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.read(key, |node| node.each(read))?.unwrap_or_default())
    }

    pub fn require(&self, key: &str, example: &str) -> Result<TomlEntry<'a>> {
        let missing = || self.node.error(format!("`{key}` is missing, as in `{key} = {example}`"));
        self.get(key).ok_or_else(missing)
    }

    /// Returns whichever of these keys is present, and refuses two of them together.
    pub fn one_of(&self, keys: &[&str]) -> Result<Option<TomlEntry<'a>>> {
        let mut present = keys.iter().filter_map(|key| self.get(key));
        match (present.next(), present.next()) {
            (Some(first), Some(second)) => Err(second.key_error(format!(
                "`{}` and `{}` do not go together; keep one",
                first.key, second.key
            ))),
            (first, _) => Ok(first),
        }
    }

    /// Takes from the other table each key that this one lacks.
    pub fn inherit(&mut self, other: &Self) {
        for (key, entry) in &other.entries {
            self.entries.entry(key.clone()).or_insert(*entry);
        }
    }

    /// Refuses keys that would have no effect here. Ignoring them would mislead the user.
    pub fn refuse(&self, keys: &[&str], why: &str) -> Result<()> {
        match keys.iter().find_map(|key| self.get(key)) {
            Some(node) => Err(node.key_error(format!("`{}` {why}", node.key))),
            None => Ok(()),
        }
    }
}
