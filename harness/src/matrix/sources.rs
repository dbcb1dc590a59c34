//! `[rocm.NAME]` and `[llvm.NAME]`: where a release of the user's own comes from.

use anyhow::Result;

use super::document::Node;
use crate::release::Source;
use crate::version::Version;

pub fn source(node: Node) -> Result<Source> {
    let table = node.table(&["conda", "path", "image", "apt"])?;
    table.one_of(&["conda", "image", "apt"])?;
    table.one_of(&["conda", "path", "apt"])?;
    if let Some(conda) = table.get("conda") {
        let version =
            conda.text()?.trim().parse::<Version>().map_err(|error| conda.error(error))?;
        return Ok(Source::Conda(version.to_string()));
    }
    match table.get("path") {
        // With `image`, the path is one inside the image.
        Some(path) if table.get("image").is_none() => path.path().map(Source::Path),
        _ => Ok(node.deserialize::<Source>()?.relative_to(&node.document.dir)),
    }
}
