//! The files that the binary carries.

use include_dir::{Dir, DirEntry, File, include_dir};

pub const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe"));
pub const VGPU: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libvgpu.so"));
pub const MATRIX: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/matrix.toml"));

// The build script watches these folders, so that cargo notices a new file in them.
pub static KERNELS: Folder = Folder(include_dir!("$CARGO_MANIFEST_DIR/kernels"));
pub static CONTAINERS: Folder = Folder(include_dir!("$CARGO_MANIFEST_DIR/containers"));
pub static TEMPLATES: Folder = Folder(include_dir!("$CARGO_MANIFEST_DIR/reports/templates"));

/// A folder of text files. Paths are relative to it.
pub struct Folder(Dir<'static>);

impl Folder {
    /// Panics if there is no such file, since paths are written in the source.
    pub fn text(&self, path: &str) -> &'static str {
        let text = self.0.get_file(path).and_then(File::contents_utf8);
        text.unwrap_or_else(|| panic!("{path} is not embedded as text"))
    }

    /// The path and text of every file, sorted by path.
    pub fn files(&self) -> Vec<(&'static str, &'static str)> {
        let paths = self.0.entries().iter().flat_map(file_paths);
        paths.map(|path| (path, self.text(path))).collect()
    }
}

fn file_paths(entry: &DirEntry<'static>) -> Vec<&'static str> {
    match entry {
        DirEntry::Dir(dir) => dir.entries().iter().flat_map(file_paths).collect(),
        DirEntry::File(file) => Vec::from_iter(file.path().to_str()),
    }
}
