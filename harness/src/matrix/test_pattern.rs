//! The `test` of an `[[expect]]`: a test's name, in which `*` stands for any text.

use std::fmt;

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;

use crate::results::Cell;
use crate::util::document::TomlEntry;
use crate::util::suggest;

#[derive(Debug, Clone)]
pub struct TestPattern {
    text: String,
    /// `None` for a name without a `*`.
    wildcard: Option<Regex>,
}

impl TestPattern {
    pub fn read_list(node: TomlEntry) -> Result<Vec<Self>> {
        if node.items().is_empty() {
            return Err(node.error("`test` is empty; name a test, or write \"*\" for all of them"));
        }
        node.each(Self::read)
    }

    fn read(node: TomlEntry) -> Result<Self> {
        let text = node.string()?;
        let wildcard = text.contains('*').then(|| {
            Regex::new(&format!("(?s)^{}$", text.split('*').map(regex::escape).format(".*")))
        });
        let wildcard = wildcard.transpose().map_err(|_| node.error("this pattern is too long"))?;
        Ok(Self { text, wildcard })
    }

    pub fn full_name(&self) -> Option<&str> {
        self.wildcard.is_none().then_some(&self.text)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.wildcard.as_ref().map_or(self.text == name, |wildcard| wildcard.is_match(name))
    }

    /// Says why no test of the cell matches. `None` if one does.
    pub fn explain_no_match(&self, cell: &Cell) -> Option<String> {
        let names = cell.details.tests.iter().map(|test| test.name.as_str()).collect_vec();
        if names.is_empty() {
            return Some(format!("it reported no test, and ended as {}", cell.summary()));
        }
        let has_match = names.iter().any(|name| self.matches(name));
        (!has_match).then(|| suggest::unknown_test(&self.text, &names))
    }
}

impl fmt::Display for TestPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
