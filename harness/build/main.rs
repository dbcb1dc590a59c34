//! Puts everything that the binary carries into `OUT_DIR`: the data files and the two guests.

mod old_glibc;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const GUEST_TARGET: &str = "x86_64-unknown-linux-gnu";
const GUEST_FILES: [&str; 2] = ["probe", "libvgpu.so"];
const GUEST_SOURCES: [&str; 6] = [
    "harness/lib.rs",
    "harness/amdgpu",
    "harness/probe",
    "harness/vgpu",
    "Cargo.toml",
    "Cargo.lock",
];
const ASSETS: [&str; 4] = ["kernels", "containers", "reports/templates", "matrix.toml"];

fn main() -> Result<()> {
    watch("harness/build");
    // The nested build runs this script too.
    if env::var_os("CARGO_CFG_GUEST").is_some() {
        return Ok(());
    }
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    write_asset_table(&out_dir)?;
    if cfg!(clippy) {
        // Clippy has an OUT_DIR of its own and produces no program, so any bytes will do.
        for file in GUEST_FILES {
            fs::write(out_dir.join(file), "")?;
        }
        return Ok(());
    }
    build_guests(&out_dir)
}

fn watch(path: &str) {
    println!("cargo::rerun-if-changed={path}");
}

fn write_asset_table(out_dir: &Path) -> Result<()> {
    let mut files = Vec::new();
    for root in ASSETS {
        watch(root);
        list_files(Path::new(root), &mut files)?;
    }
    files.sort();
    let mut table = String::from("&[\n");
    for file in files {
        let content = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {file:?})");
        writeln!(table, "({file:?}, include_str!({content})),")?;
    }
    Ok(fs::write(out_dir.join("assets.rs"), table + "]")?)
}

fn list_files(path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            list_files(&entry?.path(), files)?;
        }
    } else {
        files.push(path.to_owned());
    }
    Ok(())
}

/// The guests run inside other people's images, so they get a build of their own: always
/// optimised, linked for old glibc, and free of the user's `RUSTFLAGS`.
fn build_guests(out_dir: &Path) -> Result<()> {
    GUEST_SOURCES.into_iter().for_each(watch);
    let mut rustflags = old_glibc::link_flags(out_dir)?;
    rustflags.push("--cfg=guest".into());

    let target_dir = out_dir.join("guests");
    let incremental = env::var("PROFILE")? == "debug";
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--locked", "--profile=guest", "--examples"])
        // Naming the target keeps the flags away from build scripts and macros.
        .args(["--target", GUEST_TARGET])
        .env("CARGO_TARGET_DIR", &target_dir)
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
        .env("CARGO_INCREMENTAL", if incremental { "1" } else { "0" })
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the guests did not build".into());
    }
    let built = target_dir.join(GUEST_TARGET).join("guest/examples");
    for file in GUEST_FILES {
        fs::copy(built.join(file), out_dir.join(file))?;
    }
    Ok(())
}
