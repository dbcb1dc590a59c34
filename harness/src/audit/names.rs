//! What libraries are called. No name holds the path to an input, so that results can be published.

use std::path::{self, Path};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::finder::Location;

static CHIP_SUFFIX: LazyLock<Regex> = LazyLock::new(|| regex("[-_]gfx[0-9][0-9a-zX]+"));
/// What `auditwheel`, Python and the linker add to a library's name.
static RELEASE_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(-[0-9a-f]{8})?(\.cpython-[^.]*|\.abi3)?(\.so[.0-9]*|\.dll|\.a)$"));
static UNUSUAL_CHARACTERS: LazyLock<Regex> = LazyLock::new(|| regex("[^0-9A-Za-z_.+]+"));
/// The name becomes part of a cell's id.
const MAX_KERNEL_NAME_BYTES: usize = 100;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is ours")
}

pub fn last_part(path: &str) -> String {
    let whole = path::absolute(path).unwrap_or_default();
    whole.file_name().map_or(path.into(), |name| name.to_string_lossy().into())
}

/// The input's own name, and the path in it.
pub fn from_input(Location(parts): &Location) -> String {
    [&last_part(&parts[0])].into_iter().chain(&parts[1..]).join("/")
}

pub fn file(location: &Location) -> String {
    if location.0.len() == 1 { from_input(location) } else { location.within_input() }
}

/// Many wheels bundle ROCr, whose own copy kernels are for every chip that it knows.
pub fn is_runtime(Location(parts): &Location) -> bool {
    parts.last().is_some_and(|part| last_part(part).starts_with("libhsa-runtime64"))
}

/// The members of a static library are not libraries themselves.
pub fn outermost_library(Location(parts): &Location) -> Location {
    Location(parts.iter().take_while_inclusive(|part| !part.ends_with(".a")).cloned().collect())
}

/// The folder that a code object counts for. Many libraries have a folder in it for each chip.
pub fn folder(location: &Location) -> String {
    let file = file(location);
    let folders = file.split('/').dropping_back(1);
    let shared = folders.take_while(|name| name.parse::<TargetId>().is_err());
    let name = shared.map(|name| CHIP_SUFFIX.replace(name, "")).join("/");
    format!("{}/", if name.is_empty() { "." } else { &name })
}

/// A reference names the library and one of its bundles, as in `lib/librocblas.so.5#3`.
pub fn in_kpack(reference: &str) -> String {
    reference.split('#').next().unwrap_or_default().to_owned()
}

/// A value for the `kernel` axis that stays the same from one release of the library to the next.
pub fn kernel(library: &str) -> String {
    let parts = Path::new(library).iter().map(|part| part.to_string_lossy());
    // Many folders are called `library`.
    let name = parts.tail(if library.ends_with('/') { 2 } else { 1 }).join("/");
    let name = UNUSUAL_CHARACTERS.replace_all(&RELEASE_SUFFIX.replace(&name, ""), "-").into_owned();
    match name[..name.len().min(MAX_KERNEL_NAME_BYTES)].trim_matches(['.', '-']) {
        "" => "objects".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folders_of_all_chips_are_one_library() {
        for (file, expected) in [
            ("aiter/hsa/gfx942/fmoe/a.co", "aiter/hsa/"),
            ("sdk_gfx110X/lib/rocblas/library/a_gfx1100.co", "sdk/lib/rocblas/library/"),
            ("gfx90a/a.hsaco", "./"),
            ("a.hsaco", "./"),
        ] {
            assert_eq!(folder(&Location(vec!["/x/a.whl".into(), file.into()])), expected);
        }
    }

    #[test]
    fn a_kernels_name_outlasts_a_release() {
        for (library, expected) in [
            ("cyllama.libs/libggml-hip-0f3a91c2.so.0.9.5", "libggml-hip"),
            ("cupy/cub.cpython-312-x86_64-linux-gnu.so", "cub"),
            ("lib/rocblas/library/", "rocblas-library"),
            ("my, lib é.a", "my-lib"),
            ("./", "objects"),
        ] {
            assert_eq!(kernel(library), expected);
        }
    }
}
