//! Reading wheels and tarballs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;
use rocmatrix::finder::decompressed;
use tar::EntryType;

use super::Format;
use super::tree::Tree;
use crate::util::progress;

/// Real releases unpack to less than ten times their size.
const MAX_EXPANSION: u64 = 100;
/// Archives of any size may unpack to this much.
const ALWAYS_ALLOWED_BYTES: u64 = 100_000_000;
const MAX_UNPACKED_BYTES: u64 = 200_000_000_000;

/// Unpacks the archives into one folder. Each comes with its name in messages.
pub fn all(format: Format, archives: &[(String, &PathBuf)], dir: &Path) -> Result<()> {
    let sizes = archives.iter().map(|(_, file)| Ok(file.metadata()?.len()));
    let max_bytes = sizes.sum::<Result<u64>>()?.saturating_mul(MAX_EXPANSION);
    let max_bytes = max_bytes.clamp(ALWAYS_ALLOWED_BYTES, MAX_UNPACKED_BYTES);
    let mut tree = Tree::new(dir, max_bytes);
    for (name, file) in archives {
        let file = File::open(file).with_context(|| format!("cannot read {name}"))?;
        let size = file.metadata()?.len();
        progress::note_without_bars(format_args!("Unpacking {name} ({})", DecimalBytes(size)));
        let bar = progress::bytes_bar("Unpacking", size).with_message(name.clone());
        let reader = BufReader::with_capacity(1 << 16, bar.wrap_read(file));
        let unpacked = match format {
            Format::Wheel => wheel(reader, &mut tree),
            Format::Tarball => tarball(reader, &mut tree, max_bytes),
        };
        unpacked.with_context(|| format!("cannot unpack {name}"))?;
    }
    tree.finish()
}

/// A symbolic link becomes a plain file, as it does with pip.
fn wheel(reader: impl Read + Seek, tree: &mut Tree) -> Result<()> {
    let mut zip = zip::ZipArchive::new(reader).context("it is cut short, or is not a wheel")?;
    for position in 0..zip.len() {
        let entry = zip.by_index(position)?;
        let name = PathBuf::from(String::from_utf8_lossy(entry.name_raw()).as_ref());
        let added = if entry.is_dir() {
            tree.add_folder(installed_name(&name))
        } else {
            let (size, mode) = (entry.size(), entry.unix_mode().unwrap_or_default());
            tree.add_file(installed_name(&name), size, mode, entry)
        };
        added.with_context(|| format!("the entry {name:?}"))?;
    }
    Ok(())
}

/// pip moves what is in `NAME.data/platlib` and `NAME.data/purelib` to the top.
fn installed_name(name: &Path) -> &Path {
    let top = Path::new(name.iter().next().unwrap_or_default());
    let is_data = top.extension().is_some_and(|extension| extension == "data");
    let mut moved = ["platlib", "purelib"].iter().flat_map(|dir| name.strip_prefix(top.join(dir)));
    moved.next().filter(|_| is_data).unwrap_or(name)
}

fn tarball(reader: impl BufRead, tree: &mut Tree, max_bytes: u64) -> Result<()> {
    // The tree counts the files. This also bounds what lies between and after them.
    let mut archive = tar::Archive::new(decompressed(reader)?.take(2 * max_bytes));
    for entry in archive.entries()? {
        // The reader's own message may quote whatever bytes it took for a header.
        let Ok(entry) = entry else { bail!("it is cut short, damaged or not a tarball") };
        let name = entry.path()?.into_owned();
        add_entry(entry, &name, tree).with_context(|| format!("the entry {name:?}"))?;
    }
    // A tarball ends with two empty blocks, and the reader stops after the first. Reading the rest
    // also makes the decompressor check its checksum.
    let mut rest = archive.into_inner();
    let bytes_left = io::copy(&mut rest, &mut io::sink()).context("it is cut short or damaged")?;
    ensure!(rest.limit() > 0, "it unpacks to more than {}", DecimalBytes(max_bytes));
    ensure!(bytes_left > 0, "it is cut short");
    Ok(())
}

fn add_entry(entry: tar::Entry<impl Read>, name: &Path, tree: &mut Tree) -> Result<()> {
    let target = || entry.link_name()?.context("it is a link to nothing");
    match entry.header().entry_type() {
        EntryType::Directory => tree.add_folder(name),
        EntryType::Symlink => tree.add_symbolic_link(name, &target()?),
        EntryType::Link => tree.add_hard_link(name, &target()?),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            tree.add_file(name, entry.size(), entry.header().mode()?, entry)
        }
        // `git archive` writes the commit's id into such an entry.
        EntryType::XGlobalHeader => Ok(()),
        _ => bail!("it is no file, folder or link"),
    }
}
