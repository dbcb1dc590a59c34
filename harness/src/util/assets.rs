//! The files that the binary carries.

/// Sorted by path, which is relative to the root of the repository.
const TEXTS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe"));
pub const VGPU: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libvgpu.so"));

/// Panics if there is no such file, since paths are written in the source.
pub fn text(path: &str) -> &'static str {
    let found = TEXTS.iter().find(|(name, _)| *name == path);
    found.unwrap_or_else(|| panic!("{path} is not embedded")).1
}

/// The files below a folder, by their path inside it.
pub fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    TEXTS.iter().filter_map(move |(path, text)| {
        Some((path.strip_prefix(folder)?.strip_prefix('/')?, *text))
    })
}
