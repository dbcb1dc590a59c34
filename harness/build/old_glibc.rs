//! Links the guests as if the build machine had glibc 2.17.
//!
//! The linker only needs the names and versions of a library's symbols, so empty libraries made
//! from a list will do. A function that 2.17 lacks is then a link error here, not a surprise in
//! someone's image; call such a function through `syscall`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use crate::Result;

/// The default-version symbols that `readelf --dyn-syms` shows in glibc 2.17. Each line is
/// `SONAME VERSION SYMBOL...`, and a variable is written `NAME:SIZE`.
const EXPORTS: &str = include_str!("glibc-2.17.txt");
const SHIMS: &str = include_str!("old_glibc.c");
/// The loader must come last: until 2.32 it exports a minimal `malloc`, which would hide libc's.
const LINK_SCRIPT: &str = "INPUT(shims.o AS_NEEDED(libpthread.so libc.so ld-linux-x86-64.so))";

/// Builds the stand-in libraries and returns the rustc flags that select them.
pub fn link_flags(out_dir: &Path) -> Result<Vec<String>> {
    // Cargo does not relink when a native library changes, but it does when a flag changes.
    let mut hasher = DefaultHasher::new();
    (EXPORTS, SHIMS, LINK_SCRIPT).hash(&mut hasher);
    let dir = out_dir.join(format!("glibc-{:x}", hasher.finish()));

    // rustc always asks for libgcc_s. Answering with the shims spares the guests that library.
    let shim_script = dir.join("libgcc_s.so");
    if !shim_script.exists() {
        fs::create_dir_all(&dir)?;
        for (soname, library) in stand_ins()? {
            library.build(&dir, soname)?;
        }
        fs::write(dir.join("shims.c"), SHIMS)?;
        let options = "-c -O2 -fPIC -fvisibility=hidden -ffunction-sections -fno-stack-protector";
        cc(&dir, options.split(' ').chain(["shims.c"]))?;
        fs::write(shim_script, LINK_SCRIPT)?;
    }
    Ok(vec![
        format!("-Lnative={}", dir.display()),
        "-Clink-arg=-Wl,-z,defs,--wrap=__libc_start_main".into(),
    ])
}

#[derive(Default)]
struct StandIn {
    assembly: String,
    version_script: String,
}

fn stand_ins() -> Result<BTreeMap<&'static str, StandIn>> {
    let mut libraries = BTreeMap::<_, StandIn>::new();
    for line in EXPORTS.lines() {
        let words: Vec<&str> = line.split(' ').collect();
        let [soname, version, symbols @ ..] = words.as_slice() else {
            return Err(format!("bad line in the glibc list: {line}").into());
        };
        libraries.entry(*soname).or_default().export(version, symbols)?;
    }
    Ok(libraries)
}

impl StandIn {
    fn export(&mut self, version: &str, symbols: &[&str]) -> std::fmt::Result {
        writeln!(self.version_script, "{version} {{")?;
        for symbol in symbols {
            let (name, section, kind, size) = match symbol.split_once(':') {
                Some((name, size)) => (name, "data", "object", size),
                None => (*symbol, "text", "function", "1"),
            };
            writeln!(self.version_script, "{name};")?;
            writeln!(
                self.assembly,
                ".{section}; .globl {name}; .type {name},@{kind}; .size {name},{size}\n\
                 {name}: .zero {size}"
            )?;
        }
        writeln!(self.version_script, "}};")
    }

    fn build(&self, dir: &Path, soname: &str) -> Result<()> {
        fs::write(dir.join("exports.s"), &self.assembly)?;
        fs::write(dir.join("exports.map"), &self.version_script)?;
        let link_name = soname.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let linker = format!("-Wl,--version-script=exports.map,-soname={soname},-z,noexecstack");
        cc(dir, ["-shared", "-nostdlib", "exports.s", &linker, "-o", link_name])
    }
}

fn cc<'a>(dir: &Path, args: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut command = Command::new("cc");
    match command.args(args).current_dir(dir).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} ended with {status}").into()),
        Err(error) => Err(format!("a C compiler is needed as `cc`: {error}").into()),
    }
}
