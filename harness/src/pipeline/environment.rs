//! The variables that a step starts with.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

pub type Env = BTreeMap<String, String>;

/// Variables that hold a list with colons between its items.
const LISTS: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "GLIBC_TUNABLES"];

/// The environment of our own steps, which inherit nothing from the user.
pub fn clean(library_dirs: &[impl AsRef<Path>], scratch: &Path) -> Env {
    let mut env = Env::from([
        ("LC_ALL".to_owned(), "C".to_owned()),
        ("TMPDIR".to_owned(), scratch.display().to_string()),
    ]);
    prepend(&mut env, "LD_LIBRARY_PATH", library_dirs);
    env
}

pub fn prepend(env: &mut Env, name: &str, paths: &[impl AsRef<Path>]) {
    let ours = paths.iter().map(|path| path.as_ref().display().to_string());
    let joined = ours.chain(env.remove(name)).filter(|path| !path.is_empty()).unique().join(":");
    if !joined.is_empty() {
        env.insert(name.to_owned(), joined);
    }
}

/// Sets each variable. A list is added to instead, so that the cell's own libraries and
/// the virtual GPU stay in front.
pub fn overlay(env: &mut Env, settings: &Env) {
    for (name, value) in settings {
        let value = match env.get(name) {
            Some(list) if LISTS.contains(&name.as_str()) => format!("{list}:{value}"),
            _ => value.clone(),
        };
        env.insert(name.clone(), value);
    }
}
