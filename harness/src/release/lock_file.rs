//! `matrix.lock`: the exact files behind each release, in a section for each source.
//!
//! It holds no addresses, so one file serves every mirror. A new source adds a section of its own.
//! Changing the meaning of a section needs a new format number, and format 1 must stay readable.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::source::conda::CondaPins;
use crate::store::Store;
use crate::util::exit::BadInput;
use crate::util::{files, progress};

const FORMAT: u32 = 1;
const BUILT_IN: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/matrix.lock"));
const HEADER: &str = "# Written by rocmatrix. Commit it; `rocmatrix fetch --update` renews it.";

#[derive(Debug, Clone, Default)]
pub struct LockFile {
    pub conda: CondaPins,
    /// The other sources' sections. One that this release does not know is written back as it is.
    sections: toml::Table,
}

#[derive(Deserialize)]
struct FormatOnly {
    format: u32,
}

impl LockFile {
    /// `None` stands for the built-in matrix. A file that does not exist pins nothing.
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else { return Self::parse(BUILT_IN) };
        let lock = match std::fs::read_to_string(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            text => text.map_err(Into::into).and_then(|text| Self::parse(&text)),
        };
        lock.with_context(|| {
            BadInput(format!("cannot use {}; mend it, or delete it to pin afresh", file.display()))
        })
    }

    /// Rereads the file before changing it, since other shards of a run may be adding their own pins.
    /// The built-in matrix has no file, so nothing happens for it.
    pub fn update(
        file: Option<&Path>,
        store: &Store,
        change: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Some(file) = file else { return Ok(()) };
        let _lock = store.lock("matrix.lock")?;
        let mut lock = Self::read(Some(file))?;
        change(&mut lock)?;
        if let Err(error) = files::replace_through_link(file, lock.render()?) {
            progress::warn(format_args!("{error:#}; the next run may get other builds"));
        }
        Ok(())
    }

    pub fn section<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let Some(section) = self.sections.get(name) else { return Ok(T::default()) };
        section.clone().try_into().with_context(|| {
            BadInput(format!(
                "cannot use [{name}] in matrix.lock; mend it, or delete it to pin afresh"
            ))
        })
    }

    pub fn set_section(&mut self, name: &str, section: impl Serialize) -> Result<()> {
        self.sections.insert(name.to_owned(), toml::Value::try_from(section)?);
        Ok(())
    }

    fn parse(text: &str) -> Result<Self> {
        let FormatOnly { format } = toml::from_str(text)?;
        ensure!(format == FORMAT, "its format is {format}, and this rocmatrix reads {FORMAT}");
        let mut sections: toml::Table = toml::from_str(text)?;
        sections.retain(|name, _| name != "format" && !CondaPins::TABLES.contains(&name));
        Ok(Self { conda: CondaPins::parse(text)?, sections })
    }

    fn render(&self) -> Result<String> {
        let mut text = format!("{HEADER}\nformat = {FORMAT}\n{}", self.conda.render()?);
        if !self.sections.is_empty() {
            text += &format!("\n{}", toml::to_string_pretty(&self.sections)?);
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_pins_are_as_we_would_write_them() {
        assert_eq!(LockFile::read(None).unwrap().render().unwrap(), BUILT_IN);
    }

    #[test]
    fn a_section_of_a_later_release_is_kept() {
        let text = format!("{HEADER}\nformat = 1\n\n[packages]\n\n[later.pins]\na = 1\n");
        assert_eq!(LockFile::parse(&text).unwrap().render().unwrap(), text);
    }
}
