//! Builds the two guests into `OUT_DIR`, from where the binary embeds them.

mod old_glibc;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const GUEST_TARGET: &str = "x86_64-unknown-linux-gnu";
const PROBE: &str = "probe";
const VGPU: &str = "libvgpu.so";
const GUEST_SOURCES: [&str; 7] = [
    "harness/lib.rs",
    "harness/ulimit.rs",
    "harness/amdgpu",
    "harness/probe",
    "harness/vgpu",
    "Cargo.toml",
    "Cargo.lock",
];
/// `include_dir!` embeds these, but cannot tell cargo to watch them.
const EMBEDDED_FOLDERS: [&str; 3] = ["kernels", "containers", "reports/templates"];

fn main() -> Result<()> {
    watch("harness/build");
    // The nested builds run this script too.
    if env::var_os("CARGO_CFG_GUEST").is_some() {
        return Ok(());
    }
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    EMBEDDED_FOLDERS.into_iter().for_each(watch);
    if cfg!(clippy) {
        // Clippy has an OUT_DIR of its own and produces no program, so any bytes will do.
        for file in [PROBE, VGPU] {
            fs::write(out_dir.join(file), "")?;
        }
        return Ok(());
    }
    build_guests(&out_dir)
}

fn watch(path: &str) {
    println!("cargo::rerun-if-changed={path}");
}

/// The guests run inside other people's images, so they get builds of their own: linked for old
/// glibc, and free of the user's `RUSTFLAGS`.
fn build_guests(out_dir: &Path) -> Result<()> {
    GUEST_SOURCES.into_iter().for_each(watch);
    let mut rustflags = old_glibc::link_flags(out_dir)?;
    rustflags.push("--cfg=guest".into());
    let target_dir = out_dir.join("guests");
    let nested_cargo = |subcommand: &str, args: &[&str]| -> Result<()> {
        let status = Command::new(env::var("CARGO")?)
            .args([subcommand, "--locked", "--profile=guest"])
            // Naming the target keeps the flags away from build scripts and macros.
            .args(["--target", GUEST_TARGET])
            .args(args)
            .env("CARGO_TARGET_DIR", &target_dir)
            .env("CARGO_BUILD_BUILD_DIR", &target_dir)
            .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
            // A linker with a glibc of its own, such as Zig, would pass over the stand-ins.
            .env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "cc")
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .status()?;
        if status.success() { Ok(()) } else { Err("the guests did not build".into()) }
    };
    let built = target_dir.join(GUEST_TARGET).join("guest");

    // The probe mostly waits for the runtime, so it is optimised only if the harness is.
    let opt_level = if env::var("OPT_LEVEL")? == "0" { 0 } else { 3 };
    let profile = format!("--config=profile.guest.opt-level={opt_level}");
    nested_cargo("build", &["--example=probe", &profile])?;
    fs::copy(built.join("examples/probe"), out_dir.join(PROBE))?;

    // The virtual GPU is always optimised. In a cdylib, only the code that it uses is compiled.
    nested_cargo("rustc", &["--lib", "--crate-type=cdylib", "--", "--cfg=preload"])?;
    fs::copy(built.join("librocmatrix.so"), out_dir.join(VGPU))?;
    Ok(())
}
