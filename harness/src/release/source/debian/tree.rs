//! Unpacking Debian packages into a folder, so that they work there without being installed.

use std::fs::{self, File, Permissions};
use std::io::{BufReader, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rocmatrix::finder::decompressed;
use walkdir::WalkDir;

use super::archive;
use super::pins::{GLIBC_PACKAGE, Pin, Pins};
use crate::axis::version::Version;
use crate::release::own_glibc::{LOADER, OwnGlibc};
use crate::util::interrupt;
use crate::util::text::escape;

const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
/// glibc is unpacked apart, because it works only with its own loader. The other libraries can
/// then be offered to a program that the machine's loader starts.
const GLIBC_ROOT: &str = "usr/glibc";
/// LLVM's programs move here from `bin`. It is beside that, so their relative paths stay right.
const REAL_BIN: &str = "bin.real";

/// The glibc of the tree at `root`, which need not exist yet.
pub fn glibc(root: &Path, pins: &Pins) -> Result<OwnGlibc> {
    let pin = pins.iter().find(|pin| pin.name == GLIBC_PACKAGE);
    let version = pin.and_then(|pin| pin.package().upstream_version());
    let version: Version = version.context("its pins lack libc6")?.parse()?;
    Ok(OwnGlibc::new(version, root.join(GLIBC_ROOT).join(LIBRARIES), root.join(LIBRARIES)))
}

/// Unpacks the packages that are in `downloads`. No script of theirs is run.
pub fn unpack(pins: &Pins, downloads: &Path, draft: &Path) -> Result<()> {
    let glibc_root = draft.join(GLIBC_ROOT);
    for root in [draft, &glibc_root] {
        // Older packages have some libraries in /lib, which is a link on today's systems.
        fs::create_dir_all(root.join(LIBRARIES))?;
        symlink("usr/lib", root.join("lib"))?;
    }
    for pin in pins {
        let root = if pin.name == GLIBC_PACKAGE { &glibc_root } else { draft };
        unpack_package(pin, downloads, root).with_context(|| format!("cannot unpack {pin}"))?;
    }
    make_links_relative(&glibc_root)?;
    make_links_relative(draft)?;
    glibc(draft, pins)?.write_launcher()
}

pub fn unpack_package(pin: &Pin, downloads: &Path, root: &Path) -> Result<()> {
    let mut package =
        ar::Archive::new(BufReader::new(File::open(archive::file_of(pin, downloads))?));
    while let Some(member) = package.next_entry() {
        let member = member?;
        if !member.header().identifier().starts_with(b"data.tar") {
            continue;
        }
        let files = decompressed(BufReader::new(member))?;
        for entry in tar::Archive::new(files).entries()? {
            interrupt::check()?;
            let mut entry = entry?;
            // Folders are made as their files need them, since one of them may be a link here.
            if !entry.header().entry_type().is_dir() && !entry.unpack_in(root)? {
                bail!("{} is outside its folder", entry.path()?.display());
            }
        }
        return Ok(());
    }
    bail!("it has no data.tar")
}

/// An absolute link would lead to the machine's file, which belongs to another release.
fn make_links_relative(root: &Path) -> Result<()> {
    for entry in WalkDir::new(root) {
        let entry = entry?;
        if entry.path_is_symlink()
            && let Ok(target) = fs::read_link(entry.path())?.strip_prefix("/")
        {
            let to_root: PathBuf = (1..entry.depth()).map(|_| "..").collect();
            fs::remove_file(entry.path())?;
            symlink(to_root.join(target), entry.path())?;
        }
    }
    Ok(())
}

/// Replaces each of LLVM's programs with a script that starts it through the tree's loader. So any
/// process can start them, and they pass no library path on to what they start.
///
/// `prefix` is LLVM's folder below the tree, which is at `draft` now and will be at `root`.
pub fn wrap_programs(pins: &Pins, prefix: &Path, draft: &Path, root: &Path) -> Result<()> {
    let [bin, real_bin] = ["bin", REAL_BIN].map(|name| draft.join(prefix).join(name));
    fs::rename(&bin, &real_bin).context("it has no programs")?;
    fs::create_dir(&bin)?;
    // A program looks for its prefix and its companions beside /proc/self/exe, which is the loader.
    fs::copy(glibc(draft, pins)?.loader(), bin.join(LOADER))?;

    let clang = real_bin.join("clang").canonicalize().ok();
    let (glibc, prefix) = (glibc(root, pins)?, root.join(prefix));
    for entry in fs::read_dir(&real_bin)? {
        let name = entry?.file_name();
        let program = real_bin.join(&name);
        if !is_elf(&program) {
            symlink(Path::new("..").join(REAL_BIN).join(&name), bin.join(&name))?;
            continue;
        }
        let is_clang = program.canonicalize().ok() == clang;
        fs::write(bin.join(&name), wrapper(&glibc, &prefix, &name.to_string_lossy(), is_clang))?;
        fs::set_permissions(bin.join(&name), Permissions::from_mode(0o755))?;
    }
    Ok(())
}

fn is_elf(file: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == object::elf::ELFMAG
}

fn wrapper(glibc: &OwnGlibc, prefix: &Path, name: &str, is_clang: bool) -> String {
    let quote = |path: &Path| escape::shell(&path.to_string_lossy());
    let [bin, real_bin] = ["bin", REAL_BIN].map(|name| quote(&prefix.join(name)));
    let inherited = r#""${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}""#;
    let libraries = format!("{}:{}{inherited}", quote(&glibc.dir), quote(&glibc.library_dir));
    let name = escape::shell(name);
    let start = format!("exec {bin}/{LOADER} --library-path {libraries}");
    if !is_clang {
        return format!("#!/bin/sh\n{start} {real_bin}/{name} \"$@\"\n");
    }
    // Clang starts itself again to compile. With this flag it finds itself by argv[0], which must
    // therefore lead to this script.
    let add_flag = r#"case ${1-} in -cc1*) ;; *) set -- -no-canonical-prefixes "$@" ;; esac"#;
    format!("#!/bin/sh\n{add_flag}\n{start} --argv0 {bin}/{name} {real_bin}/{name} \"$@\"\n")
}
