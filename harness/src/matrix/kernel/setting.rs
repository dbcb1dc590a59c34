//! The values of `env` and `flags`, which are templates only if they name a variable.
//!
//! They may hold braces for other reasons, as `-DINIT={{1, 2}}` does, and then they stay text.

use std::collections::BTreeMap;

use anyhow::Result;

use super::template::{Template, TemplateVariables};
use crate::util::document::TomlEntry;
use crate::util::progress;

/// Only a kernel's commands have these variables.
pub const PATHS: [&str; 5] =
    ["rocm_path", "llvm_path", "lld_path", "device_libs_path", "setup_dir"];

type Env = BTreeMap<String, String>;

fn as_template(text: &str) -> Option<Template> {
    Template::parse(text).ok().filter(|template| template.variables().next().is_some())
}

/// An unknown variable is a typo in a matrix that has axes of its own. Any other matrix may be older
/// than these templates, and must go on working.
pub fn check(node: TomlEntry, text: &str, known: &TemplateVariables) -> Result<()> {
    let Some(template) = as_template(text) else { return Ok(()) };
    let Err(why) = template.check_variables(known) else { return Ok(()) };
    if known.has_custom_axes || PATHS.iter().any(|path| template.uses(path)) {
        return Err(node.error(why));
    }
    progress::warn(node.show(format!("this is passed on as it is written: {why}")));
    Ok(())
}

pub fn read_env(node: TomlEntry, known: &TemplateVariables) -> Result<Env> {
    node.entries()?.into_iter().try_for_each(|entry| check(entry, entry.text()?, known))?;
    node.variables()
}

pub fn any_uses<'a>(texts: impl IntoIterator<Item = &'a String>, variable: &str) -> bool {
    let candidates = texts.into_iter().filter(|text| text.contains(variable));
    candidates.filter_map(|text| as_template(text)).any(|template| template.uses(variable))
}

/// `None` if the text names a path that `values` lacks.
pub fn expand(text: &str, values: &BTreeMap<&str, String>) -> Result<Option<String>> {
    let Some(template) = as_template(text) else { return Ok(Some(text.to_owned())) };
    match template.variables().find(|name| !values.contains_key(name)) {
        None => template.expand(values).map(Some),
        Some(missing) if PATHS.contains(&missing) => Ok(None),
        Some(_) => Ok(Some(text.to_owned())),
    }
}

/// Leaves out the variables that name a path which `values` lacks.
pub fn expand_env(env: &Env, values: &BTreeMap<&str, String>) -> Result<Env> {
    let mut expanded = Env::new();
    for (name, text) in env {
        expanded.extend(expand(text, values)?.map(|value| (name.clone(), value)));
    }
    Ok(expanded)
}
