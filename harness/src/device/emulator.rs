//! Someone else's emulator, as a command that is put before the cell's own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rocmatrix::amdgpu::target::TargetId;

use crate::util::exit::bad_input;

/// These are never mounted, since they would hide the image's own folders.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];

/// The matrix's `[emulator]` table.
pub struct Emulators {
    commands: Vec<(TargetId, Vec<String>)>,
    /// The matrix file's folder.
    dir: PathBuf,
}

/// An emulator's command, in a form that works from any folder and with no `PATH`.
pub struct EmulatorCommand {
    pub processor: String,
    pub prefix: Vec<String>,
    /// The emulator's files, which a container must be given.
    pub mounts: BTreeSet<PathBuf>,
}

impl Emulators {
    pub fn new(commands: &BTreeMap<String, Vec<String>>, dir: &Path) -> Result<Self> {
        let parse = |(chip, words): (&String, &Vec<String>)| {
            Ok((chip.parse().map_err(bad_input)?, words.clone()))
        };
        Ok(Self { commands: commands.iter().map(parse).collect::<Result<_>>()?, dir: dir.into() })
    }

    pub fn has(&self, gpu: &TargetId) -> bool {
        self.entry(gpu).is_some()
    }

    pub fn command(&self, gpu: &TargetId) -> Result<EmulatorCommand> {
        let (chip, words) = self.entry(gpu).with_context(|| format!("no emulator for {gpu}"))?;
        let (program, args) = words.split_first().context("an emulator's command is empty")?;
        let program = which::which(program)
            .ok()
            .with_context(|| format!("cannot find {program}, the emulator for {gpu}"))?;
        let mut mounts = BTreeSet::from([installation(&program)]);
        let mut prefix = vec![program.display().to_string()];
        for arg in args {
            let file = self.dir.join(arg);
            if file.is_file() {
                prefix.push(file.display().to_string());
                mounts.insert(file);
            } else {
                prefix.push(arg.clone());
            }
        }
        Ok(EmulatorCommand { processor: chip.processor.clone(), prefix, mounts })
    }

    /// The entry that names the GPU exactly, or else any that fits it.
    fn entry(&self, gpu: &TargetId) -> Option<&(TargetId, Vec<String>)> {
        let fitting = self.commands.iter().filter(|(chip, _)| super::fits(chip, gpu));
        fitting.min_by_key(|(chip, _)| *chip != gpu.without_wave_size())
    }
}

/// What to mount for a program. One in `PREFIX/bin` needs all of `PREFIX`, for its libraries and
/// configuration files.
fn installation(program: &Path) -> PathBuf {
    let prefix = program.parent().filter(|dir| dir.ends_with("bin")).and_then(Path::parent);
    let is_own =
        |prefix: &&Path| !SYSTEM_PREFIXES.iter().any(|system| *prefix == Path::new(system));
    prefix.filter(is_own).unwrap_or(program).to_owned()
}
