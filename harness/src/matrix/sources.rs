//! `[rocm.NAME]` and `[llvm.NAME]`: where a release of the user's own comes from.

use std::path::PathBuf;

use anyhow::Result;

use super::document::Node;
use crate::axis::version::Version;
use crate::release::{Apt, Key, Source, Word};

pub fn source(node: Node) -> Result<Source> {
    let table = node.table(&["conda", "path", "image", "apt"])?;
    // With `image`, a `path` is one inside the image.
    table.one_of(&["conda", "path", "apt"])?;
    let origin = table.one_of(&["conda", "image", "apt"])?.or(table.get("path"));
    let origin = origin.ok_or_else(|| {
        node.error("a release takes exactly one of `conda`, `path`, `image` and `apt`")
    })?;
    Ok(match origin.key {
        "conda" => {
            let version = origin.text()?.trim().parse::<Version>();
            Source::Conda(version.map_err(|error| origin.error(error))?.to_string())
        }
        "image" => Source::Image {
            reference: word(Word::Image)(origin)?,
            path: table.read("path", path_in_image)?,
        },
        "apt" => Source::Apt(Box::new(apt(origin)?)),
        _ => Source::Path(origin.path()?),
    })
}

fn apt(node: Node) -> Result<Apt> {
    let table =
        node.table(&["base", "packages", "repository", "suite", "components", "key", "path"])?;
    let packages = table.require("packages", "[\"hsa-rocr\"]")?;
    let apt = Apt {
        base: word(Word::Image)(table.require("base", "\"debian:trixie\"")?)?,
        packages: packages.each(word(Word::Package))?,
        repository: table.read("repository", word(Word::Address))?,
        suite: table.read("suite", word(Word::Suite))?,
        components: table.read("components", |node| node.each(word(Word::Suite)))?,
        key: table.read("key", key)?,
        path: table.read("path", path_in_image)?,
    };
    if apt.packages.is_empty() {
        return Err(packages.error("`packages` must name at least one package"));
    }
    match table.get("repository") {
        None => table.refuse(&["key"], "belongs to a `repository`, and there is none")?,
        Some(repository) if apt.suite.is_none() || apt.key.is_none() => {
            return Err(repository
                .key_error("a `repository` needs its `suite` and the `key` it is signed with"));
        }
        Some(_) => {}
    }
    Ok(apt)
}

fn key(node: Node) -> Result<Key> {
    Ok(match Key::from(node.string()?) {
        Key::Url(_) => Key::Url(word(Word::Address)(node)?),
        Key::File(_) => Key::File(node.path()?),
    })
}

fn path_in_image(node: Node) -> Result<PathBuf> {
    node.text().map(PathBuf::from)
}

/// A reader for text that goes into a Containerfile.
pub fn word(kind: Word) -> impl Fn(Node) -> Result<String> {
    move |node| {
        kind.check(node.text()?).map_err(|why| node.error(why))?;
        node.string()
    }
}
