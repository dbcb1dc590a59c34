//! The index that pip is set up to use, read from pip's own variables and files.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use configparser::ini::Ini;

use super::address::Address;

const PYPI: &str = "https://pypi.org/simple";
const INDEX_VARIABLE: &str = "PIP_INDEX_URL";

pub fn index() -> Result<Address> {
    if let Some(address) = env::var(INDEX_VARIABLE).ok().filter(|text| !text.is_empty()) {
        return Address::parse(&address).with_context(|| format!("cannot use {INDEX_VARIABLE}"));
    }
    let files = files().into_iter().filter(|file| file.is_file());
    let configs: Vec<_> = files.map(|file| Ok((read(&file)?, file))).collect::<Result<_>>()?;
    for section in ["install", "global"] {
        for (config, file) in configs.iter().rev() {
            let mut values =
                ["index-url", "index_url"].iter().flat_map(|key| config.get(section, key));
            if let Some(address) = values.find(|text| !text.is_empty()) {
                return Address::parse(&address)
                    .with_context(|| format!("cannot use `index-url` in {}", file.display()));
            }
        }
    }
    Address::parse(PYPI)
}

fn read(file: &Path) -> Result<Ini> {
    let mut config = Ini::new();
    config.set_multiline(true);
    // A password may have a `#` or a `;` in it.
    config.set_inline_comment_symbols(Some(&[]));
    config.load(file).map_err(|reason| anyhow!("cannot read {}: {reason}", file.display()))?;
    Ok(config)
}

/// pip's files, in the order in which each overrides those before it.
fn files() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let named = variable("PIP_CONFIG_FILE").map(PathBuf::from);
    if named.as_deref() == Some(Path::new("/dev/null")) {
        return Vec::new();
    }
    let shared_dirs = variable("XDG_CONFIG_DIRS").unwrap_or_else(|| "/etc/xdg".into());
    let mut dirs: Vec<_> = env::split_paths(&shared_dirs).map(|dir| dir.join("pip")).collect();
    dirs.push("/etc".into());
    if !named.as_deref().is_some_and(Path::exists) {
        dirs.extend(dirs::home_dir().map(|home| home.join(".pip")));
        dirs.extend(dirs::config_dir().map(|config| config.join("pip")));
    }
    dirs.extend(variable("VIRTUAL_ENV").or_else(|| variable("CONDA_PREFIX")).map(PathBuf::from));
    dirs.iter().map(|dir| dir.join("pip.conf")).chain(named).collect()
}
