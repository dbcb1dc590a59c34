//! The user's commands and image names, with `{{ variables }}` for what differs between cells.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::json;
use tera::Tera;

use super::setting::PATHS;
use crate::axis::{Axis, PROCESSOR};
use crate::matrix::custom_axes::CustomAxes;
use crate::util::document::{TomlEntry, expand_home};
use crate::util::suggest;

/// Tera escapes values for HTML if the name has an extension such as `.html`, so this has none.
const TEMPLATE_NAME: &str = "text";

/// The variable for the number of lanes in a wave.
pub const WAVE_SIZE: &str = "wave_size";

/// The variables that a template may name.
#[derive(Clone)]
pub struct TemplateVariables {
    names: Vec<&'static str>,
    pub has_custom_axes: bool,
}

impl TemplateVariables {
    /// Those that every template has.
    pub fn of_cell(custom: &CustomAxes) -> Self {
        let axes = Axis::built_in().chain(custom.axes()).map(Axis::name);
        Self {
            names: axes.chain([PROCESSOR, WAVE_SIZE]).collect(),
            has_custom_axes: custom.axes().next().is_some(),
        }
    }

    pub fn and(&self, others: impl IntoIterator<Item = &'static str>) -> Self {
        let mut all = self.clone();
        all.names.extend(others);
        all
    }
}

/// Text that may hold `{{ variables }}`.
#[derive(Debug, Clone, Serialize)]
pub struct Template {
    text: String,
    variables: BTreeSet<String>,
    /// `None` for plain text.
    #[serde(skip)]
    engine: Option<Arc<Tera>>,
}

impl Template {
    fn plain(text: &str) -> Self {
        Self { text: text.into(), variables: BTreeSet::new(), engine: None }
    }

    pub(super) fn parse(text: &str) -> Result<Self, tera::Error> {
        if !text.contains("{{") && !text.contains("{%") {
            return Ok(Self::plain(text));
        }
        let mut engine = Tera::new();
        engine.add_raw_template(TEMPLATE_NAME, text)?;
        let variables = engine.get_template_variables(TEMPLATE_NAME)?;
        let variables = variables.into_iter().map(String::from).collect();
        Ok(Self { text: text.into(), variables, engine: Some(Arc::new(engine)) })
    }

    pub(super) fn read(node: TomlEntry, text: &str, known: &TemplateVariables) -> Result<Self> {
        let template = Self::parse(text).map_err(|error| {
            let why = first_line(&error);
            node.error(format!(
                "this is not a template such as \"{{{{ target }}}}\": {why}; braces that are only \
                 text go between {{% raw %}} and {{% endraw %}}"
            ))
        })?;
        template.check_variables(known).map_err(|why| node.error(why))?;
        Ok(template)
    }

    pub(super) fn check_variables(&self, known: &TemplateVariables) -> Result<(), String> {
        let Some(name) = self.variables().find(|name| !known.names.contains(name)) else {
            return Ok(());
        };
        Err(match name {
            "output" => "only `compile` has an `output`".into(),
            "junit" => "only `run` has a `junit`".into(),
            "object" => "only the `run` of a kernel that builds one has an `object`".into(),
            "setup_dir" => "only the commands of a kernel with `setup` have a `setup_dir`".into(),
            _ if PATHS.contains(&name) => {
                format!("only a kernel's commands, and the `env` beside them, have `{name}`")
            }
            _ => suggest::unknown("variable", name, &known.names),
        })
    }

    /// A value is put in as it is, and is never read as a template itself.
    ///
    /// Values are text, except for the wave size. If the template cannot work with that, as in
    /// `{{ block * 2 }}`, it gets each whole number as a number.
    pub fn expand(&self, values: &BTreeMap<&str, String>) -> Result<String> {
        let Some(engine) = &self.engine else { return Ok(self.text.clone()) };
        let render = |is_number: fn(&str) -> bool| {
            let typed = values.iter().map(|(&name, text)| match text.parse::<i64>() {
                Ok(number) if is_number(name) => (name, json!(number)),
                _ => (name, json!(text)),
            });
            let context = tera::Context::from_serialize(&BTreeMap::from_iter(typed))?;
            engine.render(TEMPLATE_NAME, &context)
        };
        render(|name| name == WAVE_SIZE)
            .or_else(|_| render(|_| true))
            .map_err(|error| anyhow!("cannot expand {:?}: {}", self.text, first_line(&error)))
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.variables.contains(variable)
    }
}

/// The rest of Tera's message shows the template again.
fn first_line(error: &tera::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// A program and its arguments. Each stays one argument, whatever it expands to.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CommandTemplate(Vec<Template>);

impl CommandTemplate {
    /// Braces in these words are only text.
    pub(super) fn plain(words: &[String]) -> Self {
        Self(words.iter().map(|word| Template::plain(word)).collect())
    }

    pub(super) fn read(node: TomlEntry, known: &TemplateVariables) -> Result<Self> {
        let words = node.items().into_iter().zip(read_words(node)?);
        let templates = words.map(|(item, word)| Template::read(item, &word, known));
        templates.collect::<Result<_>>().map(Self)
    }

    /// The command of a `program` that has no `run`.
    pub(super) fn of_object() -> Result<Self> {
        Ok(Self(vec![Template::parse("{{ object }}")?]))
    }

    /// The words as they were written, with a space between them.
    pub fn text(&self) -> String {
        self.0.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Rewrites the text of each word. `rewrite` also gets the word's position, from 0.
    pub fn map_words(&self, rewrite: impl Fn(usize, &str) -> String) -> Result<Self> {
        let mut words = Vec::new();
        for (position, word) in self.0.iter().enumerate() {
            words.push(Template::parse(&rewrite(position, &word.text))?);
        }
        Ok(Self(words))
    }

    /// The words without their variables. A path with a variable is cut back to the folder before
    /// it, and any other word with one becomes empty.
    pub fn plain_words(&self) -> Vec<&str> {
        let plain = self.0.iter().map(|word| match word.text.split_once('{') {
            Some((start, _)) => start.rsplit_once('/').map_or("", |(folder, _)| folder),
            None => &word.text,
        });
        plain.collect()
    }

    pub fn expand(&self, values: &BTreeMap<&str, String>) -> Result<Vec<String>> {
        self.0.iter().map(|word| word.expand(values)).collect()
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.0.iter().any(|word| word.uses(variable))
    }
}

/// A command's arguments. A single string is a program without arguments.
pub fn read_words(node: TomlEntry) -> Result<Vec<String>> {
    let words = node.each(|item| {
        let word = item.text()?;
        Ok(if word.starts_with("~/") {
            expand_home(word).display().to_string()
        } else {
            word.into()
        })
    })?;
    let is_command_line = |word: &str| {
        let plain = word.split("{{").next().unwrap_or_default();
        plain.contains(' ') && !node.document.dir.join(word).exists()
    };
    match words.as_slice() {
        [program] if is_command_line(program) => Err(node.error(
            "a command never passes through a shell; list its arguments, as in [\"python3\", \
             \"test.py\"], or write [\"sh\", \"-c\", \"...\"]",
        )),
        [program, ..] if !program.is_empty() => Ok(words),
        _ => Err(node.error(format!("`{}` names no program", node.key))),
    }
}
