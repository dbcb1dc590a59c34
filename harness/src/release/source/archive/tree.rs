//! Writing the entries of an archive into a folder, and nowhere else.
//!
//! Symbolic links are made last, so that nothing is ever written through one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;

use crate::util::interrupt;

const MAX_ENTRIES: usize = 1_000_000;
/// Linux follows no more links than this for one path.
const MAX_LINKS_FOLLOWED: usize = 40;

pub struct Tree<'a> {
    root: &'a Path,
    max_bytes: u64,
    bytes: u64,
    entries: usize,
    /// The target of each symbolic link, by the link's name.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl<'a> Tree<'a> {
    pub fn new(root: &'a Path, max_bytes: u64) -> Self {
        Self { root, max_bytes, bytes: 0, entries: 0, links: BTreeMap::new() }
    }

    pub fn add_folder(&mut self, name: &Path) -> Result<()> {
        let name = self.count(name)?;
        Ok(fs::create_dir_all(self.root.join(name))?)
    }

    /// `size` is what the archive states. Of `mode`, only the right to execute is kept.
    pub fn add_file(
        &mut self,
        name: &Path,
        size: u64,
        mode: u32,
        mut content: impl Read,
    ) -> Result<()> {
        self.bytes = self.bytes.saturating_add(size);
        ensure!(
            self.bytes <= self.max_bytes,
            "it unpacks to more than {}, the limit for an archive of its size",
            DecimalBytes(self.max_bytes)
        );
        let name = self.make_room(name)?;
        let mode = if mode & 0o111 == 0 { 0o666 } else { 0o777 };
        let mut file =
            File::options().write(true).create_new(true).mode(mode).open(self.root.join(name))?;
        let written = io::copy(&mut content.by_ref().take(size), &mut file)?;
        ensure!(written == size, "it is cut short");
        // Reading on to the end also makes a zip file check the entry's checksum.
        ensure!(content.read(&mut [0])? == 0, "it is longer than the {size} bytes that it states");
        Ok(())
    }

    pub fn add_symbolic_link(&mut self, name: &Path, target: &Path) -> Result<()> {
        let name = self.make_room(name)?;
        self.links.insert(name, target.to_owned());
        Ok(())
    }

    /// `original` is the name of an earlier entry.
    pub fn add_hard_link(&mut self, name: &Path, original: &Path) -> Result<()> {
        let original = inside(original)?;
        if let Some(target) = self.links.get(&original).cloned() {
            return self.add_symbolic_link(name, &target);
        }
        // tar writes a file that it is given twice as a link to itself.
        if inside(name)? == original {
            return Ok(());
        }
        let name = self.make_room(name)?;
        Ok(fs::hard_link(self.root.join(original), self.root.join(name))?)
    }

    pub fn finish(self) -> Result<()> {
        for (name, target) in &self.links {
            self.check_link(name).with_context(|| format!("the link {name:?} to {target:?}"))?;
            let link = self.root.join(name);
            ensure!(!link.is_dir(), "the link {name:?} has other entries below it");
            symlink(target, link).with_context(|| format!("cannot create the link {name:?}"))?;
        }
        Ok(())
    }

    /// Follows the link as Linux would, through any other links, and fails if that leaves the tree.
    fn check_link(&self, name: &Path) -> Result<()> {
        let mut place = PathBuf::new();
        let mut steps: Vec<_> = name.components().rev().collect();
        let mut links_followed = 0;
        while let Some(step) = steps.pop() {
            match step {
                Component::CurDir => {}
                Component::Normal(part) => place.push(part),
                Component::ParentDir if place.pop() => {}
                _ => bail!("it leads out of the archive's folder"),
            }
            if let Some(target) = self.links.get(&place) {
                links_followed += 1;
                ensure!(links_followed <= MAX_LINKS_FOLLOWED, "it leads round in a circle");
                place.pop();
                steps.extend(target.components().rev());
            }
        }
        Ok(())
    }

    /// Creates the entry's folder, and removes an earlier entry of the same name.
    fn make_room(&mut self, name: &Path) -> Result<PathBuf> {
        let name = self.count(name)?;
        let folder = name.parent().context("it has no name")?;
        fs::create_dir_all(self.root.join(folder))?;
        self.links.remove(&name);
        if self.root.join(&name).is_file() {
            fs::remove_file(self.root.join(&name))?;
        }
        Ok(name)
    }

    fn count(&mut self, name: &Path) -> Result<PathBuf> {
        interrupt::check()?;
        self.entries += 1;
        ensure!(self.entries <= MAX_ENTRIES, "the limit is {MAX_ENTRIES} entries");
        inside(name)
    }
}

/// The name without any `.` in it.
fn inside(name: &Path) -> Result<PathBuf> {
    let parts = name.components().filter(|part| *part != Component::CurDir);
    let check = |part| match part {
        Component::Normal(part) => Ok(part),
        _ => bail!("it leads out of the archive's folder"),
    };
    parts.map(check).collect()
}
